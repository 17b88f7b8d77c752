"""What each config took to compile, beside its latency."""

from collections import defaultdict
from statistics import median
from typing import NamedTuple

from sqlalchemy import Connection

from tunebase_server.analysis.comparable import fastest_of, left_out_note, on_one_scale, stages_of_timings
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
    # On the scale of the fastest, and no lower.
    latency_ms: float
    # Of the configs read for this problem, with or without a compile time.
    fastest_ms: float


def compile_times(connection: Connection, filters: Filters) -> tuple[list[CompileTime], list[str]]:
    """One for each config and problem of the newest searches, and notes on what was left out.

    A config's compile time is its longest, since the others came from a cache.
    """
    reader = ResultReader(connection, _BUDGET)
    timings: dict[Pair, list[tuple[int, str, float]]] = defaultdict(list)
    of_runs: dict[tuple[Pair, int], list[float]] = defaultdict(list)
    seconds: dict[tuple[Pair, int], float] = {}
    parts = reader.find(filters)
    for part, rows in zip(parts, reader.first_results(parts, _COLUMNS), strict=True):
        pair = part.environment_id, part.problem_id
        of_run: RunTimings[float] = RunTimings()
        for _, config_id, stage, latency_ms, compile_s, baseline in rows:
            if latency_ms and baseline != "callable" and stage != "copied":
                timings[pair].append((config_id, stage, latency_ms))
                of_run.add(config_id, stage, latency_ms)
            if compile_s:
                seconds[pair, config_id] = max(compile_s, seconds.get((pair, config_id), 0))
        for config_id, latency_ms in of_run.latencies().items():
            of_runs[pair, config_id].append(latency_ms)
    found, left_out = [], 0
    for pair, of_pair in timings.items():
        stages = stages_of_timings(of_pair)
        fastest, _ = fastest_of(stages)
        fastest_ms = median(of_runs[pair, fastest])
        latencies = on_one_scale(stages, stages[fastest], fastest_ms)
        left_out += len(stages) - len(latencies)
        found += [
            CompileTime(pair, each, seconds[pair, each], max(latency_ms, fastest_ms), fastest_ms)
            for each, latency_ms in latencies.items()
            if (pair, each) in seconds
        ]
    notes = ["Only the newest searches were read."] * reader.coverage.truncated + left_out_note(left_out)
    return found, notes + reader.pruned_note(parts, "they have no compile time")
