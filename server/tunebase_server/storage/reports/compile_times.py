"""What each config took to compile, beside its latency."""

from collections import defaultdict
from statistics import median
from typing import NamedTuple

from sqlalchemy import Connection

from tunebase_server.analysis.winners.stages import RunTimings
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.reports.measurements import Pair
from tunebase_server.storage.reports.reader import ReadBudget, ResultReader

_BUDGET = ReadBudget(results=30_000, parts=100)
_COLUMNS = ("config_id", "stage", "latency_ms", "compile_s", "baseline")


class CompileTime(NamedTuple):
    pair: Pair
    config_id: int
    compile_s: float
    latency_ms: float
    # Of the configs read for this problem, with or without a compile time.
    fastest_ms: float


def compile_times(connection: Connection, filters: Filters) -> tuple[list[CompileTime], bool]:
    """One for each config and problem of the newest searches, and whether there was more to read.

    A config's compile time is its longest, since the others came from a cache.
    """
    reader = ResultReader(connection, _BUDGET)
    of_runs: dict[Pair, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    seconds: dict[tuple[Pair, int], float] = {}
    for part in reader.find(filters):
        pair = part.environment_id, part.problem_id
        timings: RunTimings[float] = RunTimings()
        for _, config_id, stage, latency_ms, compile_s, baseline in reader.first_results([part], _COLUMNS):
            if latency_ms and baseline != "callable":
                timings.add(config_id, stage, latency_ms)
            if compile_s:
                seconds[pair, config_id] = max(compile_s, seconds.get((pair, config_id), 0))
        for config_id, latency_ms in timings.latencies().items():
            of_runs[pair][config_id].append(latency_ms)
    found = []
    for pair, configs in of_runs.items():
        latencies = {each: median(ms) for each, ms in configs.items()}
        fastest_ms = min(latencies.values())
        found += [
            CompileTime(pair, each, seconds[pair, each], latency_ms, fastest_ms)
            for each, latency_ms in latencies.items()
            if (pair, each) in seconds
        ]
    return found, reader.coverage.truncated
