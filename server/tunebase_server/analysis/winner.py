"""Which config wins one problem in one environment. The order in which runs are added does not matter."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from statistics import median, quantiles
from typing import NamedTuple

_LARGEST_COUNT = 2**63 - 1

# config id, status, stage, latency, spread, samples, checked, baseline, time
Observation = tuple[int, str, str, float, float | None, int | None, bool | None, str | None, int]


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


@dataclass(slots=True)
class _Evidence:
    """What all runs say of one config. The first two lists have an entry for each run that timed it."""

    latencies: list[float] = field(default_factory=list)
    runs: list[int] = field(default_factory=list)
    spreads: list[float] = field(default_factory=list)
    samples: int | None = 0
    checked: bool | None = None
    survived_a_screen: bool = False
    last_ok_us: int | None = None


class Contest:
    def __init__(self) -> None:
        self._evidence: dict[int, _Evidence] = defaultdict(_Evidence)
        self._last_fault_us: dict[int, int] = {}
        self._wrong: set[int] = set()
        self._selected: Counter[int] = Counter()
        self._baselines: set[int] = set()
        self._callables: set[int] = set()
        self._finals: list[set[int]] = []
        self._rankings: list[list[int]] = []

    def add_run(self, run_id: int, observations: Iterable[Observation]) -> None:
        """Take one run's results, in the order of their seq."""
        screens: dict[int, list[Observation]] = defaultdict(list)
        finals: dict[int, list[Observation]] = defaultdict(list)
        last_ok: dict[int, int] = {}
        standing_faults: dict[int, int] = {}
        for observation in observations:
            config, status, stage, _, _, _, _, baseline, at_us = observation
            if baseline:
                self._baselines.add(config)
                if baseline == "callable":
                    self._callables.add(config)
            if status == "ok":
                if stage != "copied":
                    (finals if stage == "final" else screens)[config].append(observation)
                    last_ok[config] = at_us
                    standing_faults.pop(config, None)
            elif status == "wrong_result":
                self._wrong.add(config)
            elif status in ("crashed", "timeout"):
                standing_faults[config] = at_us
            elif status == "selected":
                self._selected[config] += 1
        for config, at_us in standing_faults.items():
            self._last_fault_us[config] = max(at_us, self._last_fault_us.get(config, at_us))
            last_ok.pop(config, None)  # It came before the fault, whatever the clocks say.

        latencies = {}
        for config, timings in (screens | finals).items():
            evidence = self._evidence[config]
            latencies[config] = _add_timings(evidence, run_id, timings)
            evidence.survived_a_screen |= not finals or config in finals
            if config in last_ok:
                evidence.last_ok_us = max(last_ok[config], evidence.last_ok_us or last_ok[config])
        if finals:
            self._finals.append(set(finals))
        self._rankings.append(sorted(finals or screens, key=latencies.__getitem__))

    def leaders(self) -> list[int]:
        """The configs that share first place. Their hashes break the tie."""
        timed = {
            config: median(evidence.latencies)
            for config, evidence in self._evidence.items()
            if evidence.survived_a_screen and self._may_win(config)
        }
        scores = timed or {
            config: -votes for config, votes in self._selected.items() if self._may_win(config)
        }
        best = min(scores.values(), default=None)
        return [config for config, score in scores.items() if score == best]

    def describe(self, config: int, host_of: Callable[[int], str | None]) -> Winner:
        evidence = self._evidence.get(config)
        if evidence is None:
            return Winner(config, configs=len(self._evidence))
        baselines = [median(self._evidence[c].latencies) for c in self._baselines if c in self._evidence]
        return Winner(
            config_id=config,
            latency_ms=median(evidence.latencies),
            spread_ms=_spread(evidence),
            baseline_ms=min(baselines, default=None),
            samples=None if evidence.samples is None else min(evidence.samples, _LARGEST_COUNT),
            runs=len(evidence.runs),
            hosts=len(set(map(host_of, evidence.runs)) - {None}),
            configs=len(self._evidence),
            checked=evidence.checked,
            confirmed=self._met_every_rival(config),
        )

    def _may_win(self, config: int) -> bool:
        if config in self._wrong or config in self._callables:
            return False
        if config not in self._last_fault_us:
            return True
        last_ok_us = self._evidence[config].last_ok_us if config in self._evidence else None
        return last_ok_us is not None and last_ok_us > self._last_fault_us[config]

    def _met_every_rival(self, config: int) -> bool:
        """Whether each run's own fastest config was in a final with this one."""
        met = {rival for final in self._finals if config in final for rival in final}
        fastest = {next(filter(self._may_win, ranking), config) for ranking in self._rankings}
        return config in met and fastest <= met


def _add_timings(evidence: _Evidence, run_id: int, timings: list[Observation]) -> float:
    latency = timings[0][3] if len(timings) == 1 else median(timing[3] for timing in timings)
    evidence.latencies.append(latency)
    evidence.runs.append(run_id)
    for _, _, _, _, spread_ms, samples, checked, _, _ in timings:
        if spread_ms is not None:
            evidence.spreads.append(spread_ms)
        evidence.samples = None if samples is None or evidence.samples is None else evidence.samples + samples
        if checked is not None:
            evidence.checked = bool(checked or evidence.checked)
    return latency


def _spread(evidence: _Evidence) -> float | None:
    """The wider of two interquartile ranges: the usual one within a run, and the one between runs."""
    spreads = [median(evidence.spreads)] if evidence.spreads else []
    if len(evidence.latencies) > 1:
        spreads.append(_interquartile_range(evidence.latencies))
    return max(spreads, default=None)


def _interquartile_range(values: Collection[float]) -> float:
    low, _, high = quantiles(values, n=4, method="inclusive")
    return high - low
