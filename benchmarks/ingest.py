"""Ingest beside the plain service and the bare database, all with durable commits.

python benchmarks/ingest.py [--backend sqlite|postgres] [--rounds 3]
"""

import argparse
import itertools
import sqlite3
import statistics
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import msgspec
import psycopg
from service_harness import BACKENDS, Server, bodies, databases, post_all, sweep, verdict

from tunebase_server.storage.db.migrate import open_database

BATCHES = 200
SINGLES = 64 * 100
BARE_COLUMNS = (
    "run_id, seq, problem_id, config_id, received_us, status, stage, latency_ms, samples, compile_s"
)


class PlainServer(Server):
    def launch(self) -> "PlainServer":
        command = [sys.executable, Path(__file__).with_name("plain_service.py"), self.db, str(self.port)]
        self.process = subprocess.Popen(command, start_new_session=True)
        return self


def in_thousands() -> list[bytes]:
    return [body for body, _ in itertools.islice((b for b in bodies(1000) if b[1] == 1000), BATCHES)]


def one_by_one() -> list[bytes]:
    """64 hosts, each in a run of its own."""
    sweeps = [sweep(number) for number in range(64)]
    return [
        msgspec.json.encode({"run": run, "results": [results[seq]]})
        for seq in range(SINGLES // 64)
        for run, results in sweeps
    ]


def rate(kind: type[Server], db: str, requests: list[bytes], connections: int) -> float:
    """Results a second, from the first POST until the winners have been read."""
    with kind(db) as server:
        started = time.perf_counter()
        accepted = post_all(server.port, requests, connections)
        winners = server.items("best")
        seconds = time.perf_counter() - started
        if server.count() != accepted or not winners:
            raise RuntimeError("the service did not store what it accepted")
    return accepted / seconds


def bare_rate(db: str) -> float:
    """Rows that already have their ids, straight into tunebase's table: no HTTP, checks or winners."""
    open_database(db).close()
    batches = [
        [
            (n // 3072, n, n // 384, n % 384, n, "ok", "screen", 0.5, 11, 0.5)
            for n in range(start, start + 1000)
        ]
        for start in range(0, BATCHES * 1000, 1000)
    ]
    with closing(psycopg.connect(db) if db.startswith("postgres") else sqlite3.connect(db)) as connection:
        started = time.perf_counter()
        for rows in batches:
            if isinstance(connection, sqlite3.Connection):
                connection.executemany(f"INSERT INTO results ({BARE_COLUMNS}) VALUES ({'?, ' * 9}?)", rows)
            else:
                with connection.cursor().copy(f"COPY results ({BARE_COLUMNS}) FROM STDIN") as copy:
                    for row in rows:
                        copy.write_row(row)
            connection.commit()
        return BATCHES * 1000 / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=BACKENDS)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    thousands = in_thousands()
    loads = [
        ("1,000 a POST, 1 connection", thousands, 1, 3),
        ("1,000 a POST, 4 connections", thousands, 4, 3),
        ("1 a POST, 64 connections", one_by_one(), 64, 2),
    ]
    all_met = True
    for backend in [arguments.backend] if arguments.backend else BACKENDS:
        with databases(backend) as new_db:
            for name, requests, connections, target in loads:
                rounds = [
                    [rate(kind, new_db(), requests, connections) for kind in (PlainServer, Server)]
                    for _ in range(arguments.rounds)
                ]
                plain, ours = map(statistics.median, zip(*rounds, strict=True))
                all_met &= ours / plain >= target
                print(
                    f"{backend}, {name}: plain {plain:,.0f}/s, tunebase {ours:,.0f}/s, "
                    f"{ours / plain:.1f}x (target {target}x: {verdict(ours / plain >= target)})",
                    flush=True,
                )
            bare = statistics.median(bare_rate(new_db()) for _ in range(arguments.rounds))
            print(f"{backend}, bare database: {bare:,.0f}/s", flush=True)
    sys.exit(not all_met)


if __name__ == "__main__":
    main()
