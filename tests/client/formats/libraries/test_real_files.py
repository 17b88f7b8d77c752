import csv

from support.importing import read_file


def test_public_files_give_their_known_counts_and_winners(real_data):
    with (real_data / "public/SOURCES.tsv").open(newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    rows = [row for row in rows if row["file"].startswith(("aiter", "tunableop"))]
    assert rows
    for row in rows:
        read = read_file(real_data / "public" / row["file"])
        latencies = [result["latency_ms"] for result in read.results]
        assert (read.format, read.faults) == (row["file"].partition("/")[0], [])
        assert (len(latencies), min(latencies)) == (int(row["ok_timings"]), float(row["best_time"]))
