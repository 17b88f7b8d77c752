"""The Parquet archive: its speed and size, a real kill, and the documented queries in DuckDB.

    python benchmarks/archive.py [--results 1000000] [--backend sqlite]

Times are of whole commands against a running server, their start included.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from export import runs_of
from service_harness import BACKENDS, Server, bodies, databases, memory_samples, post_all, size_bytes, verdict

# isort: split
from support.archive import opened
from support.manual import reference_blocks
from support.server import TUNEBASE

RESULTS_A_RUN = 3072
SMALL_RUNS = 20_000
TOTALS = "SELECT count(*), count(latency_ms), sum(seq) FROM results"


def fill(server: Server, first_run: int, runs: int) -> None:
    post_all(server.port, (body for body, _ in itertools.islice(bodies(RESULTS_A_RUN, first_run), runs)), 2)
    server.items("best", limit=1)  # Ends the work that ingest leaves to the background.
    server.query("ANALYZE")


def start_export(server: Server, folder: Path) -> subprocess.Popen[bytes]:
    command = [*TUNEBASE, "export", "--to", "archive", "--out", str(folder), "--url", server.url]
    return subprocess.Popen(command, stderr=subprocess.DEVNULL)


def export(server: Server, folder: Path, label: str, count: int) -> float:
    start = time.perf_counter()
    with start_export(server, folder) as process, memory_samples(process.pid) as megabytes:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    assert status == 0, status
    print(
        f"  {label}: {count:,} results in {seconds:.1f} s, {count / seconds:,.0f} a second; "
        f"client CPU {usage.ru_utime + usage.ru_stime:.1f} s, peak {max(megabytes):.0f} MB"
    )
    return seconds


def is_exact(server: Server, folder: Path) -> bool:
    with opened(folder) as duck:
        doubles = duck.execute("SELECT 1 FROM results GROUP BY run_id, seq HAVING count(*) > 1").fetchall()
        return not doubles and duck.execute(TOTALS).fetchall() == server.query(TOTALS)


def time_queries(folder: Path) -> None:
    times = []
    with opened(folder) as duck:
        for query in reference_blocks("sql.md", "sql"):
            start = time.perf_counter()
            duck.sql(query.replace("'matmul'", "'kernel_1'")).to_arrow_table()
            times.append(time.perf_counter() - start)
    print(
        f"  the documented queries in DuckDB, on one thread: {', '.join(f'{each:.2f}' for each in times)} s"
    )


def measure(backend: str, results: int, scratch: Path) -> bool:
    runs = -(-results // RESULTS_A_RUN)
    more, folder, killed = max(1, runs // 100), scratch / backend, scratch / f"{backend}-killed"
    print(backend)
    with databases(backend) as new_database, Server(new_database()) as server:
        fill(server, 0, runs)
        count = server.count()
        seconds = export(server, folder, "first export", count)
        archived = sum(file.stat().st_size for file in folder.rglob("*.parquet"))
        in_database = size_bytes(server.db)
        print(f"  bytes a result: {archived / count:.1f}, and {in_database / count:.0f} in the database")
        with start_export(server, killed) as process:
            time.sleep(seconds / 2)
            process.kill()
        assert process.returncode < 0, "the export ended before the kill"
        fill(server, runs, more)
        export(server, folder, "1% more", more * RESULTS_A_RUN)
        export(server, folder, "nothing new", 0)
        assert start_export(server, killed).wait() == 0
        is_met = is_exact(server, folder) and is_exact(server, killed)
        print(f"  each result once, also after a kill: {verdict(is_met)}")
        time_queries(folder)
        post_all(server.port, runs_of("small", runs + more, SMALL_RUNS, 5), 2)
        server.items("best", limit=1)
        export(server, folder, f"{SMALL_RUNS:,} small runs more", 5 * SMALL_RUNS)
        export(server, folder, "nothing new", 0)
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--results", type=int, default=1_000_000)
    parser.add_argument("--backend", choices=BACKENDS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        backends = [options.backend] if options.backend else BACKENDS
        are_met = [measure(each, options.results, Path(scratch)) for each in backends]
    return 0 if all(are_met) else 1


if __name__ == "__main__":
    sys.exit(main())
