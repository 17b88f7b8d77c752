"""Export's speed and memory, against commit aa322ff's client and server on the same database.

    python benchmarks/export.py [--results 100000] [--backend sqlite] [--formats parquet csv jsonl]

An export is timed inside a process that has done its imports. CPU time is the client's, the server's and
Postgres's together.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
import psutil
from service_harness import (
    BACKENDS,
    CONFIGS,
    KERNELS,
    Server,
    databases,
    key_of,
    memory_samples,
    post_all,
    query_database,
    run_id,
    verdict,
)

BASELINE = "aa322ff"
EXPORT = """
import json, sys, time, psutil
from tunebase import Client
from tunebase.formats.exporting.selection import Selection
from tunebase.formats.registry import writer_for

url, to, out, filters = sys.argv[1:]
def export(filters):
    with open(out, "wb") as file:
        writer_for(to)(selection := Selection(client, filters, lambda _: None), file)
    return selection.count

with Client(url) as client:
    export({"model": "warm-up"})
    print(flush=True)
    input()
    wall, cpu = time.perf_counter(), time.process_time()
    count = export(json.loads(filters))
    print(count, time.perf_counter() - wall, time.process_time() - cpu, flush=True)
    input()
"""


class ExportCost(NamedTuple):
    wall_s: float
    cpu_s: float
    client_mb: float
    server_mb: float


def runs_of(model: str, first: int, runs: int, size: int) -> Iterator[bytes]:
    """Runs as a hook records them. Each has problems of its own, with up to 250 configs each."""
    noise = random.Random(first)
    for number in range(first, first + runs):
        run = {
            "id": run_id(number),
            "host": f"gpu-{number % 8}",
            "tuner": "triton",
            "model": model,
            "device": {"name": "NVIDIA H100 80GB HBM3"},
            "versions": {"triton": "3.6.0", "torch": "2.11.0", "cuda": "13.0"},
            "timing": {"statistic": "median"},
            "started_at": f"2026-01-01T00:00:00.{number:06}Z",
        }
        results = [
            {
                "seq": seq,
                "kernel": f"kernel_{number % KERNELS}",
                "kernel_hash": f"{number % KERNELS:016x}",
                "key": key_of(4 * number + seq // 250),
                "config": CONFIGS[(number + seq) % len(CONFIGS)],
                "status": "ok",
                "latency_ms": round(0.01 + noise.random(), 6),
                "samples": 11,
                "compile_s": round(noise.random(), 3),
                "measured_at": f"2026-01-01T00:{number % 60:02}:00.{noise.randrange(10**6):06}Z",
            }
            for seq in range(size)
        ]
        yield msgspec.json.encode({"run": run, "results": results})


def serving_cpu_s(server: Server) -> float:
    processes = [psutil.Process(server.process.pid)]
    if server.db.startswith("postgres"):
        backends = "SELECT pid FROM pg_stat_activity WHERE datname = current_database()"
        for (pid,) in query_database(server.db, f"{backends} AND pid <> pg_backend_pid()"):
            with suppress(psutil.Error):
                processes.append(psutil.Process(pid))
    return sum(sum(each.cpu_times()[:2]) for each in processes)


def export(server: Server, to: str, model: str, expected: int, out: Path) -> ExportCost:
    """With the client of the same version as the server."""
    command = [sys.executable, "-c", EXPORT, server.url, to, str(out), json.dumps({"model": model})]
    with subprocess.Popen(
        command, env=os.environ | server.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as client:
        assert client.stdin
        assert client.stdout
        client.stdout.readline()
        before = serving_cpu_s(server)
        with memory_samples(client.pid) as client_mb, memory_samples(server.process.pid) as server_mb:
            print(file=client.stdin, flush=True)
            count, wall_s, cpu_s = map(float, client.stdout.readline().split())
        print(file=client.stdin, flush=True)
        cpu_s += serving_cpu_s(server) - before
    assert count == expected, (count, expected)
    return ExportCost(wall_s, cpu_s, max(client_mb), max(server_mb))


def measure(backend: str, baseline: dict[str, str], options: argparse.Namespace, out: Path) -> bool:
    formats = dict.fromkeys(["parquet", *options.formats])
    large = options.results // 1000
    shapes = {"warm-up": (1, 5), "few": (20, 1000), "many": (4000, 5), "large": (large, 1000)}
    shapes["larger"] = (4 * large, 1000)
    sizes = {name: runs * size for name, (runs, size) in shapes.items()}
    with databases(backend) as new_database:
        db = new_database()
        with Server(db, env=baseline) as server:  # It goes first, since today's may migrate the database.
            first = 1
            for model, (runs, size) in shapes.items():
                post_all(server.port, runs_of(model, first, runs, size), 2)
                first += runs
            server.items("best", limit=1)  # Ends the work that ingest leaves to the background.
            server.query("ANALYZE")
        costs: dict[tuple[str, str, str], ExportCost] = {}
        for version, env in (("baseline", baseline), ("today", {})):
            cases = [("parquet", "few"), ("parquet", "many"), *((to, "large") for to in formats)]
            with Server(db, env=env) as server:
                for to, shape in cases if env else [*cases, ("parquet", "larger")]:
                    repeats = 1 if shape == "larger" or (env and shape == "many") else options.repeats
                    tries = [export(server, to, shape, sizes[shape], out) for _ in range(repeats)]
                    costs[version, to, shape] = ExportCost(*map(min, zip(*tries, strict=True)))
    print(f"\n{backend}")
    for (version, to, shape), cost in costs.items():
        runs = shapes[shape][0]
        print(
            f"  {version:8} {to:7} {sizes[shape]:9,} results as {runs:5,} runs: "
            f"{sizes[shape] / cost.wall_s:8,.0f} a second, {cost.wall_s:6.2f} s, CPU {cost.cpu_s:6.2f} s, "
            f"client {cost.client_mb:.0f} MB, server {cost.server_mb:.0f} MB"
        )

    def ratios(one: ExportCost, other: ExportCost) -> tuple[float, float, str]:
        wall, cpu = one.wall_s / other.wall_s, one.cpu_s / other.cpu_s
        return wall, cpu, f"{wall:.2f}x, in CPU time {cpu:.2f}x"

    are_met = []
    for to in formats:
        wall, cpu, text = ratios(costs["baseline", to, "large"], costs["today", to, "large"])
        if to != "parquet":
            print(f"  {to} against {BASELINE}: {text}")
            continue
        are_met.append(min(wall, cpu) >= 5)
        print(f"  parquet against {BASELINE}: {text} (at least 5x: {verdict(are_met[-1])})")
        wall, cpu, text = ratios(costs["today", to, "many"], costs["today", to, "few"])
        are_met.append(max(wall, cpu) <= 2)
        print(f"  4,000 runs against 20: {text} (at most 2x: {verdict(are_met[-1])})")
    small, big = (costs["today", "parquet", shape] for shape in ("large", "larger"))
    client, serving = big.client_mb / small.client_mb, big.server_mb / small.server_mb
    are_met.append(max(client, serving) <= 1.2)
    text = f"client {client:.2f}x, server {serving:.2f}x (at most 1.2x: {verdict(are_met[-1])})"
    print(f"  memory for four times the results: {text}")
    return all(are_met)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--results", type=int, default=100_000)
    parser.add_argument("--backend", choices=BACKENDS)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--formats", nargs="+", choices=("parquet", "csv", "jsonl"), default=["parquet"])
    options = parser.parse_args()
    roots = ("client", "server", "migrations")
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", BASELINE, *roots], cwd=Path(__file__).parents[1])
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        baseline = {"PYTHONPATH": os.pathsep.join(f"{folder}/{root}" for root in roots)}
        backends = [options.backend] if options.backend else BACKENDS
        are_met = [measure(each, baseline, options, Path(folder, "exported")) for each in backends]
    return 0 if all(are_met) else 1


if __name__ == "__main__":
    sys.exit(main())
