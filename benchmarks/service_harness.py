"""What the service's benchmarks share: databases, a synthetic fleet and a light load generator."""

import asyncio
import itertools
import json
import random
import re
import subprocess
import sys
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import psutil

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # The tests' real servers serve here too.

from support import faulty_proxy, server
from support.postgres import Postgres
from support.server import query_database

__all__ = ["Postgres", "Server", "faulty_proxy", "query_database"]

BACKENDS = ("sqlite", "postgres")
CONFIGS = [
    {"BLOCK_M": m, "BLOCK_N": n, "BLOCK_K": k, "num_stages": stages, "num_warps": warps}
    for m, n, k, stages, warps in itertools.product(
        (32, 64, 128, 256), (32, 64, 128, 256), (32, 64, 128), (2, 3, 4, 5), (4, 8)
    )
]
SHAPES_A_RUN = 8
RUNS_A_PROBLEM = 4
KERNELS = 20


class Server(server.Server):
    """Started from nothing, as users start it: a forked one would show less memory."""

    def new_process(self, arguments: list[str], **options: Any) -> subprocess.Popen[bytes]:
        return subprocess.Popen([*server.TUNEBASE, *arguments], start_new_session=True, **options)


@contextmanager
def databases(backend: str) -> Iterator[Callable[[], str]]:
    """Yield a maker of empty databases whose commits are durable."""
    if backend == "postgres":
        with Postgres(durable=True) as cluster:
            yield cluster.new_database
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield lambda: f"{folder}/{uuid.uuid4().hex}.db"


def size_bytes(db: str) -> int:
    if db.startswith("postgres"):
        return int(query_database(db, "SELECT pg_database_size(current_database())")[0][0])
    return int(
        query_database(db, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")[0][0]
    )


def key_of(problem: int) -> dict[str, Any]:
    return {"M": 64 * (1 + problem % 32), "N": 64 * (1 + problem // 32 % 32), "K": 64 * (1 + problem // 1024)}


def run_id(number: int) -> str:
    return str(uuid.UUID(int=number))


def described_run(number: int) -> dict[str, Any]:
    return {
        "id": run_id(number),
        "host": f"gpu-{number % 1000:03}",
        "tuner": "tunebase",
        "device": {"name": "NVIDIA H200" if number // RUNS_A_PROBLEM % 3 == 2 else "NVIDIA H100 80GB HBM3"},
        "versions": {"triton": "3.6.0", "torch": "2.11.0", "cuda": "13.0"},
    }


def problems_of(number: int) -> list[dict[str, Any]]:
    family = number // RUNS_A_PROBLEM
    return [
        {"kernel": f"kernel_{family % KERNELS}", "key": key_of(family * SHAPES_A_RUN + shape)}
        for shape in range(SHAPES_A_RUN)
    ]


def sweep(number: int) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Run `number` of an endless fleet: 8 shapes by 384 configs, with 4 hosts timing each problem."""
    noise = random.Random(number)
    results: list[dict[str, Any]] = []
    for problem in problems_of(number):
        for config in CONFIGS:
            result = {"seq": len(results), **problem, "config": config, "status": "out_of_resources"}
            if config["BLOCK_K"] * config["num_stages"] * (config["BLOCK_M"] + config["BLOCK_N"]) < 116_000:
                latency = round(0.01 + noise.random(), 6)
                result |= {"status": "ok", "latency_ms": latency, "samples": 11, "compile_s": 0.5}
            results.append(result)
    if number % 100 == 0:
        results[-1]["status"] = "crashed"
    if number == 0:
        results[0]["config"] = CONFIGS[0] | {"num_warps": 16}
    return described_run(number), results


def bodies(size: int, first_run: int = 0) -> Iterator[tuple[bytes, int]]:
    """Request bodies of up to `size` results from the fleet, each with its count."""
    for number in itertools.count(first_run):
        run, results = sweep(number)
        for start in range(0, len(results), size):
            batch = results[start : start + size]
            yield msgspec.json.encode({"run": run, "results": batch}), len(batch)


def post_all(port: int, requests: Iterable[bytes], connections: int) -> int:
    """Post every body, and return the results accepted. Bare sockets, to leave the CPU to the server."""
    pending = iter(requests)

    async def connection() -> int:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        accepted = 0
        for body in pending:
            for _ in range(600):
                head = "POST /v1/results HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
                writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
                reply = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 300)
                length = re.search(rb"content-length: (\d+)", reply, re.IGNORECASE)
                answer = await reader.readexactly(int(length[1]) if length else 0)
                if not reply.startswith(b"HTTP/1.1 429"):
                    break
                await asyncio.sleep(random.uniform(1, 2))
            if not reply.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(f"{reply[:12]!r} {answer!r}")
            accepted += json.loads(answer)["accepted"]
        writer.close()
        return accepted

    async def all_connections() -> int:
        return sum(await asyncio.gather(*(connection() for _ in range(connections))))

    return asyncio.run(all_connections())


@contextmanager
def memory_samples(pid: int) -> Iterator[list[float]]:
    """The resident size of a process in MB, ten times a second."""
    samples: list[float] = []
    process, done = psutil.Process(pid), threading.Event()

    def watch() -> None:
        while not done.is_set():
            try:
                samples.append(process.memory_info().rss / 1e6)
            except psutil.Error:
                return
            done.wait(0.1)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield samples
    finally:
        done.set()
        watcher.join()


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"
