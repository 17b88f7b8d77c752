"""What one run found of one config, and which of those tallies a config's standing is made from.

Tallies are stored as JSON arrays, so a change to their members needs a migration.
"""

from collections.abc import Callable, Sequence
from operator import attrgetter
from statistics import median
from typing import Any, NamedTuple

from msgspec import Struct

FAULTS = ("crashed", "timeout")
BARS = ("wrong_result", *FAULTS)
# A config's figures come from this many of its newest runs.
WINDOW = 64

# Of a config's statuses, the highest here is shown. Those not listed are 2, and among equals the last counts.
_WEIGHTS = {"ok": 3, "skipped": 1, "unfinished": 0}


class StoredResult(NamedTuple):
    status: str
    stage: str
    latency_ms: float
    spread_ms: float | None
    samples: int | None
    checked: bool | None
    baseline: str | None
    measured_us: int | None
    received_us: int

    @property
    def at_us(self) -> int:
        return self.received_us if self.measured_us is None else self.measured_us


class TalliedRun(NamedTuple):
    id: int
    host: str | None
    started_us: int
    # Orders the runs of one time, or of none. It comes from the run's UUID, so arrival order plays no part.
    lot: int


class Bar(Struct, array_like=True, gc=False):
    status: str
    at_us: int
    received_us: int


class RunTally(Struct, array_like=True, gc=False, omit_defaults=True):
    run_id: int
    # The latest time that the run itself gives, and its lot.
    age: tuple[int, int]
    # The weight, time and name of the status to show, bars aside.
    outcome: tuple[int, int, str] | None = None
    host: str | None = None
    # Of the finals, or of the screens if there are none. So are the figures below.
    latency_ms: float | None = None
    screen_ms: float | None = None
    timed_us: int = 0
    is_eligible: bool = False  # The run took it into its final, or held none.
    samples: int | None = None
    checked: bool | None = None
    # Interquartile ranges, each with its count of values.
    sampled: tuple[float, int] | None = None
    is_final: bool = False
    repeated: tuple[float, int] | None = None
    is_selected: bool = False
    baseline: str | None = None
    wrong: Bar | None = None
    # A crash or timeout that no timing of this run came after.
    fault: Bar | None = None


def tally_of(run: TalliedRun, results: Sequence[StoredResult], run_has_finals: bool) -> RunTally:
    """`results` are all that the run has of one config, in the order of their seq."""
    if len(results) == 1 and (only := results[0]).status == "ok" and only.stage == "screen":
        return _of_one_screen(run, only, run_has_finals)
    tally = RunTally(run.id, (run.started_us, run.lot))
    screens: list[StoredResult] = []
    finals: list[StoredResult] = []
    for result in results:
        status, at_us = result.status, result.at_us
        if result.measured_us is not None and at_us > tally.age[0]:
            tally.age = at_us, run.lot
        if result.baseline:
            tally.baseline = min(result.baseline, tally.baseline or "config")
        if status == "wrong_result":
            tally.wrong = _later(tally.wrong, Bar(status, at_us, result.received_us))
        elif status in FAULTS:
            tally.fault = _later(tally.fault, Bar(status, max(at_us, tally.timed_us), result.received_us))
        else:
            outcome = _WEIGHTS.get(status, 2), at_us, status
            tally.outcome = max(outcome, tally.outcome or outcome)
            tally.is_selected |= status == "selected"
            if status == "ok" and result.stage != "copied":
                (finals if result.stage == "final" else screens).append(result)
                tally.fault, tally.timed_us = None, max(at_us, tally.timed_us)
    if finals or screens:
        _add_figures(tally, finals or screens)
        tally.host, tally.is_final = run.host, bool(finals)
        tally.is_eligible = bool(finals) or not run_has_finals
        tally.screen_ms = tally.latency_ms
        if finals:
            tally.screen_ms = median(each.latency_ms for each in screens) if screens else None
    return tally


