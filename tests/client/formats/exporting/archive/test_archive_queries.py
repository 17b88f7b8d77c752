"""DuckDB on an archive answers as the server does."""

import itertools
import json
from datetime import datetime, timedelta

from support.archive import archived, export, opened
from support.commands import run_command
from support.manual import reference_blocks
from support.records import new_run, result
from tunebase import Client
from tunebase_server.storage.db.schema import VIEWS

QUERIES = reference_blocks("sql.md", "sql")
ONLY_IN_THE_ARCHIVE = {"run_received_at", "received_month"}


def sweep(slowdown, day):
    rows = []
    for kernel, size, warps in itertools.product(("matmul", "größe"), (128, 512), (2, 4, 8, 64)):
        # One problem's members come in two orders.
        key = {"M": size, "dtype": "fp16"} if day % 2 else {"dtype": "fp16", "M": size}
        members = {"key": key, "config": {"num_warps": warps}, "kernel_hash": "ab12", "compile_s": warps / 4}
        members |= {"measured_at": f"2025-03-{day:02}T00:00:{len(rows):02}Z", "facts": {"tile": [1, 2]}}
        members |= {"registers": 255, "spills": 8, "checked": True, "specialization": {"T": size}}
        members |= {2: {"baseline": "config"}, 64: {"status": "compile_error", "error": "no"}}.get(warps, {})
        rows.append(result(len(rows), kernel, latency_ms=slowdown * size / (warps % 7), **members))
    return rows


def fill(server, folder):
    """Between the exports, some things that the first one wrote become untrue."""
    nameless, deleted, exempt = new_run(host=None), new_run(), new_run(host="bad")
    server.post(new_run(algorithm="exhaustive", group="nightly", tags={"team": "a"}), sweep(1, 1))
    server.post(nameless, [*sweep(1.25, 2), result(99, status="unfinished")])
    for day, run in enumerate((deleted, exempt, new_run(host="bad")), 3):
        server.post(run, sweep(1.5, day))
    export(server, folder)
    server.post(nameless | {"host": "gpu-02"}, [result(100, kernel_source="def matmul(): ...")])
    server.post(new_run(versions={"triton": "3.7.1"}), sweep(2, 6))
    with Client(server.url) as client:
        client.delete_run(deleted["id"])
        client.exclude(host="bad", before="2025-03-05T00:00:04Z", reason="A fan broke")
        client.exclude(run=nameless["id"], since="2025-03-02T00:00:09Z", reason="Shared")
        client.include(run=exempt["id"])
        for shapes in ({"all_shapes": True}, {"key": {"M": 128}}):
            client.rule("ban", kernel="größe", config={"num_warps": 8}, reason="Hangs", **shapes)
    server.post(deleted, sweep(3, 3)[:5])
    export(server, folder)


class Moment:
    """SQLite's views round times to the millisecond."""

    def __init__(self, time):
        self.time = time

    def __eq__(self, other):
        return abs(self.time - other.time) < timedelta(milliseconds=1)

    __hash__ = None


def comparable(value):
    """SQLite has no booleans, JSON or times."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        return json.loads(value)
    if isinstance(value, str) and value[:2] == "20" and value[10:11] == "T":
        value = datetime.fromisoformat(value)
    if isinstance(value, datetime):
        return Moment(value)
    return round(float(value), 9) if isinstance(value, bool | int | float) else value


def table(rows):
    rows = [[comparable(value) for value in row] for row in rows]
    return sorted(rows, key=lambda row: json.dumps(row, sort_keys=True, default=lambda _: "a time"))


def servers_answers(server):
    queries = [*QUERIES, *(f"select * from {view}" for view in VIEWS if view != "v_searches")]
    answers = {query: server.sql(query).raise_for_status().json() for query in queries}
    assert [query for query, answer in answers.items() if not answer["rows"]] == []
    return answers


def assert_same_answers(folder, answers):
    with opened(folder) as duck:
        for query, answer in answers.items():
            found = duck.sql(query).to_arrow_table()
            found = found.drop_columns([*ONLY_IN_THE_ARCHIVE.intersection(found.column_names)])
            assert found.column_names == answer["columns"], query
            assert table(row.values() for row in found.to_pylist()) == table(answer["rows"]), query


def test_the_documented_queries_and_every_view_before_and_after_pruning(any_server, tmp_path):
    server, folder = any_server, tmp_path / "archive"
    fill(server, folder)
    assert_same_answers(folder, servers_answers(server))
    of_the_deleted_run = 16
    assert len(archived(folder)) == len(server.items("results")) + of_the_deleted_run

    server.post(new_run(), sweep(4, 7))
    unpruned, count = servers_answers(server), server.count()
    run_command("db", "prune", "--older-than", "90d", "--archive", folder, "--yes", "--db", server.db)
    assert server.count() < count - 10
    assert export(server, folder) == 16  # They are old enough to prune, but the archive lacked them.
    runs = "select * from v_runs"  # It counts what was pruned.
    assert_same_answers(folder, unpruned | {runs: server.sql(runs).json()})
