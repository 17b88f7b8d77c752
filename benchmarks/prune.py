"""The bytes that `db prune` saves on 10 million results, its speed, and how long ingest waits beside it.

python benchmarks/prune.py [--backend sqlite|postgres] [--results 10000000]
"""

import argparse
import itertools
import sqlite3
import statistics
import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import closing
from typing import Any

import psycopg
from scale import fill
from service_harness import BACKENDS, Server, databases, query_database, size_bytes, sweep, verdict

PROBLEMS_COMPARED = 200
BASELINE_POSTS = 50


def compacted_size(db: str) -> int:
    """Taken before pruning too, so that what a vacuum saves by itself is not counted."""
    if db.startswith("postgres"):
        with psycopg.connect(db, autocommit=True) as connection:
            connection.execute("VACUUM (FULL, ANALYZE)")
    else:
        with closing(sqlite3.connect(db)) as connection:
            connection.execute("VACUUM")
    return size_bytes(db)


def answers(server: Server) -> list[Any]:
    """Every winner, and the standings of some problems, which are worked out anew from their results."""
    best = server.items("best", kernel="kernel_*")
    run = sweep(0)[0]
    questions = [
        {"kernel": each["kernel"], "key": each["key"], "device": {"name": each["device"]}}
        for each in best[:: max(1, len(best) // PROBLEMS_COMPARED)]
    ]
    standings = [
        server.http.post("/v1/standings", json=each | {"versions": run["versions"]}).json()
        for each in questions
    ]
    if not all(each["configs"] for each in standings):
        raise RuntimeError("the standings do not find what they should")
    return [best, standings]


def post_times(server: Server, goes_on: Callable[[int], bool]) -> str:
    """Post a small batch five times a second, and say how long that took."""
    run, results = sweep(0)
    run["id"], times_ms = str(uuid.uuid4()), []
    for number in itertools.takewhile(goes_on, itertools.count()):
        started = time.perf_counter()
        server.post(
            run, [each | {"kernel": "beside", "seq": 10 * number + each["seq"]} for each in results[:10]]
        )
        times_ms.append((time.perf_counter() - started) * 1000)
        time.sleep(0.2)
    server.http.delete(f"/v1/runs/{run['id']}").raise_for_status()
    high = statistics.quantiles(times_ms, n=100, method="inclusive")[-1]
    return f"median {statistics.median(times_ms):.0f} ms, p99 {high:.0f} ms, at most {max(times_ms):.0f} ms"


def measure(db: str) -> bool:
    with Server(db) as server:
        expected, count = answers(server), server.count()
    before = compacted_size(db)
    print(f"  {count:,} results in {before:,} bytes, {before / count:.1f} a result", flush=True)
    with Server(db) as server:
        print(f"  a post alone: {post_times(server, lambda number: number < BASELINE_POSTS)}", flush=True)
        started = time.perf_counter()
        command = [sys.executable, "-m", "tunebase", "db", "prune", "--older-than", "0s", "--yes", "--db", db]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as pruning:
            print(f"  a post beside pruning: {post_times(server, lambda _: pruning.poll() is None)}")
        seconds = time.perf_counter() - started
        is_same = pruning.returncode == 0 and answers(server) == expected
    gone = int(query_database(db, "SELECT sum(pruned) FROM v_runs")[0][0])
    print(f"  pruned {gone:,} ({gone / count:.1%}) in {seconds:.0f} s, {gone / seconds:,.0f}/s")
    print(f"  the same winners and standings: {verdict(is_same)}")
    print(f"  before a vacuum: {size_bytes(db):,} bytes", flush=True)
    started = time.perf_counter()
    after = compacted_size(db)
    seconds = time.perf_counter() - started
    print(f"  after a vacuum of {seconds:.0f} s: {after:,} bytes, {after / count:.1f} a result")
    print(f"  saved {before - after:,} bytes ({1 - after / before:.1%})", flush=True)
    return is_same


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=BACKENDS)
    parser.add_argument("--results", type=int, default=10_000_000)
    parser.add_argument(
        "--prune-copy", metavar="DB", help="a spare copy of a database that scale.fill filled"
    )
    arguments = parser.parse_args()
    if arguments.prune_copy:
        sys.exit(not measure(arguments.prune_copy))
    met = []
    for backend in [arguments.backend] if arguments.backend else BACKENDS:
        with databases(backend) as new_db:
            with Server(new_db()) as server:
                fill(server, arguments.results, 4)
            print(f"{backend}:")
            met.append(measure(server.db))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
