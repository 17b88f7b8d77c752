"""Compares GPUs with their peers, from a sample whose size does not grow with the database."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

import msgspec
from sqlalchemy import Connection, select

from tunebase_server.analysis.compare.common import DEFAULT_THRESHOLD, Comparison
from tunebase_server.analysis.compare.peers import (
    FEWEST_CONFIGS,
    FEWEST_GPUS,
    GpuIdentity,
    LatenciesByGpu,
    PeerSlowdown,
    compare_with_peers,
)
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.db.schema import environments, runs
from tunebase_server.storage.reports.reader import ReadBudget, ResultReader, RunPart, by_pair

_PROBLEMS_A_GPU = 16
_RUNS_A_GPU_AND_PROBLEM = 3
_MOST_PARTS = 2000
_BUDGET = ReadBudget(results=60_000)

# The parts of one problem in one environment, by GPU.
_PartsByGpu = dict[GpuIdentity, list[RunPart]]


class HostComparison(Comparison, kw_only=True):
    items: list[PeerSlowdown]


def compare_hosts(
    connection: Connection, filters: Filters, threshold: float = DEFAULT_THRESHOLD
) -> HostComparison:
    """A `host` filter chooses the GPUs that are listed. They are still compared with all others."""
    reader = ResultReader(connection, _BUDGET)
    parts = reader.find(filters.without("host"))
    # Only runs that were never listed count as cut. Each GPU says how many configs its sample had.
    truncated = reader.coverage.truncated
    gpus = _gpus(connection, {each.run_id for each in parts})
    # In a large fleet, reaching every GPU on a few problems matters more than repeats.
    repeats = min(_RUNS_A_GPU_AND_PROBLEM, _MOST_PARTS // (4 * len(set(gpus.values())) or 1)) or 1
    problems = []
    for group in by_pair(each for each in parts if each.run_id in gpus).values():
        by_gpu: _PartsByGpu = defaultdict(list)
        for each in group:
            if len(newest := by_gpu[gpus[each.run_id]]) < repeats:
                newest.append(each)
        if len(by_gpu) >= FEWEST_GPUS:
            problems.append(by_gpu)
    items = compare_with_peers(set(gpus.values()), _timings(reader, _sample(problems)), threshold)
    items = [peer for peer in items if peer.host in filters.named.get("host", [peer.host])]
    notes = []
    if any(peer.slowdown is None for peer in items):
        notes.append(
            f"A verdict needs {FEWEST_CONFIGS} configs that {FEWEST_GPUS} GPUs timed in one environment."
        )
    if nameless := len({each.run_id for each in parts} - gpus.keys()):
        notes.append(f"Left out: {nameless:,} run(s) that name neither a host nor a GPU's UUID.")
    return HostComparison(items=items, truncated=truncated, notes=notes)


def _gpus(connection: Connection, run_ids: set[int]) -> dict[int, GpuIdentity]:
    query = select(*runs.c["id", "host", "device"], environments.c.device).join(environments)
    gpus = {}
    for run_id, host, facts, device in bulk.stream(connection, query.where(bulk.among(runs.c.id, run_ids))):
        uuid = msgspec.json.decode(facts).get("uuid") if facts else None
        if host or uuid:
            gpus[run_id] = GpuIdentity(host, uuid, device)
    return gpus


def _sample(problems: list[_PartsByGpu]) -> list[_PartsByGpu]:
    """The problems to read, newest first. They are chosen in rounds, so that every GPU gets some."""
    chosen: list[_PartsByGpu] = []
    room = _MOST_PARTS
    seen: Counter[GpuIdentity] = Counter()
    for quota in range(1, _PROBLEMS_A_GPU + 1):
        waiting = []
        for by_gpu in problems:
            if room <= 0:
                return chosen
            if all(seen[gpu] >= quota for gpu in by_gpu):
                waiting.append(by_gpu)
                continue
            chosen.append(by_gpu)
            seen.update(by_gpu.keys())
            room -= sum(map(len, by_gpu.values()))
        problems = waiting
    return chosen


def _timings(reader: ResultReader, problems: list[_PartsByGpu]) -> Sequence[LatenciesByGpu]:
    """Timings from the first results of each run, which is where searches of one space overlap most."""
    placed = [
        (number, gpu, each)
        for number, by_gpu in enumerate(problems)
        for gpu, parts in by_gpu.items()
        for each in parts
    ]
    timings: list[dict[Hashable, dict[GpuIdentity, list[float]]]] = [defaultdict(dict) for _ in problems]
    columns = ("config_id", "stage", "latency_ms")
    rows = reader.first_results([part for _, _, part in placed], columns, at_least=FEWEST_CONFIGS)
    for place, config_id, stage, latency_ms in rows:
        if latency_ms and stage != "copied":
            number, gpu, _ = placed[place]
            timings[number][config_id, stage].setdefault(gpu, []).append(latency_ms)
    return timings
