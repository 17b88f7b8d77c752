"""Which config wins one problem in one environment. The order in which runs are added does not matter.

A problem can have millions of results, so this takes two steps. A `Contest` ranks every config from its
latencies alone. Only the few that it shortlists are then looked at in full.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import groupby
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

    def add_run(self, entries: Iterable[Entry]) -> None:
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
        if finals:
            self._finals.append(set(finals))

    def shortlist(self) -> set[int]:
        """The configs whose details `winner` needs: the first place, and any that crashed or timed out."""
        return self._faulted | set(self._leaders(self._barred | self._faulted))

    def winner(self, details: Mapping[int, Sequence[Detail]], hashes: Mapping[int, str]) -> Winner | None:
        """`details` has the results of each shortlisted config, in the order of their run and seq."""
        barred = self._barred | {config for config in self._faulted if _fault_stands(details[config])}
        config = min(self._leaders(barred), key=hashes.__getitem__, default=None)
        if config is None:
            return None
        if config not in self._survivors:
            return Winner(config, configs=len(self._latencies))
        timings, latencies = _timings_that_count(details[config]), self._latencies[config]
        samples = [timing.samples for timing in timings if timing.samples is not None]
        checks = [timing.checked for timing in timings if timing.checked is not None]
        baselines = [self._medians[c] for c in self._baselines if c in self._latencies]
        return Winner(
            config_id=config,
            latency_ms=self._medians[config],
            spread_ms=_spread(timings, latencies),
            baseline_ms=min(baselines, default=None),
            samples=min(sum(samples), _LARGEST_COUNT) if len(samples) == len(timings) else None,
            runs=len(latencies),
            hosts=len({timing.host for timing in timings} - {None}),
            configs=len(self._latencies),
            checked=any(checks) if checks else None,
            confirmed=self._met_every_rival(config, barred),
        )

    @cached_property
    def _medians(self) -> dict[int, float]:
        return {config: _median(found) for config, found in self._latencies.items()}

    def _leaders(self, barred: set[int]) -> list[int]:
        timed = {config: self._medians[config] for config in self._survivors - barred}
        scores = timed or {config: -votes for config, votes in self._selected.items() if config not in barred}
        best = min(scores.values(), default=None)
        return [config for config, score in scores.items() if score == best]

    def _met_every_rival(self, config: int, barred: set[int]) -> bool:
        """Whether each run's own fastest config was in a final with this one."""
        met = {rival for final in self._finals if config in final for rival in final}
        fastest = {next((c for c in ranking if c not in barred), config) for ranking in self._rankings}
        return config in met and fastest <= met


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
