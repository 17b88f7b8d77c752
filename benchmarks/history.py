"""Checks that winners cost no more as a problem's history grows. Exits with 1 if a target is missed.

python benchmarks/history.py [--runs 10000] [--backend sqlite]
"""

import argparse
import asyncio
import http.client
import itertools
import os
import random
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from statistics import median
from typing import Any

import msgspec
from service_harness import BACKENDS, CONFIGS, Server, databases, memory_samples, post_all, verdict

from tunebase._model.identity import config_hash

DEVICE, VERSIONS, KEY = "NVIDIA H100 80GB HBM3", {"triton": "3.6"}, {"M": 512}
CANDIDATES = CONFIGS[:32]
RANKS, DEADLINE_S = 512, 2.0
HELION_CONFIGS_A_RUN = 2000
REPEATS = 15
# The two sides of a ratio take turns, so that a change in the load on the machine hits both.
TURNS = 4

# What was measured, its figure, and the most that the figure may be.
Measure = tuple[str, float, float]
encode = msgspec.json.encode


def search(kernel: str, configs: list[dict[str, Any]] = CANDIDATES, **facts: Any) -> bytes:
    """One new run that times these configs."""
    run = {"id": uuid.uuid4(), "host": f"gpu-{random.randrange(1000)}", "started_at": datetime.now(UTC)}
    run |= {"device": {"name": DEVICE}, "versions": VERSIONS} | facts
    common = {"kernel": kernel, "key": KEY, "status": "ok", "samples": 11, "spread_ms": 0.01}
    results = [
        common | {"seq": seq, "config": config, "latency_ms": 1 + seq / 20 + random.random() / 10}
        for seq, config in enumerate(configs)
    ]
    return encode({"run": run, "results": results})


def look_up(kernel: str) -> tuple[str, bytes]:
    asked = {"kernel": kernel, "key": KEY, "device": DEVICE, "versions": VERSIONS, "specialization": {}}
    return "/v1/winners", encode(asked | {"candidates": list(map(config_hash, CANDIDATES))})


def standings(kernel: str, versions: dict[str, str] = VERSIONS) -> tuple[str, bytes]:
    return "/v1/standings", encode(
        {"kernel": kernel, "key": KEY, "device": {"name": DEVICE}, "versions": versions}
    )


