"""What each config took to compile, beside its latency."""

from collections import defaultdict
from statistics import median
from typing import NamedTuple

from sqlalchemy import Connection, select

from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.db.schema import results
from tunebase_server.storage.reports.compare.slices import Pair, Reading

_MOST_SEARCHES = 100
_MOST_RESULTS = 30_000


class Compiled(NamedTuple):
    pair: Pair
    config_id: int
    compile_s: float
    latency_ms: float
    # Of the configs read for this problem, with or without a compile time.
    fastest_ms: float


def compile_times(connection: Connection, filters: Filters) -> tuple[list[Compiled], bool]:
    """One for each config and problem of the newest searches, and whether there was more to read.

    A config's compile time is its longest, since the others came from a cache.
    """
    reading = Reading(connection)
    left = _MOST_RESULTS
    timings: dict[Pair, dict[int, dict[str, list[float]]]] = defaultdict(dict)
    seconds: dict[tuple[Pair, int], float] = {}
    for each in reading.slices(filters, most=_MOST_SEARCHES):
        pair = each.environment_id, each.problem_id
        query = select(*results.c["config_id", "stage", "latency_ms", "compile_s", "baseline"])
        query = query.filter_by(run_id=each.run_id, problem_id=each.problem_id)
        rows = connection.execute(query.limit(left)).all()
        for config_id, stage, latency_ms, compile_s, baseline in rows:
            if latency_ms and stage != "copied" and baseline != "callable":
                timings[pair].setdefault(config_id, {}).setdefault(stage, []).append(latency_ms)
            if compile_s:
                seconds[pair, config_id] = max(compile_s, seconds.get((pair, config_id), 0))
        if not (left := left - len(rows)):
            break
    found = []
    for pair, configs in timings.items():
        latencies = {each: median(by.get("final") or by["screen"]) for each, by in configs.items()}
        fastest_ms = min(latencies.values())
        found += [
            Compiled(pair, each, seconds[pair, each], latency_ms, fastest_ms)
            for each, latency_ms in latencies.items()
            if (pair, each) in seconds
        ]
    return found, reading.truncated or not left
