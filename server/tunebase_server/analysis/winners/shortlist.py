"""Ranks a problem's configs by their latencies alone, so that only the best few need be read in full."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from heapq import nsmallest
from statistics import median

from tunebase_server.analysis.winners.stages import RunTimings
from tunebase_server.analysis.winners.tally import BARS, WINDOW
from tunebase_server.analysis.winners.winner import MOST_TIES, TIE_REACH, RunOutline

# Problem, run, config and latency; then the status, stage and baseline mark joined by spaces, or None for the
# usual case of an unmarked screening.
TimingRow = tuple[int, int, int, float, str | None]


class Shortlister:
    def __init__(self) -> None:
        self.runs_with_finals: set[int] = set()
        # For each config, one latency from each run that timed it.
        self.latencies: dict[int, list[float]] = defaultdict(list)
        self._eligible: set[int] = set()
        self._marked: set[int] = set()
        self._runs = 0

    def add_run(self, outline: RunOutline, rows: Iterable[TimingRow], is_shard: bool) -> None:
        """Also fills in the outline's configs."""
        timings: RunTimings[float] = RunTimings()
        screens, finals = timings.screens, timings.finals
        baselines = set()
        for _, _, config, latency_ms, marks in rows:
            if marks is None:
                screens[config].append(latency_ms)
                continue
            status, stage, baseline = marks.split(" ")
            if status == "ok":
                timings.add(config, stage, latency_ms)
            if baseline:
                baselines.add(config)
            if baseline or status in BARS or status == "selected":
                self._marked.add(config)

        latencies, of_all_runs = timings.latencies(), self.latencies
        for config, latency_ms in latencies.items():
            of_all_runs[config].append(latency_ms)
        self._runs += 1
        if finals:
            self.runs_with_finals.add(outline.run_id)
            self._marked.update(finals)
        else:
            self._eligible.update(screens)
        outline.fastest = sorted(finals or screens, key=latencies.__getitem__)[:MOST_TIES]
        outline.final = [] if is_shard else list(finals)
        outline.baselines = sorted(baselines)

    def shortlist(self, ruled_on: Collection[int]) -> set[int]:
        """The configs that the winner depends on: finalists, any that may be barred, and the best others."""
        in_doubt = self._marked.union(ruled_on)
        if self._runs > WINDOW:  # Latencies alone do not tell which runs count.
            return in_doubt.union(self.latencies)
        found = self.latencies
        medians = {c: ms[0] if len(ms := found[c]) == 1 else median(ms) for c in self._eligible - in_doubt}
        if not (fastest := nsmallest(MOST_TIES + 1, medians.values())):
            return in_doubt
        # All that tie with the last are included, so that ids never decide.
        bound = min(fastest[-1], fastest[0] * TIE_REACH)
        return in_doubt.union(config for config, ms in medians.items() if ms <= bound)
