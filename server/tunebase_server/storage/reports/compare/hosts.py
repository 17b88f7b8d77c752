"""GPUs against their peers, from a sample whose size does not grow with the database."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

import msgspec
from sqlalchemy import Connection, select, text

from tunebase_server.analysis.compare.common import DEFAULT_THRESHOLD
from tunebase_server.analysis.compare.peers import FEWEST_CONFIGS, FEWEST_GPUS, Gpu, Peer, Timings, judge
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.db.schema import environments, runs
from tunebase_server.storage.reports.compare.slices import Answer, Reading, Slice, by_pair

_PROBLEMS_A_GPU = 16
_RUNS_A_GPU_AND_PROBLEM = 3
_MOST_SLICES = 2000
_MOST_RESULTS = 60_000
_SLICES_A_QUERY = 200

# The slices of one problem in one environment, by GPU.
_Meeting = dict[Gpu, list[Slice]]


class HostComparison(Answer, kw_only=True):
    items: list[Peer]


def compare_hosts(
    connection: Connection, filters: Filters, threshold: float = DEFAULT_THRESHOLD
) -> HostComparison:
    """A `host` filter chooses who is listed, not who its peers are."""
    reading = Reading(connection)
    everyone = replace(filters, named={name: v for name, v in filters.named.items() if name != "host"})
    slices = reading.slices(everyone)
    gpus = _gpus(connection, {each.run_id for each in slices})
    # In a large fleet, reaching every GPU on a few problems matters more than repeats.
    repeats = min(_RUNS_A_GPU_AND_PROBLEM, _MOST_SLICES // (4 * len(set(gpus.values())) or 1)) or 1
    meetings = []
    for group in by_pair(each for each in slices if each.run_id in gpus).values():
        meeting: _Meeting = defaultdict(list)
        for each in group:
            if len(newest := meeting[gpus[each.run_id]]) < repeats:
                newest.append(each)
        if len(meeting) >= FEWEST_GPUS:
            meetings.append(meeting)
    items = judge(set(gpus.values()), _timings(connection, _sample(meetings)), threshold)
    items = [peer for peer in items if peer.host in filters.named.get("host", [peer.host])]
    notes = []
    if any(peer.slowdown is None for peer in items):
        notes.append(
            f"A verdict needs {FEWEST_CONFIGS} configs that {FEWEST_GPUS} GPUs timed in one environment."
        )
    if nameless := len({each.run_id for each in slices} - gpus.keys()):
        notes.append(f"Left out: {nameless:,} run(s) that name neither a host nor a GPU's UUID.")
    return HostComparison(items=items, truncated=reading.truncated, notes=notes)


def _gpus(connection: Connection, run_ids: set[int]) -> dict[int, Gpu]:
    query = select(*runs.c["id", "host", "device"], environments.c.device).join(environments)
    gpus = {}
    for run_id, host, facts, device in bulk.stream(connection, query.where(bulk.among(runs.c.id, run_ids))):
        uuid = msgspec.json.decode(facts).get("uuid") if facts else None
        if host or uuid:
            gpus[run_id] = Gpu(host, uuid, device)
    return gpus


def _sample(meetings: list[_Meeting]) -> list[_Meeting]:
    """Newest first, and in rounds, so that busy GPUs do not crowd the others out."""
    chosen: list[_Meeting] = []
    room = _MOST_SLICES
    seen: Counter[Gpu] = Counter()
    for quota in range(1, _PROBLEMS_A_GPU + 1):
        waiting = []
        for meeting in meetings:
            if room <= 0:
                return chosen
            if all(seen[gpu] >= quota for gpu in meeting):
                waiting.append(meeting)
                continue
            chosen.append(meeting)
            seen.update(meeting.keys())
            room -= sum(map(len, meeting.values()))
        meetings = waiting
    return chosen


def _timings(connection: Connection, meetings: list[_Meeting]) -> Iterator[Timings]:
    """From the first results of each slice, which is where searches of one space overlap most."""
    placed = [
        (number, gpu, each)
        for number, meeting in enumerate(meetings)
        for gpu, slices in meeting.items()
        for each in slices
    ]
    most = max(FEWEST_CONFIGS, _MOST_RESULTS // max(len(placed), 1))
    timings: list[dict[Hashable, dict[Gpu, list[float]]]] = [defaultdict(dict) for _ in meetings]
    for query in _first_results(connection.dialect.name, [each for _, _, each in placed], most):
        for place, rows in groupby(bulk.stream(connection, text(query)), itemgetter(0)):
            number, gpu, _ = placed[place]
            of_meeting = timings[number]
            for _, config_id, stage, latency_ms in rows:
                of_meeting[config_id, stage].setdefault(gpu, []).append(latency_ms)
    return iter(timings)


def _first_results(dialect: str, slices: list[Slice], most: int) -> list[str]:
    """Queries for timings, each with its slice's place. As text, which costs far less to build."""
    first = (
        "(SELECT config_id, stage, latency_ms FROM results {index} WHERE problem_id = {problem} "
        f"AND run_id = {{run}} ORDER BY seq LIMIT {most:d}) AS r WHERE latency_ms > 0 AND stage <> 'copied'"
    )
    if dialect == "sqlite":
        # For the sake of the order, SQLite would rather go through the whole run.
        parts = [
            f"SELECT {place:d}, r.* FROM "
            + first.format(index="INDEXED BY ix_results_problem", problem=each.problem_id, run=each.run_id)
            for place, each in enumerate(slices)
        ]
        return [" UNION ALL ".join(chunk) for chunk in bulk.chunks(parts, _SLICES_A_QUERY)]
    # Postgres would plan each part of a union, which takes longer than running it.
    listed = ",".join(f"({place:d},{each.problem_id:d},{each.run_id:d})" for place, each in enumerate(slices))
    of_each = first.format(index="", problem="s.problem", run="s.run")
    query = f"SELECT s.place, r.* FROM (VALUES {listed}) AS s (place, problem, run), LATERAL {of_each}"
    return [query] if slices else []
