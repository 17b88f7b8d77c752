"""Which config wins one problem in one environment. The order in which runs are added does not matter.

A problem can have millions of results, so this takes two steps. A `Contest` ranks every config from its
latencies alone. Only the few that it shortlists are then looked at in full.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import filterfalse, groupby, islice
from statistics import median, quantiles
from typing import NamedTuple

_LARGEST_COUNT = 2**63 - 1
_FAULTS = ("crashed", "timeout")

# Problem, run, config and latency; then the status, stage and baseline mark joined by spaces, or None for the
# usual case of an unmarked screening.
Entry = tuple[int, int, int, float, str | None]


class Detail(NamedTuple):
    run_id: int
    host: str | None
    status: str
    stage: str
    spread_ms: float | None
    samples: int | None
    checked: bool | None
    at_us: int


class Winner(NamedTuple):
    config_id: int
    latency_ms: float | None = None
    spread_ms: float | None = None
    baseline_ms: float | None = None
    samples: int | None = None
    runs: int = 0
    hosts: int = 0
    configs: int = 0
    checked: bool | None = None
    confirmed: bool = False


class Standing(NamedTuple):
    config_id: int
    status: str
    latency_ms: float | None
    spread_ms: float | None
    samples: int | None
    runs: int
    hosts: int
    checked: bool | None
    barred: bool
    finalist: bool


class Contest:
    def __init__(self) -> None:
        # For each config, one latency from each run that timed it.
        self._latencies: dict[int, array[float]] = defaultdict(lambda: array("d"))
        self._survivors: set[int] = set()
        self._faulted: set[int] = set()
        self._barred: set[int] = set()
        self._selected: Counter[int] = Counter()
        self._baselines: set[int] = set()
        self._finals: list[set[int]] = []
        self._rankings: list[array[int]] = []

    def add_run(self, entries: Iterable[Entry], is_shard: bool) -> None:
        screens: dict[int, list[float]] = defaultdict(list)
        finals: dict[int, list[float]] = defaultdict(list)
        for _, _, config, latency_ms, marks in entries:
            if marks is None:
                screens[config].append(latency_ms)
                continue
            status, stage, baseline = marks.split(" ")
            if status == "ok" and stage != "copied":
                (finals if stage == "final" else screens)[config].append(latency_ms)
            elif status in _FAULTS:
                self._faulted.add(config)
            elif status == "selected":
                self._selected[config] += 1
            if baseline:
                self._baselines.add(config)
            if status == "wrong_result" or baseline == "callable":
                self._barred.add(config)

        latencies = {config: _median(found) for config, found in (screens | finals).items()}
        for config, latency_ms in latencies.items():
            self._latencies[config].append(latency_ms)
        self._survivors.update(finals or screens)
        self._rankings.append(array("q", sorted(finals or screens, key=latencies.__getitem__)))
        if finals and not is_shard:
            self._finals.append(set(finals))

    def shortlist(self) -> set[int]:
        """The configs whose standings `winner` needs: the first place, and any that crashed or timed out."""
        return self._faulted | set(self._leaders(self._barred | self._faulted))

    def standing(self, config: int, details: Sequence[Detail]) -> Standing:
        """`details` are all the config's results, in the order of their run and seq."""
        timings, latencies = _timings_that_count(details), self._latencies.get(config, ())
        samples = [timing.samples for timing in timings if timing.samples is not None]
        checks = [timing.checked for timing in timings if timing.checked is not None]
        fault_stands = config in self._faulted and _fault_stands(details)
        return Standing(
            config_id=config,
            status=_status(details, fault_stands),
            latency_ms=self._medians.get(config),
            spread_ms=_spread(timings, latencies),
            samples=min(sum(samples), _LARGEST_COUNT) if samples and len(samples) == len(timings) else None,
            runs=len(latencies),
            hosts=len({timing.host for timing in timings} - {None}),
            checked=any(checks) if checks else None,
            barred=fault_stands or config in self._barred,
            finalist=any(timing.stage == "final" for timing in timings),
        )

    def winner(self, standings: Mapping[int, Standing], hashes: Mapping[int, str]) -> Winner | None:
        """`standings` must cover the shortlist."""
        config = min(self._leaders(self._all_barred(standings)), key=hashes.__getitem__, default=None)
        if config is None:
            return None
        if config not in self._survivors:
            return Winner(config, configs=len(self._latencies))
        best = standings[config]
        met = {rival for final in self._finals if config in final for rival in final}
        return Winner(
            config_id=config,
            latency_ms=best.latency_ms,
            spread_ms=best.spread_ms,
            baseline_ms=min((self._medians[c] for c in self._baselines & self._medians.keys()), default=None),
            samples=best.samples,
            runs=best.runs,
            hosts=best.hosts,
            configs=len(self._latencies),
            checked=best.checked,
            confirmed=config in met and self.fastest_of_each_run(standings) <= met,
        )

    def fastest_of_each_run(self, standings: Mapping[int, Standing]) -> set[int]:
        barred = self._all_barred(standings)
        return {c for ranking in self._rankings for c in islice(filterfalse(barred.__contains__, ranking), 1)}

    def _all_barred(self, standings: Mapping[int, Standing]) -> set[int]:
        return self._barred | {config for config in self._faulted if standings[config].barred}

    @cached_property
    def _medians(self) -> dict[int, float]:
        return {config: _median(found) for config, found in self._latencies.items()}

    def _leaders(self, barred: set[int]) -> list[int]:
        timed = {config: self._medians[config] for config in self._survivors - barred}
        scores = timed or {config: -votes for config, votes in self._selected.items() if config not in barred}
        best = min(scores.values(), default=None)
        return [config for config, score in scores.items() if score == best]


def _median(values: Sequence[float]) -> float:
    return values[0] if len(values) == 1 else median(values)


def _by_run(details: Iterable[Detail]) -> list[list[Detail]]:
    return [list(of_run) for _, of_run in groupby(details, lambda detail: detail.run_id)]


def _is_timing(detail: Detail) -> bool:
    return detail.status == "ok" and detail.stage != "copied"


def _fault_stands(details: Sequence[Detail]) -> bool:
    """Whether no timing came after the last crash or timeout: by seq within a run, by time between runs."""
    last_words = [run[-1] for run in _by_run(d for d in details if _is_timing(d) or d.status in _FAULTS)]
    return max((word.at_us, word.status in _FAULTS) for word in last_words)[1]


def _status(details: Sequence[Detail], fault_stands: bool) -> str:
    statuses = {detail.status for detail in details}
    decisive = {"wrong_result"} & statuses or (statuses & set(_FAULTS) if fault_stands else {"ok"} & statuses)
    telling = decisive or statuses - {"unfinished", "skipped"} or statuses
    return max((detail.at_us, detail.status) for detail in details if detail.status in telling)[1]


def _timings_that_count(details: Sequence[Detail]) -> list[Detail]:
    runs = _by_run(filter(_is_timing, details))
    return [timing for run in runs for timing in [t for t in run if t.stage == "final"] or run]


def _spread(timings: Sequence[Detail], latencies: Collection[float]) -> float | None:
    """The wider of two interquartile ranges: the usual one within a run, and the one between runs."""
    within = [timing.spread_ms for timing in timings if timing.spread_ms is not None]
    spreads = [median(within)] if within else []
    if len(latencies) > 1:
        low, _, high = quantiles(latencies, n=4, method="inclusive")
        spreads.append(high - low)
    return max(spreads, default=None)
