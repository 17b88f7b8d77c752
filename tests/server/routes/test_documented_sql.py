import re
from unittest.mock import ANY

from support.manual import REFERENCE, blocks
from support.records import H100, new_run, result
from support.server import Server

PAGE = (REFERENCE / "sql.md").read_text()
QUERIES = blocks(PAGE, "sql")

OLD, NEW = f"{H100}, triton 3.6", f"{H100}, triton 3.7"
KEY, FOUR, EIGHT = {"M": 512}, {"num_warps": 4}, {"num_warps": 8}
ANSWERS = [
    [[OLD, 512, FOUR, 1.0, False], [NEW, 512, FOUR, 1.5, False]],
    [["matmul", OLD, FOUR, 1], ["matmul", NEW, FOUR, 1]],
    [["matmul", KEY, OLD, 2.0]],
    [[KEY, None, OLD, FOUR, 1.0], [KEY, None, NEW, FOUR, 1.0]],
    [[OLD, KEY, None, 4, 1.0], [NEW, KEY, None, 4, 1.5], [OLD, KEY, None, 8, 2.0]],
    [["matmul", "compile_error", 1, "no"]],
    [["matmul", KEY, FOUR, 255, 8]],
    [["matmul", KEY, H100, 1.5]],
    [["matmul", 2, 3.0]],
    [["gpu-01", 2, 0.25, ANY]],
]


def test_the_documented_queries_and_columns(any_db):
    with Server(any_db) as server:
        results = [
            result(0, config=FOUR, registers=255, spills=8, compile_s=1),
            result(1, config=EIGHT, latency_ms=2.0, baseline="config", compile_s=2),
            result(2, config={"num_warps": 64}, status="compile_error", error="no"),
        ]
        server.post(new_run(), results)
        server.post(new_run(versions={"triton": "3.7.1"}), [result(0, config=FOUR, latency_ms=1.5)])
        for query, expected in zip(QUERIES, ANSWERS, strict=True):
            rows = server.sql(query).raise_for_status().json()["rows"]
            assert len(rows) == len(expected), query
            assert all(row in rows for row in expected), (query, rows)
        for view, columns in re.findall(r"^\| `(v_\w+)` \|.*?\|(.*)\|$", PAGE, re.MULTILINE):
            assert server.sql(f"select * from {view}").json()["columns"] == re.findall(r"`(\w+)`", columns)
