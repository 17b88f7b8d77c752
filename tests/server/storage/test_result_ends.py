from contextlib import closing
from datetime import UTC, datetime

from support.pruning import prune
from support.records import new_run, result
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.db.migrate import open_database
from tunebase_server.storage.reports.reader import ReadBudget, ResultReader
from tunebase_server.storage.reports.result_ends import result_ends


def day(seq):
    return datetime(2026, 1, 1 + seq, tzinfo=UTC)


def check(db, seqs):
    """Each of the two runs must have these results that count."""
    with closing(open_database(db)) as database, database.snapshot() as connection:
        reader = ResultReader(connection, ReadBudget(results=len(seqs) + 3))
        parts = reader.find(Filters())
        rows = [(seq, 1.0 + seq, int(day(seq).timestamp()) * 10**6) for seq in seqs]
        columns = "latency_ms", "measured_us"
        for most in (1, 3, 8, 30):
            ends = result_ends(connection, [part.key for part in parts], columns, most, with_last=True)
            assert ends == [sorted({*rows[:most], *rows[-most:]})] * 2
        assert reader.first_results(parts, columns) == [rows, rows[:3]]
        assert (reader.coverage.results_read, reader.coverage.truncated) == (len(seqs) + 3, True)
        assert reader.first_results(parts, columns) == [[], []]


def test_the_ends_are_the_same_whatever_is_pruned_and_skip_what_is_excluded(any_server):
    seqs = [0, 1, *range(3, 14), 17, 20]
    for _ in range(2):
        timed = [result(seq, "matmul", seq, 1.0 + seq, measured_at=day(seq).isoformat()) for seq in seqs]
        any_server.post(new_run(), timed)
    check(any_server.db, seqs)
    for before in (day(12), day(29)):
        assert prune(any_server.db, before) > 0
        check(any_server.db, seqs)
    window = {"host": "gpu-01", "since": day(13).isoformat(), "before": day(18).isoformat()}
    any_server.http.post("/v1/exclusions", params=window, json={}).raise_for_status()
    check(any_server.db, [seq for seq in seqs if seq not in (13, 17)])
