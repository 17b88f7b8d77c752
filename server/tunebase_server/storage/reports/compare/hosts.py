"""Compares GPUs' newest timings with their peers', from a sample that does not grow with the database."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from datetime import datetime
from itertools import chain, repeat
from typing import Annotated, NamedTuple

import msgspec
from sqlalchemy import Connection, func, select

from tunebase._display.values import counted
from tunebase_server.analysis.compare.common import DEFAULT_THRESHOLD, Comparison
from tunebase_server.analysis.compare.peers import (
    FEWEST_CONFIGS,
    FEWEST_GPUS,
    MOST_CONFIGS,
    GpuIdentity,
    PeerSlowdown,
    PeerTiming,
    TimingsByGpu,
    compare_with_peers,
)
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.excluded import Counted
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.db.schema import environments, results, run_problems, runs
from tunebase_server.storage.db.times import from_us, now_us
from tunebase_server.storage.reports.measurements import Pair
from tunebase_server.storage.reports.result_ends import result_ends

_MOST_LISTED = 20_000
_MOST_PARTS = 1000
_MOST_PEERS = 16
_RESULTS_AT_EACH_END = 10_000
_COLUMNS = ("config_id", "stage", "latency_ms", "measured_us", "received_us")


class RecentWindow(NamedTuple):
    words: str  # They complete "in the last".
    seconds: int


DEFAULT_WINDOW = RecentWindow("7 days", 7 * 86_400)


class HostComparison(Comparison, kw_only=True):
    items: list[PeerSlowdown]
    window: Annotated[str, msgspec.Meta(description="How far back a timing counts as recent, in words.")]
    since: Annotated[datetime | None, msgspec.Meta(description="The start of that window.")]


class _GpuRun(NamedTuple):
    gpu: GpuIdentity
    environment_id: int
    latest_us: int | None  # When it last timed anything, if it says.
    is_imported: bool


class _Part(NamedTuple):
    """One run's results on one problem. A greater one is newer, as with `PeerTiming`."""

    has_known_age: bool
    at_us: int
    run_id: int
    problem_id: int
    results: int


# Each GPU's newest part of each problem in each environment, newest first.
_NewestParts = dict[Pair, dict[GpuIdentity, _Part]]


def compare_hosts(
    connection: Connection,
    filters: Filters,
    threshold: float = DEFAULT_THRESHOLD,
    window: RecentWindow = DEFAULT_WINDOW,
) -> HostComparison:
    """A `host` filter chooses the GPUs that are listed. They are still compared with all others."""
    since_us = now_us() - window.seconds * 10**6
    listed = _listed(connection, filters.without("host"))
    run_ids = {row[0] for row in listed[:_MOST_LISTED]}
    named = _named_runs(connection, run_ids)
    parts = []
    for run_id, problem_id, count, received_us in listed[:_MOST_LISTED]:
        if run := named.get(run_id):
            at_us = received_us if run.latest_us is None else min(received_us, run.latest_us)
            parts.append((run.latest_us is not None or not run.is_imported, at_us, run_id, problem_id, count))
    is_recent: dict[GpuIdentity, bool] = {}
    newest: _NewestParts = defaultdict(dict)
    for part in map(tuple.__new__, repeat(_Part), sorted(parts, reverse=True)):
        run = named[part.run_id]
        is_recent[run.gpu] = is_recent.get(run.gpu) or part.at_us >= since_us
        newest[run.environment_id, part.problem_id].setdefault(run.gpu, part)
    timings = _timings(connection, _sample(newest, since_us), named)
    items = compare_with_peers(is_recent, timings, threshold, since_us)
    items = [peer for peer in items if peer.host in filters.named.get("host", [peer.host])]
    return HostComparison(
        items=items,
        window=window.words,
        since=from_us(since_us),
        # Only runs that were never listed count as cut. Each GPU says how many configs its sample had.
        truncated=len(listed) > _MOST_LISTED,
        notes=_notes(items, window, nameless=len(run_ids) - len(named)),
    )


def _notes(items: Sequence[PeerSlowdown], window: RecentWindow, nameless: int) -> list[str]:
    verdicts = Counter(peer.verdict for peer in items)
    notes = [f"Each GPU is judged by its newest timings in the last {window.words}."] if items else []
    if idle := verdicts["no recent timings"]:
        notes.append(f"Not judged: {idle:,} of {len(items):,} GPUs timed nothing in that window.")
    if verdicts["too little evidence"]:
        notes.append(
            f"A verdict needs {FEWEST_CONFIGS} configs that {FEWEST_GPUS} GPUs timed in one environment."
        )
    if undated := sum(peer.by_arrival for peer in items):
        notes.append(
            f"For {undated:,} of {len(items):,} GPUs, the results do not say when they were measured, so "
            "the time of their arrival is used."
        )
    if nameless:
        notes.append(f"Left out: {counted(nameless, 'run')} with neither a host name nor a GPU UUID.")
    return notes


