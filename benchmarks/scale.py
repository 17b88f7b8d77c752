"""Query time at 10 million results against 100,000, and the server's memory while they go in and out.

python benchmarks/scale.py [--backend sqlite|postgres] [--results 10000000]
python benchmarks/scale.py --pages-of DB
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

from pages import time_pages
from service_harness import (
    BACKENDS,
    CONFIGS,
    SHAPES_A_RUN,
    Server,
    bodies,
    databases,
    key_of,
    memory_samples,
    post_all,
    run_id,
    size_bytes,
    verdict,
)

SMALL = 100_000
MOST_SLOWDOWN = 2
MOST_MEMORY_MB = 300
RESULTS_A_RUN = SHAPES_A_RUN * len(CONFIGS)


def fill(server: Server, count: int, connections: int) -> None:
    def requests() -> Iterator[bytes]:
        sent = 0
        for body, size in bodies(1024):
            yield body
            if (sent := sent + size) >= count:
                return

    post_all(server.port, requests(), connections)
    server.items("best", limit=1)


def queries(count: int) -> dict[str, tuple[str, dict[str, Any]]]:
    runs = count // RESULTS_A_RUN
    problem = {"kernel": "kernel_3"} | {
        f"key.{name}": value for name, value in key_of(3 * SHAPES_A_RUN).items()
    }
    late = {"cursor": f"{runs - 1}-100"}
    pages = {
        "first page": {},
        "middle page": {"cursor": f"{runs // 2}-100"},
        "late page": late,
        "one kernel": {"kernel": "kernel_3"},
        "one problem": problem,
        "key.M": {"key.M": 1600},
        "device": {"device": "NVIDIA H200"},
        "host": {"host": "gpu-030"},
        "run": {"run": run_id(runs - 1)},
        "config.num_warps": {"config.num_warps": 8},
        "config value that nothing has": {"config.num_warps": 3},
        "config value that one result has": {"config.num_warps": 16},
        "the same, with its kernel": {"config.num_warps": 16, "kernel": "kernel_0"},
        "config and kernel": {"config.num_warps": 8, "kernel": "kernel_3"},
        "common status, late page": {"status": "out_of_resources", **late},
        "rare status": {"status": "crashed", "limit": 1},
        "stage that nothing has": {"stage": "final"},
    }
    return {"best, one problem": ("best", problem)} | {
        f"results, {name}": ("results", parameters) for name, parameters in pages.items()
    }


def compare(small: Server, large: Server, count: int) -> bool:
    all_met = True
    for name in queries(count):
        times: list[list[float]] = [[], []]
        for _ in range(21):  # Interleaved, so that a busy moment slows both.
            for server, size, samples in zip((small, large), (SMALL, count), times, strict=True):
                route, parameters = queries(size)[name]
                started = time.perf_counter()
                answer = server.http.get(f"/v1/{route}", params=parameters).raise_for_status()
                samples.append((time.perf_counter() - started) * 1000)
                if bool(answer.json()["items"]) == ("nothing" in name):
                    raise RuntimeError(f"{name}: the query does not find what it should")
        before, after = map(statistics.median, times)
        is_met = after / before <= MOST_SLOWDOWN
        all_met &= is_met
        print(f"  {name}: {before:.1f} ms, then {after:.1f} ms, {after / before:.2f}x ({verdict(is_met)})")
    return all_met


def report_memory(activity: str, samples: list[float]) -> bool:
    half = len(samples) // 2
    is_met = max(samples) < MOST_MEMORY_MB
    print(
        f"  {activity}: at most {max(samples[:half]):.0f} MB in the first half, "
        f"{max(samples[half:]):.0f} MB in the second ({verdict(is_met)})",
        flush=True,
    )
    return is_met


def export(server: Server) -> bool:
    command = [sys.executable, "-m", "tunebase", "export", "--to", "jsonl", "--url", server.url]
    started = time.perf_counter()
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as client,
        memory_samples(server.process.pid) as of_server,
        memory_samples(client.pid) as of_client,
    ):
        rows = sum(chunk.count(b"\n") for chunk in iter(lambda: client.stdout.read(2**20), b""))
    print(f"  exported {rows:,} rows at {rows / (time.perf_counter() - started):,.0f}/s")
    is_flat = report_memory("server while exporting", of_server)
    return report_memory("client while exporting", of_client) and is_flat and rows == server.count()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=BACKENDS)
    parser.add_argument("--results", type=int, default=10_000_000)
    parser.add_argument("--connections", type=int, default=1000, help="that post at once")
    parser.add_argument("--no-export", action="store_true")
    parser.add_argument(
        "--pages-of", metavar="DB", help="only time the pages, on a spare database that `fill` filled"
    )
    arguments = parser.parse_args()
    if arguments.pages_of:
        with Server(arguments.pages_of) as server:
            sys.exit(not time_pages(server))
    met = []
    for backend in [arguments.backend] if arguments.backend else BACKENDS:
        with databases(backend) as new_db, Server(new_db()) as small, Server(new_db()) as large:
            fill(small, SMALL, 1)
            started = time.perf_counter()
            with memory_samples(large.process.pid) as samples:
                fill(large, arguments.results, arguments.connections)
            seconds, count = time.perf_counter() - started, large.count()
            print(f"{backend}: {count:,} results from {arguments.connections:,} connections")
            print(f"  {count / seconds:,.0f}/s, {size_bytes(large.db) / count:.0f} bytes a result")
            met += [report_memory("server under ingest", samples), compare(small, large, arguments.results)]
            met += [time_pages(large), arguments.no_export or export(large)]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
