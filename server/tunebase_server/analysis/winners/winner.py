"""Which config wins one problem in one environment."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from heapq import nsmallest
from itertools import filterfalse, islice
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from tunebase._model.stages import StageLatencies, in_one_stage, on_scale_of
from tunebase_server.analysis.winners.standing import ConfigSummary, noise_ms

# Ties are looked for among this many of the next fastest configs, if they are within reach of the fastest.
MOST_TIES = 16
TIE_REACH = 1.25
# A winner is confirmed against the fastest config of this many of the problem's newest runs.
RUNS_TO_CONFIRM = 512


class RunOutline(Struct, array_like=True, gc=False, omit_defaults=True):
    """One run's part in a problem. It is stored, so a change to its members needs a migration."""

    run_id: int
    age: tuple[int, int]
    # Its few fastest finalists, or screens if it held no final.
    fastest: list[int]
    algorithm: str | None = None
    has_selected: bool = False  # The search came to its end.
    # The configs that met in its final. A shard's final confirms nothing, and is left out.
    final: list[int] = []
    baselines: list[int] = []


class WinnerDecision(NamedTuple):
    config_id: int
    # The ties' latencies and the baseline's are on the scale of the winner's.
    ties: dict[int, float]
    baseline_ms: float | None
    confirmed: bool


def recent(outlines: Iterable[RunOutline]) -> list[RunOutline]:
    return sorted(outlines, key=attrgetter("age"))[-RUNS_TO_CONFIRM:]


def outlines_worth_keeping(outlines: Iterable[RunOutline]) -> list[RunOutline]:
    """The recent runs, and the newest of each kind, so that no algorithm or baseline is forgotten."""
    ordered = sorted(outlines, key=attrgetter("age"))
    of_each_kind = {(each.algorithm, each.has_selected, *each.baselines): each for each in ordered}
    return list({each.run_id: each for each in (*recent(ordered), *of_each_kind.values())}.values())


def leaders(outlines: Iterable[RunOutline], barred: Collection[int]) -> set[int]:
    """The fastest config of each run, among those that are not barred."""
    return {c for each in outlines for c in islice(filterfalse(barred.__contains__, each.fastest), 1)}


def winner_of(
    standings: Mapping[int, ConfigSummary],
    hashes: Mapping[int, str],
    outlines: Sequence[RunOutline],
    led_a_run: set[int],
    among: Collection[int] | None = None,
    min_hosts: int = 1,
) -> WinnerDecision | None:
    """`standings` must have the fastest few of each stage, the baselines, and all that were ruled on.

    `among` narrows the choice to some configs. If every one of those was screened out, their screens decide.
    """
    allowed = {c: s for c, s in standings.items() if not s.barred and (among is None or c in among)}
    # An unknown host counts as one.
    proven = {c: s for c, s in allowed.items() if max(s.hosts, 1) >= min_hosts}
    timed = {c: s for c, s in proven.items() if s.latency_ms is not None}
    running = {c: s for c, s in timed.items() if s.eligible} or (timed if among else {})
    rankings = _rankings(running, hashes)
    pinned = [c for c, s in allowed.items() if s.ruling == "pin"]
    named = sorted((-s.votes, hashes[c], c) for c, s in proven.items() if s.votes)
    if pinned:
        config = pinned[0]
    elif rankings:
        config = _faster(rankings[0][0], rankings[-1][0], standings, hashes)
    elif named:
        config = named[0][2]
    else:
        return None
    best = standings[config]
    rivals = {c: _on_scale_of(standings[c], best) for ranking in rankings for c in ranking if c != config}
    ties = sorted(
        (ms, hashes[c], c)
        for c, ms in rivals.items()
        if ms is not None
        and best.latency_ms is not None
        and abs(ms - best.latency_ms) <= noise_ms(best, standings[c])
    )
    met = {rival for each in outlines if config in each.final for rival in each.final}
    baselines = [_on_scale_of(s, best) for s in standings.values() if s.baseline]
    return WinnerDecision(
        config,
        {c: ms for ms, _, c in ties[:MOST_TIES]},
        min((ms for ms in baselines if ms is not None), default=None),
        config in met and led_a_run <= met,
    )


def _rankings(running: Mapping[int, ConfigSummary], hashes: Mapping[int, str]) -> list[list[int]]:
    """For each stage that configs are ranked in, the fastest and those that may tie with it."""
    by_stage = defaultdict(list)
    for config, standing in running.items():
        by_stage[standing.ranks_by_finals].append((standing.ranked_ms or 0, hashes[config], config))
    fastest = [nsmallest(MOST_TIES + 1, each) for each in by_stage.values()]
    return [[config for ms, _, config in each if ms <= each[0][0] * TIE_REACH] for each in fastest]


def _faster(one: int, other: int, standings: Mapping[int, ConfigSummary], hashes: Mapping[int, str]) -> int:
    """If they share no stage, their latencies are all there is to go by."""
    first, second = standings[one], standings[other]
    pair = in_one_stage(*stages_to_compare(first, second))
    one_ms, other_ms = pair[1:] if pair else (first.latency_ms, second.latency_ms)
    return min((one_ms, hashes[one], one), (other_ms, hashes[other], other))[2]


def _on_scale_of(one: ConfigSummary, best: ConfigSummary) -> float | None:
    if not best.latency_ms:
        return one.latency_ms
    return on_scale_of(*stages_to_compare(one, best), best.latency_ms)


def stages_to_compare(one: ConfigSummary, other: ConfigSummary) -> tuple[StageLatencies, StageLatencies]:
    """Screens come first unless both rank by finals, so that one lucky final cannot outweigh many runs."""
    if (one.ranks_by_finals and other.ranks_by_finals) or None in (one.screen_ms, other.screen_ms):
        return StageLatencies(one.screen_ms, one.final_ms), StageLatencies(other.screen_ms, other.final_ms)
    return StageLatencies(one.screen_ms, None), StageLatencies(other.screen_ms, None)
