"""Sums up all results of one config on one problem in one environment, and decides if it is barred."""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter
from statistics import median, quantiles
from typing import Literal, NamedTuple

from tunebase_server.analysis.winners.stages import RunTimings

FAULTS = ("crashed", "timeout")
BARS = ("wrong_result", *FAULTS)

_LARGEST_COUNT = 2**63 - 1
# Half the 95% interval of a median of n values is about this many interquartile ranges, over the root of n.
_RANGES_AT_95 = 1.82
# Two configs tie if they differ by less than this share. The second applies where a spread is unknown.
_LEAST_GAP = 0.002
_LEAST_GAP_UNMEASURED = 0.01


class StoredResult(NamedTuple):
    run_id: int
    host: str | None
    status: str
    stage: str
    latency_ms: float
    spread_ms: float | None
    samples: int | None
    checked: bool | None
    at_us: int
    received_us: int


class StoredRuling(NamedTuple):
    """A ban, pin or clearing. The last two lift the bars of results that were received before them."""

    kind: Literal["ban", "pin", "clear"]
    at_us: int


class ConfigSummary(NamedTuple):
    status: str
    latency_ms: float | None
    # The same median of each stage alone, which is what reports compare. A final does not hide a screen here.
    screen_ms: float | None
    final_ms: float | None
    spread_ms: float | None
    # How far the latency may be off, at 95%.
    margin_ms: float | None
    samples: int | None
    runs: int
    hosts: int
    checked: bool | None
    barred: bool
    finalist: bool
    ruling: str | None


def standing_of(details: Sequence[StoredResult], ruling: StoredRuling | None) -> ConfigSummary:
    """`details` are all the config's results, in the order of their run and seq."""
    if len(details) == 1 and ruling is None and _is_timing(details[0]):
        return _of_one_timing(details[0])
    in_force = _without_lifted_bars(details, ruling)
    statuses = {d.status for d in in_force}
    bars = _barring_statuses(in_force, statuses)
    runs = [
        run if len(run) == 1 else RunTimings((0, t.stage, t) for t in run).counted()[0]
        for run in _by_run(filter(_is_timing, details))
    ]
    timings = [timing for run in runs for timing in run]
    latencies = [run[0].latency_ms if len(run) == 1 else median(t.latency_ms for t in run) for run in runs]
    samples = [timing.samples for timing in timings if timing.samples is not None]
    checks = [timing.checked for timing in timings if timing.checked is not None]
    noises = _noises(runs, latencies)
    return ConfigSummary(
        status="ok" if "ok" in statuses and not bars else _status(in_force, bars or statuses),
        latency_ms=median(latencies) if latencies else None,
        screen_ms=_stage_ms(details, "screen"),
        final_ms=_stage_ms(details, "final"),
        spread_ms=max((spread for spread, _ in noises), default=None),
        margin_ms=max((_RANGES_AT_95 * spread / math.sqrt(count) for spread, count in noises), default=None),
        samples=min(sum(samples), _LARGEST_COUNT) if samples and len(samples) == len(timings) else None,
        runs=len(runs),
        hosts=len({timing.host for timing in timings} - {None}),
        checked=any(checks) if checks else None,
        barred=bool(bars) or (ruling is not None and ruling.kind == "ban"),
        finalist=any(timing.stage == "final" for timing in timings),
        ruling=ruling.kind if ruling else None,
    )


def noise_ms(one: ConfigSummary, other: ConfigSummary) -> float:
    """The largest gap between two latencies that noise could explain."""
    least_gap = _LEAST_GAP_UNMEASURED if None in (one.margin_ms, other.margin_ms) else _LEAST_GAP
    faster_ms = min(one.latency_ms or 0, other.latency_ms or 0)
    return max(math.hypot(one.margin_ms or 0, other.margin_ms or 0), least_gap * faster_ms)


def _of_one_timing(timing: StoredResult) -> ConfigSummary:
    """A shortcut for the commonest case, which needs no statistics."""
    spread_ms = None if timing.samples == 1 else timing.spread_ms
    return ConfigSummary(
        status="ok",
        latency_ms=timing.latency_ms,
        screen_ms=timing.latency_ms if timing.stage == "screen" else None,
        final_ms=timing.latency_ms if timing.stage == "final" else None,
        spread_ms=spread_ms,
        margin_ms=None if spread_ms is None else _RANGES_AT_95 * spread_ms / math.sqrt(timing.samples or 1),
        samples=timing.samples,
        runs=1,
        hosts=int(timing.host is not None),
        checked=None if timing.checked is None else bool(timing.checked),  # SQLite gives 0 or 1.
        barred=False,
        finalist=timing.stage == "final",
        ruling=None,
    )


def _stage_ms(details: Sequence[StoredResult], stage: str) -> float | None:
    runs = _by_run(d for d in details if d.status == "ok" and d.stage == stage)
    return median(median(timing.latency_ms for timing in run) for run in runs) if runs else None


def _without_lifted_bars(details: Sequence[StoredResult], ruling: StoredRuling | None) -> list[StoredResult]:
    lifted_us = ruling.at_us if ruling and ruling.kind != "ban" else -1
    return [d for d in details if d.status not in BARS or d.received_us > lifted_us]


def _barring_statuses(details: Sequence[StoredResult], statuses: set[str]) -> set[str]:
    """A wrong result bars a config until a ruling lifts that; a crash or timeout, until a later timing."""
    if "wrong_result" in statuses:
        return {"wrong_result"}
    return set(FAULTS) if not statuses.isdisjoint(FAULTS) and _fault_stands(details) else set()


def _by_run(details: Iterable[StoredResult]) -> list[list[StoredResult]]:
    return [list(of_run) for _, of_run in groupby(details, attrgetter("run_id"))]


def _is_timing(detail: StoredResult) -> bool:
    return detail.status == "ok" and detail.stage != "copied"


def _fault_stands(details: Sequence[StoredResult]) -> bool:
    """Whether no timing came after the last crash or timeout: by seq within a run, by time between runs."""
    last_results = [run[-1] for run in _by_run(d for d in details if _is_timing(d) or d.status in FAULTS)]
    return max(((d.at_us, d.status in FAULTS) for d in last_results), default=(0, False))[1]


def _status(details: Sequence[StoredResult], statuses: set[str]) -> str:
    """Of these statuses, the one that was seen last. `unfinished` and `skipped` count only alone."""
    informative = statuses - {"unfinished", "skipped"} or statuses
    # With its bars lifted and nothing else known, a config is as good as untried.
    return max(((d.at_us, d.status) for d in details if d.status in informative), default=(0, "unfinished"))[
        1
    ]


def _noises(runs: Sequence[Sequence[StoredResult]], latencies: Sequence[float]) -> list[tuple[float, int]]:
    """Interquartile ranges, each with its count of values: of samples, of a run's repeats, and of runs."""
    sampled = [
        (t.spread_ms, t.samples or 1)
        for run in runs
        for t in run
        if t.spread_ms is not None and t.samples != 1
    ]
    repeated = [(_range([t.latency_ms for t in run]), len(run)) for run in runs if len(run) > 1]
    between = [(_range(latencies), len(latencies))] if len(latencies) > 1 else []
    return [
        (median(spread for spread, _ in level), sum(count for _, count in level))
        for level in (sampled, repeated, between)
        if level
    ]


def _range(values: Sequence[float]) -> float:
    low, _, high = quantiles(values, n=4, method="inclusive")
    return high - low