def newest(tallies: Sequence[RunTally]) -> Sequence[RunTally]:
    return tallies if len(tallies) <= WINDOW else sorted(tallies, key=attrgetter("age"))[-WINDOW:]


def worth_keeping(tallies: Sequence[RunTally]) -> list[RunTally]:
    """The window, and the older tallies that hold a bar or lift one. They give the standing that all do."""
    if len(tallies) <= WINDOW:
        return list(tallies)
    timed = [each for each in tallies if each.latency_ms is not None]
    faulty = [each for each in tallies if each.fault]
    extremes: list[tuple[Sequence[RunTally], Callable[[Any], Any]]] = [
        (timed, attrgetter("timed_us")),
        (faulty, attrgetter("fault.at_us")),
        ([each for each in tallies if each.wrong], attrgetter("wrong.received_us")),
        ([each for each in tallies if each.outcome], attrgetter("outcome")),
        ([each for each in tallies if each.baseline], lambda each: each.baseline == "callable"),
    ]
    kept = [*newest(tallies), *newest(timed), *(max(some, key=key) for some, key in extremes if some)]
    kept += sorted(faulty, key=attrgetter("fault.received_us"))[-WINDOW:]  # A clearing goes by this time.
    return list({each.run_id: each for each in kept}.values())


def interquartile_range(values: Sequence[float]) -> float:
    """By the inclusive method of `statistics.quantiles`, which takes three times as long."""
    ordered = sorted(values)
    low, low_rest = divmod(len(ordered) - 1, 4)
    high, high_rest = divmod(3 * (len(ordered) - 1), 4)
    upper = (ordered[high] * (4 - high_rest) + ordered[high + 1] * high_rest) / 4
    return upper - (ordered[low] * (4 - low_rest) + ordered[low + 1] * low_rest) / 4


def _of_one_screen(run: TalliedRun, only: StoredResult, run_has_finals: bool) -> RunTally:
    """A shortcut for the commonest case."""
    _, _, latency_ms, spread_ms, samples, checked, baseline, measured_us, at_us = only
    age_us = run.started_us
    if measured_us is not None:
        at_us, age_us = measured_us, max(measured_us, age_us)
    return RunTally(
        run.id,
        (age_us, run.lot),
        (_WEIGHTS["ok"], at_us, "ok"),
        run.host,
        latency_ms,
        latency_ms,
        at_us if at_us > 0 else 0,
        not run_has_finals,
        samples,
        None if checked is None else bool(checked),
        (spread_ms, samples or 1) if spread_ms is not None and samples != 1 else None,
        baseline=baseline or None,
    )


def _later(old: Bar | None, new: Bar) -> Bar:
    return Bar(new.status, max(old.at_us, new.at_us), max(old.received_us, new.received_us)) if old else new


def _add_figures(tally: RunTally, timings: Sequence[StoredResult]) -> None:
    if len(timings) == 1:  # The commonest case needs no statistics.
        (only,) = timings
        tally.latency_ms, tally.samples = only.latency_ms, only.samples
        tally.checked = None if only.checked is None else bool(only.checked)  # SQLite gives 0 or 1.
        if only.spread_ms is not None and only.samples != 1:
            tally.sampled = only.spread_ms, only.samples or 1
        return
    latencies = [each.latency_ms for each in timings]
    samples = [each.samples for each in timings if each.samples is not None]
    checks = [each.checked for each in timings if each.checked is not None]
    spreads = [(t.spread_ms, t.samples or 1) for t in timings if t.spread_ms is not None and t.samples != 1]
    tally.latency_ms = median(latencies)
    tally.samples = sum(samples) if len(samples) == len(timings) else None
    tally.checked = any(checks) if checks else None
    tally.sampled = pooled(spreads) if spreads else None
    tally.repeated = interquartile_range(latencies), len(latencies)


def pooled(ranges: Sequence[tuple[float, int]]) -> tuple[float, int]:
    """One interquartile range and count of values for several."""
    if len(ranges) == 1:
        return ranges[0]
    return median([spread for spread, _ in ranges]), sum([count for _, count in ranges])
