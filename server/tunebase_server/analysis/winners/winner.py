"""Which config wins one problem in one environment."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import filterfalse, islice
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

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
    ties: list[int]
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
    """`standings` must have the fastest few that may win, the baselines, and all that were ruled on.

    `among` narrows the choice to some configs. If every one of those was screened out, their screens decide.
    """
    allowed = {c: s for c, s in standings.items() if not s.barred and (among is None or c in among)}
    # An unknown host counts as one.
    proven = {c: s for c, s in allowed.items() if max(s.hosts, 1) >= min_hosts}
    timed = sorted((s.latency_ms, hashes[c], c) for c, s in proven.items() if s.latency_ms is not None)
    running = [entry for entry in timed if proven[entry[2]].eligible] or (timed if among else [])
    pinned = [c for c, s in allowed.items() if s.ruling == "pin"]
    named = sorted((-s.votes, hashes[c], c) for c, s in proven.items() if s.votes)
    choices = pinned or [entry[2] for entry in running or named]
    if not choices:
        return None
    config, best = choices[0], standings[choices[0]]
    rivals = [(ms, c) for ms, _, c in running if c != config and ms <= running[0][0] * TIE_REACH]
    ties = [
        rival
        for ms, rival in rivals[:MOST_TIES]
        if best.latency_ms is not None and abs(ms - best.latency_ms) <= noise_ms(best, standings[rival])
    ]
    met = {rival for each in outlines if config in each.final for rival in each.final}
    baselines = [s.latency_ms for s in standings.values() if s.baseline and s.latency_ms is not None]
    return WinnerDecision(config, ties, min(baselines, default=None), config in met and led_a_run <= met)