def _listed(connection: Connection, filters: Filters) -> list[tuple[int, int, int, int]]:
    query = select(*run_problems.c["run_id", "problem_id", "outcomes", "last_received_us"]).where(
        *filters.of_run_problems(), run_problems.c.ok > 0, *Counted.of(connection).run_problems()
    )
    return list(bulk.stream(connection, query.order_by(run_problems.c.run_id.desc()).limit(_MOST_LISTED + 1)))


def _named_runs(connection: Connection, run_ids: set[int]) -> dict[int, _GpuRun]:
    """Those that name a host or a GPU."""
    last = select(results.c.measured_us).where(results.c.run_id == runs.c.id).order_by(results.c.seq.desc())
    latest_us = func.coalesce(runs.c.finished_us, last.limit(1).scalar_subquery())
    where = runs.c.host, runs.c.device, environments.c.device
    query = select(*runs.c["id", "environment_id", "origin", "started_us"], latest_us, *where)
    query = query.join_from(runs, environments).where(bulk.among(runs.c.id, run_ids))
    gpus: dict[tuple[str, ...], GpuIdentity] = {}
    named = {}
    for row in bulk.stream(connection, query):
        run_id, environment_id, origin, started_us, at_us = row[:5]
        if (gpu := gpus.get(row[5:])) is None:
            host, facts, device = row[5:]
            uuid = msgspec.json.decode(facts).get("uuid") if facts else None
            gpu = gpus[row[5:]] = GpuIdentity(host, uuid, device)
        if gpu.host or gpu.uuid:
            # A live run may have started long before its newest timing.
            at_us = started_us if at_us is None and origin else at_us
            named[run_id] = _GpuRun(gpu, environment_id, at_us, origin is not None)
    return named


def _sample(newest: _NewestParts, since_us: int) -> list[list[_Part]]:
    """For some problems, the parts to read: each GPU's newest ones that have peers, and some peers'."""
    of_gpu: dict[GpuIdentity, list[tuple[_Part, Pair]]] = defaultdict(list)
    for pair, by_gpu in newest.items():
        if len(by_gpu) >= FEWEST_GPUS:
            for gpu, part in by_gpu.items():
                if part.at_us >= since_us:
                    of_gpu[gpu].append((part, pair))
    # In a large fleet, reaching every GPU on one problem matters more than a second problem does.
    most_problems = min(FEWEST_CONFIGS, _MOST_PARTS // (2 * len(of_gpu) or 1)) or 1
    chosen: dict[Pair, set[_Part]] = defaultdict(set)
    for parts in of_gpu.values():
        count = 0
        for number, (part, pair) in enumerate(sorted(parts, reverse=True)[:most_problems]):
            # A second problem is read in any case, since peers may share no config of the first.
            if count >= MOST_CONFIGS and number >= 2:
                break
            chosen[pair].add(part)
            count += part.results
    peers = max(FEWEST_GPUS + 1, min(_MOST_PEERS, _MOST_PARTS // (2 * len(chosen) or 1)))
    return [list(parts.union(_spread_over_hosts(newest[pair])[:peers])) for pair, parts in chosen.items()]


def _spread_over_hosts(by_gpu: dict[GpuIdentity, _Part]) -> list[_Part]:
    """One GPU of each host comes first, so that a slow host's GPUs are not each other's only peers."""
    rounds: dict[int, list[_Part]] = defaultdict(list)
    seen: dict[str | None, int] = {}
    for gpu, part in by_gpu.items():
        seen[gpu.host] = place = seen.get(gpu.host, 0) + 1
        rounds[place].append(part)
    return list(chain.from_iterable(rounds.values()))


def _timings(
    connection: Connection, problems: list[list[_Part]], named: dict[int, _GpuRun]
) -> Iterable[TimingsByGpu]:
    """A run's last results are its newest, and its first are where searches of one space overlap most."""
    placed = [(number, part) for number, parts in enumerate(problems) for part in parts]
    most = max(FEWEST_CONFIGS, min(MOST_CONFIGS, _RESULTS_AT_EACH_END // (len(placed) or 1)))
    keys = [(part.run_id, part.problem_id) for _, part in placed]
    ends = result_ends(connection, keys, _COLUMNS, most, with_last=True)
    timings: list[dict[Hashable, dict[GpuIdentity, PeerTiming]]] = [defaultdict(dict) for _ in problems]
    for (number, part), rows in zip(placed, ends, strict=True):
        has_known_age, part_us, run_id, _, _ = part
        run, of_problem = named[run_id], timings[number]
        for seq, config_id, stage, latency_ms, measured_us, received_us in rows:
            if not latency_ms or stage == "copied":
                continue
            # A host's clock may be ahead, but nothing is measured after it arrives.
            at_us = min(received_us, part_us if measured_us is None else measured_us)
            is_by_arrival = measured_us is None and run.latest_us is None
            timing = tuple.__new__(PeerTiming, (has_known_age, at_us, run_id, seq, is_by_arrival, latency_ms))
            by_gpu = of_problem[config_id, stage]
            if timing > by_gpu.setdefault(run.gpu, timing):
                by_gpu[run.gpu] = timing
    return timings
