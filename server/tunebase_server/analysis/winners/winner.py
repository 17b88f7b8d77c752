"""Which config wins one problem in one environment. The order in which runs are added does not matter.

A problem can have millions of results, so this takes two steps. `WinnerSelector` ranks every config by its
latencies alone. Only the few that it shortlists are then read in full.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from heapq import nsmallest
from itertools import filterfalse, islice
from statistics import median
from typing import NamedTuple

from tunebase_server.analysis.winners.stages import RunTimings
from tunebase_server.analysis.winners.standing import BARS, ConfigSummary, noise_ms

# Ties are looked for among this many of the next fastest configs, if they are within reach of the fastest.
MOST_TIES = 16
_TIE_REACH = 1.25

# Problem, run, config and latency; then the status, stage and baseline mark joined by spaces, or None for the
# usual case of an unmarked screening.
TimingRow = tuple[int, int, int, float, str | None]


class WinnerDecision(NamedTuple):
    config_id: int
    ties: list[int]
    baseline_ms: float | None
    configs: int
    confirmed: bool


class WinnerSelector:
    def __init__(self) -> None:
        self.callables: set[int] = set()
        self.baselines: set[int] = set()
        # The configs that some run took into its final, or timed without holding one.
        self.eligible: set[int] = set()
        # For each config, one latency from each run that timed it.
        self._latencies: dict[int, array[float]] = defaultdict(lambda: array("d"))
        self._maybe_barred: set[int] = set()
        self._selected: Counter[int] = Counter()
        self._finals: list[set[int]] = []
        self._rankings: list[array[int]] = []

    def add_run(self, entries: Iterable[TimingRow], is_shard: bool) -> None:
        timings: RunTimings[float] = RunTimings()
        screens, finals = timings.screens, timings.finals
        for _, _, config, latency_ms, marks in entries:
            if marks is None:
                screens[config].append(latency_ms)
                continue
            status, stage, baseline = marks.split(" ")
            if status == "ok":
                timings.add(config, stage, latency_ms)
            elif status in BARS:
                self._maybe_barred.add(config)
            elif status == "selected":
                self._selected[config] += 1
            if baseline:
                self.baselines.add(config)
            if baseline == "callable":
                self.callables.add(config)

        latencies, of_all_runs = timings.latencies(), self._latencies
        for config, latency_ms in latencies.items():
            of_all_runs[config].append(latency_ms)
        self.eligible.update(finals or screens)
        self._rankings.append(array("q", sorted(finals or screens, key=latencies.__getitem__)))
        if finals and not is_shard:
            self._finals.append(set(finals))

    def shortlist(self, ruled_on: Collection[int]) -> set[int]:
        """The configs whose standings `winner` needs: those that may be barred, and the best of the rest."""
        in_doubt = self._maybe_barred.union(ruled_on)
        out = in_doubt | self.callables
        return in_doubt.union(self._leaders(out), self._fastest_few(out))

    def winner(
        self, standings: Mapping[int, ConfigSummary], hashes: Mapping[int, str]
    ) -> WinnerDecision | None:
        """`standings` must cover the shortlist."""
        barred = self._barred(standings)
        pinned = [c for c, standing in standings.items() if standing.ruling == "pin" and c not in barred]
        config = min(pinned or self._leaders(barred), key=hashes.__getitem__, default=None)
        if config is None:
            return None
        best = standings[config]
        rivals = sorted(
            set(self._fastest_few(barred)) - {config}, key=lambda c: (self._medians[c], hashes[c])
        )
        ties = [
            rival
            for rival in rivals[:MOST_TIES]
            if best.latency_ms is not None
            and abs(self._medians[rival] - best.latency_ms) <= noise_ms(best, standings[rival])
        ]
        met = {rival for final in self._finals if config in final for rival in final}
        return WinnerDecision(
            config_id=config,
            ties=ties,
            baseline_ms=min((self._medians[c] for c in self.baselines & self._medians.keys()), default=None),
            configs=len(self._latencies),
            confirmed=config in met and self.fastest_of_each_run(standings) <= met,
        )

    def fastest_of_each_run(self, standings: Mapping[int, ConfigSummary]) -> set[int]:
        barred = self._barred(standings)
        return {c for ranking in self._rankings for c in islice(filterfalse(barred.__contains__, ranking), 1)}

    def _barred(self, standings: Mapping[int, ConfigSummary]) -> set[int]:
        return self.callables | {config for config, standing in standings.items() if standing.barred}

    @cached_property
    def _medians(self) -> dict[int, float]:
        return {config: median(found) for config, found in self._latencies.items()}

    def _leaders(self, barred: set[int]) -> list[int]:
        timed = {config: self._medians[config] for config in self.eligible - barred}
        scores = timed or {config: -votes for config, votes in self._selected.items() if config not in barred}
        best = min(scores.values(), default=None)
        return [config for config, score in scores.items() if score == best]

    def _fastest_few(self, barred: set[int]) -> list[int]:
        """The fastest few configs. All that tie with the last are included, so that ids never decide."""
        medians, running = self._medians, self.eligible - barred
        if not (fastest := nsmallest(MOST_TIES + 1, map(medians.__getitem__, running))):
            return []
        bound = min(fastest[-1], fastest[0] * _TIE_REACH)
        return [config for config in running if medians[config] <= bound]
