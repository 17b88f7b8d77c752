"""Sums up the runs of one config on one problem in one environment, and decides if it is barred."""

import math
from collections.abc import Sequence
from statistics import median
from typing import Literal, NamedTuple

from tunebase_server.analysis.winners.tally import BARS, Bar, RunTally, interquartile_range, newest, pooled

__all__ = ["BARS", "ConfigSummary", "StoredRuling", "noise_ms", "standing_of"]

_LARGEST_COUNT = 2**63 - 1
# Half the 95% interval of a median of n values is about this many interquartile ranges, over the root of n.
_RANGES_AT_95 = 1.82
# Two configs tie if they differ by less than this share. The second applies where a spread is unknown.
_LEAST_GAP = 0.002
_LEAST_GAP_UNMEASURED = 0.01
# With its bars lifted and nothing else known, a config is as good as untried.
_NO_OUTCOME = (0, 0, "unfinished")


class StoredRuling(NamedTuple):
    """A ban, pin or clearing. The last two lift the bars of results that were received before them."""

    kind: Literal["ban", "pin", "clear"]
    at_us: int
    # A ban on all shapes came after the problem's own pin.
    hides_a_pin: bool = False


class ConfigSummary(NamedTuple):
    """Stored as a JSON array, so a change to its members needs a migration."""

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
    # Some run took it into its final, or timed it without holding one.
    eligible: bool = False
    # How many runs named it their winner with no timing.
    votes: int = 0
    baseline: str | None = None
    # At least half of its runs took it into their final.
    ranks_by_finals: bool = False

    @property
    def ranked_ms(self) -> float | None:
        """Its latency in the stage that it is ranked in."""
        return self.final_ms if self.ranks_by_finals else self.screen_ms


def standing_of(tallies: Sequence[RunTally], ruling: StoredRuling | None) -> ConfigSummary:
    """The order of the tallies does not matter."""
    first = tallies[0]
    if len(tallies) == 1 and not (ruling or first.wrong or first.fault or first.repeated):
        return _of_one_tally(first)
    # A report calls this for every config of every shape, so each list is gone through once.
    outcome = _NO_OUTCOME
    with_timings, baselines, may_be_barred, votes = [], [], False, 0
    for each in tallies:
        if each.latency_ms is not None:
            with_timings.append(each)
        if each.outcome and (outcome is _NO_OUTCOME or each.outcome > outcome):
            outcome = each.outcome
        if each.baseline:
            baselines.append(each.baseline)
        if each.wrong or each.fault:
            may_be_barred = True
        votes += each.is_selected
    timed = newest(with_timings)
    latencies, screens, finals, samples, checks, sampled, repeated = [], [], [], [], [], [], []
    hosts, eligible = set(), False
    for each in timed:
        assert each.latency_ms is not None
        latencies.append(each.latency_ms)
        if each.screen_ms is not None:
            screens.append(each.screen_ms)
        if each.is_final:
            finals.append(each.latency_ms)
        if each.samples is not None:
            samples.append(each.samples)
        if each.checked is not None:
            checks.append(each.checked)
        if each.sampled:
            sampled.append(each.sampled)
        if each.repeated:
            repeated.append(each.repeated)
        if each.host is not None:
            hosts.add(each.host)
        eligible |= each.is_eligible
    # Interquartile ranges, each with its count of values: of samples, of a run's repeats, and of runs.
    noises = [pooled(level) for level in (sampled, repeated) if level]
    if len(latencies) > 1:
        noises.append((interquartile_range(latencies), len(latencies)))
    bar, baseline = _bar(tallies, ruling) if may_be_barred else None, min(baselines) if baselines else None
    latency_ms = median(latencies) if latencies else None
    return ConfigSummary(
        status=bar.status if bar else outcome[2],
        latency_ms=latency_ms,
        screen_ms=latency_ms if screens == latencies else median(screens) if screens else None,
        final_ms=median(finals) if finals else None,
        spread_ms=max(noises)[0] if noises else None,
        margin_ms=max(map(_margin_ms, noises)) if noises else None,
        samples=min(sum(samples), _LARGEST_COUNT) if samples and len(samples) == len(timed) else None,
        runs=len(timed),
        hosts=len(hosts),
        checked=any(checks) if checks else None,
        barred=bar is not None or baseline == "callable" or (ruling is not None and ruling.kind == "ban"),
        finalist=bool(finals),
        ruling=ruling.kind if ruling else None,
        eligible=eligible,
        votes=votes and sum([each.is_selected for each in newest(tallies)]),
        baseline=baseline,
        ranks_by_finals=2 * len(finals) >= len(timed) > 0,
    )


def noise_ms(one: ConfigSummary, other: ConfigSummary) -> float:
    """The largest gap between two latencies that noise could explain."""
    least_gap = _LEAST_GAP_UNMEASURED if None in (one.margin_ms, other.margin_ms) else _LEAST_GAP
    faster_ms = min(one.latency_ms or 0, other.latency_ms or 0)
    return max(math.hypot(one.margin_ms or 0, other.margin_ms or 0), least_gap * faster_ms)


def _of_one_tally(tally: RunTally) -> ConfigSummary:
    """A shortcut for the commonest case, which needs no statistics."""
    return ConfigSummary(
        status=tally.outcome[2] if tally.outcome else "unfinished",
        latency_ms=tally.latency_ms,
        screen_ms=tally.screen_ms,
        final_ms=tally.latency_ms if tally.is_final else None,
        spread_ms=tally.sampled[0] if tally.sampled else None,
        margin_ms=_margin_ms(tally.sampled) if tally.sampled else None,
        samples=tally.samples,
        runs=int(tally.latency_ms is not None),
        hosts=int(tally.host is not None),
        checked=tally.checked,
        barred=tally.baseline == "callable",
        finalist=tally.is_final,
        ruling=None,
        eligible=tally.is_eligible,
        votes=int(tally.is_selected),
        baseline=tally.baseline,
        ranks_by_finals=tally.is_final,
    )


def _bar(tallies: Sequence[RunTally], ruling: StoredRuling | None) -> Bar | None:
    """A wrong result bars a config until a ruling lifts that; a crash or timeout, until a later timing."""
    lifted_us = ruling.at_us if ruling and ruling.kind != "ban" else -1
    if wrong := [each.wrong for each in tallies if each.wrong and each.wrong.received_us > lifted_us]:
        return wrong[0]
    faults = [each.fault for each in tallies if each.fault and each.fault.received_us > lifted_us]
    last = max(faults, key=lambda fault: (fault.at_us, fault.status), default=None)
    if last is None or any(each.latency_ms is not None and each.timed_us > last.at_us for each in tallies):
        return None
    return last


def _margin_ms(noise: tuple[float, int]) -> float:
    return _RANGES_AT_95 * noise[0] / math.sqrt(noise[1])
