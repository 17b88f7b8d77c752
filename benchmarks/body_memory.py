"""The server's peak memory on small gzip bodies that hold very many values, several at once.

python benchmarks/body_memory.py [--backend sqlite|postgres] [--at-the-limits]
"""

import argparse
import gzip
import json
import re
import sys
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from service_harness import BACKENDS, Server, databases, verdict

from tunebase_server.http.outline import MOST_VALUES, MOST_VALUES_OF_A_PART

MOST_MB = 300
AT_ONCE = 4
OF_RESULT = ("key", "config", "facts", "specialization")
OF_RUN = ("tags", "search_space", "facts")
RUN_ID = str(uuid.UUID(int=0))

# A route, a body, and the status that it must get.
Load = tuple[str, dict[str, Any], int]


def batch(run: dict[str, Any], *results: dict[str, Any]) -> dict[str, Any]:
    plain = {"kernel": "k", "key": {}, "config": {}, "status": "failed"}
    return {
        "run": {"id": RUN_ID, **run},
        "results": [plain | {"seq": seq} | result for seq, result in enumerate(results)],
    }


def anywhere(part: dict[str, Any], status: int) -> Iterator[Load]:
    yield from (("results", batch({}, {member: part}), status) for member in OF_RESULT)
    yield from (("results", batch({member: part}, {}), status) for member in OF_RUN)


def seven_million_numbers() -> Iterator[Load]:
    part = {"a": [1.5] * 7_000_000}
    yield from anywhere(part, 413)
    yield from ((route, {"kernel": "k", "key": part}, 413) for route in ("winners", "standings", "rulings"))


def one_part_too_large() -> Iterator[Load]:
    yield from anywhere({"a": [{"b": 1.5}] * (MOST_VALUES // 3 - 100)}, 422)
    run = {"tuner": "triton", "facts": {"arguments": {"a": [7] * 50_000}}}
    yield "results", batch(run, *({"key": {"n": n}} for n in range(10_000))), 413


def at_the_limits() -> Iterator[Load]:
    values, parts = MOST_VALUES_OF_A_PART - 100, MOST_VALUES // MOST_VALUES_OF_A_PART
    for part in ({"a": [{"b": 1.5}] * (values // 3)}, {str(n): 1.5 for n in range(values // 2)}):
        for member in OF_RESULT:
            yield "results", batch({}, *({member: part | {"n": n}} for n in range(parts))), 200
        yield "results", batch(dict.fromkeys(OF_RUN, part), {}), 200
        yield from ((route, {"kernel": "k", "key": part}, 200) for route in ("winners", "standings"))


def measure(db: str, loads: Iterator[Load]) -> tuple[float, float]:
    """The peak in MB, and the seconds that the slowest group of requests took."""
    slowest = 0.0
    with Server(db) as server, ThreadPoolExecutor(AT_ONCE) as pool:

        def post(route: str, body: bytes) -> int:
            headers = {"Content-Encoding": "gzip"}
            return int(server.http.post(f"/v1/{route}", content=body, headers=headers).status_code)

        for route, document, status in loads:
            text = json.dumps(document, separators=(",", ":")).replace(RUN_ID, str(uuid.uuid4()), 1)
            body, started = gzip.compress(text.encode(), 6), time.perf_counter()
            if (statuses := set(pool.map(post, [route] * AT_ONCE, [body] * AT_ONCE))) != {status}:
                raise RuntimeError(f"{route} answered {statuses}, not {status}, to {text[:200]}")
            slowest = max(slowest, time.perf_counter() - started)
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[0]
    return int(peak) * 1024 / 1e6, slowest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=BACKENDS)
    parser.add_argument(
        "--at-the-limits", action="store_true", help="the largest bodies stored; takes minutes"
    )
    arguments = parser.parse_args()
    all_met = True
    for backend in [arguments.backend] if arguments.backend else BACKENDS:
        with databases(backend) as new_db:
            for loads in (
                [at_the_limits] if arguments.at_the_limits else [seven_million_numbers, one_part_too_large]
            ):
                peak_mb, seconds = measure(new_db(), loads())
                all_met &= peak_mb <= MOST_MB
                print(
                    f"{backend}, {loads.__name__.replace('_', ' ')}, {AT_ONCE} at once: "
                    f"{seconds:.1f} s at most, {peak_mb:.0f} MB "
                    f"(target {MOST_MB} MB: {verdict(peak_mb <= MOST_MB)})",
                    flush=True,
                )
    sys.exit(not all_met)


if __name__ == "__main__":
    main()