def seconds(port: int, path: str, body: bytes | None = None, expected: bytes = b'"config"') -> float:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=300)) as connection:
        started = time.perf_counter()
        connection.request("POST" if body else "GET", path, body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        answer = response.read()
        if response.status != 200 or expected not in answer:
            raise RuntimeError(f"{path}: {response.status} {answer[:300]!r}")
        return time.perf_counter() - started


def tune(port: int, kernel: str) -> None:
    seconds(port, "/v1/results", search(kernel), b"accepted")


@contextmanager
def repeating(work: Callable[[], object], threads: int) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        while not done.is_set():
            work()

    started = [threading.Thread(target=repeat) for _ in range(threads)]
    for thread in started:
        thread.start()
    try:
        yield
        if not all(thread.is_alive() for thread in started):
            raise RuntimeError("A request in the background failed.")
    finally:
        done.set()
        for thread in started:
            thread.join()


def long_history(port: int, runs: int) -> Iterator[Measure]:
    sizes = {"short": runs // 10, "long": runs, "unrelated": 1}
    for kernel, size in sizes.items():
        post_all(port, (search(kernel) for _ in range(size)), 32)
        seconds(port, *look_up(kernel))
    for name, question in ("a fresh winner", look_up), ("fresh standings", standings):
        took: dict[str, list[float]] = {"short": [], "long": []}
        for _, kernel in itertools.product(range(REPEATS), took):
            tune(port, kernel)
            took[kernel].append(seconds(port, *question(kernel)))
        short, long = map(median, took.values())
        yield (
            f"{name}, {runs:,} runs over {runs // 10:,} ({long * 1e3:.1f} / {short * 1e3:.1f} ms)",
            long / short,
            2,
        )

    idle, busy, unrelated, heavy = [], [], look_up("unrelated"), standings("long")
    for _ in range(TURNS):
        idle += [seconds(port, *unrelated) for _ in range(REPEATS)]
        with repeating(lambda: seconds(port, *heavy), 6):
            busy += [seconds(port, *unrelated) for _ in range(REPEATS)]
    beside, alone = median(busy), median(idle)
    yield (
        f"a look-up beside 6 standings, over idle ({beside * 1e3:.1f} / {alone * 1e3:.1f} ms)",
        beside / alone,
        3,
    )

    with repeating(lambda: tune(port, "long"), 2):
        waits = [wait for _ in range(3) for wait in asyncio.run(all_ranks(port, *look_up("long")))]
    late = sum(wait > DEADLINE_S for wait in waits)
    yield f"ranks past {DEADLINE_S:g} s, in 3 starts of {RANKS} (slowest {max(waits):.2f} s)", late, 0


async def all_ranks(port: int, path: str, body: bytes) -> list[float]:
    head = (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nConnection: close\r\n"
    )

    async def rank() -> float:
        started = time.perf_counter()
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        answer = await asyncio.wait_for(reader.read(), 120)
        writer.close()
        if b'"config"' not in answer:
            raise RuntimeError(f"A rank got no winner: {answer[:300]!r}")
        return time.perf_counter() - started

    return await asyncio.gather(*(rank() for _ in range(RANKS)))


def unknown_devices(port: int, runs: int) -> Iterator[Measure]:
    took = {"known": 0.0, "unknown": 0.0}
    for _, kind in itertools.product(range(TURNS), took):
        device = {"name": DEVICE} if kind == "known" else None
        bodies = [search(kind, CANDIDATES[:8], device=device) for _ in range(runs // TURNS)]
        started = time.perf_counter()
        post_all(port, bodies, 1)
        seconds(port, f"/v1/best?kernel={kind}&limit=100")
        took[kind] += time.perf_counter() - started
    known, unknown = took.values()
    yield (
        f"{runs:,} runs with no device, over a known one ({unknown:.2f} / {known:.2f} s)",
        unknown / known,
        2,
    )


def unique_configs(server: Server, count: int) -> Iterator[Measure]:
    def config(number: int) -> dict[str, Any]:
        return {"block_sizes": [number, 64]} | {
            f"tunable_{n}": ["tensor_descriptor", None] for n in range(22)
        }

    versions = {"helion": "1.6"}
    facts = {"versions": versions, "facts": {"selected": config(0)}}
    bodies = (
        search("helion", [config(first + n) for n in range(HELION_CONFIGS_A_RUN)], **facts)
        for first in range(0, count, HELION_CONFIGS_A_RUN)
    )
    with memory_samples(server.process.pid) as samples:
        post_all(server.port, bodies, 1)
        seconds(server.port, "/v1/winners", encode({"kernel": "helion", "key": KEY}))
        took = seconds(server.port, *standings("helion", versions))
    yield f"peak MB on {count:,} unique Helion configs (standings in {took:.1f} s)", max(samples), 300


def measures(backend: str, runs: int) -> Iterator[Measure]:
    with databases(backend) as new_database:
        with Server(new_database()) as server:
            yield from long_history(server.port, runs)
            yield from unknown_devices(server.port, runs // 10)
        with Server(new_database()) as server:
            yield from unique_configs(server, 10 * runs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000, help="of the long history; other sizes follow it")
    parser.add_argument("--backend", choices=BACKENDS)
    arguments = parser.parse_args()
    missed = 0
    for backend in [arguments.backend] if arguments.backend else BACKENDS:
        for name, figure, most in measures(backend, arguments.runs):
            print(f"{backend}: {name}: {figure:.3g}, at most {most}: {verdict(figure <= most)}", flush=True)
            missed += figure > most
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
