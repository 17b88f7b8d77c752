"""Counts how trials went, problem by problem, and how much of their variance a parameter explains."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tunebase._model.records import FAILURES
from tunebase_server.analysis.measured import MeasuredConfig, MeasuredProblem
from tunebase_server.analysis.winners.standing import ConfigSummary, noise_ms

_LARGEST_LOG = 700.0


class ConfigTrial(NamedTuple):
    tried: MeasuredConfig
    failure: str | None
    # Its own latency, or that of the config that its timing was copied from.
    latency_ms: float | None
    # The log of its latency over the winner's. It is below 0 for a fast screen that missed the final.
    log_ratio: float | None
    won: bool
    ties: bool


def reference_of(problem: MeasuredProblem) -> MeasuredConfig | None:
    """What slowdowns are measured against: the winner, or the fastest if it is pinned or untimed."""
    winner = problem.winner
    if winner and winner.standing.latency_ms and winner.standing.ruling != "pin":
        return winner
    return next((t for t in problem.configs if t.standing.latency_ms and not t.standing.barred), None)


def trials_of(problem: MeasuredProblem, originals: Mapping[str, str]) -> list[ConfigTrial]:
    """`originals` names, by hash, the config that each copied timing came from."""
    reference = reference_of(problem)
    standings = {tried.config_hash: tried.standing for tried in problem.configs}
    trials = []
    for tried in problem.configs:
        if tried.baseline == "callable":
            continue
        own = timed = tried.standing
        if own.status == "ok" and own.latency_ms is None:
            timed = standings.get(originals.get(tried.config_hash, ""), own)
        failure, won = _failure(own), tried is problem.winner
        if failure or timed.barred or not (timed.latency_ms and reference and reference.standing.latency_ms):
            trials.append(ConfigTrial(tried, failure, None, None, won, False))
            continue
        best_ms = reference.standing.latency_ms
        ties = timed.latency_ms - best_ms <= noise_ms(timed, reference.standing)
        log_ratio = math.log(timed.latency_ms) - math.log(best_ms)
        trials.append(ConfigTrial(tried, None, timed.latency_ms, log_ratio, won, ties))
    return trials


def _failure(standing: ConfigSummary) -> str | None:
    return standing.status if standing.status in FAILURES else "banned" if standing.barred else None


def slowdown(log_ratio: float) -> float:
    return round(math.exp(min(max(log_ratio, 0), _LARGEST_LOG)), 6)


@dataclass(slots=True)
class ValueStats:
    """How the trials that have one value of a parameter went."""

    tried: int = 0
    failed: Counter[str] = field(default_factory=Counter)
    won: int = 0
    tied: int = 0
    problems_timed: int = 0
    # Of the log ratio of the fastest trial on each problem.
    least: float = math.inf
    most: float = 0.0
    total: float = 0.0

    def add_problem(self, trials: Sequence[ConfigTrial]) -> None:
        self.tried += len(trials)
        self.failed.update(trial.failure for trial in trials if trial.failure)
        won = any(trial.won for trial in trials)
        self.won += won
        self.tied += not won and any(trial.ties for trial in trials)
        if ratios := log_ratios(trials):
            fastest = max(min(ratios), 0)
            self.problems_timed += 1
            self.least, self.most = min(self.least, fastest), max(self.most, fastest)
            self.total += fastest

    def copy(self) -> "ValueStats":
        return replace(self, failed=self.failed.copy())


@dataclass(slots=True)
class Variance:
    """How much of the variance a parameter explains beyond chance (epsilon squared), pooled over problems."""

    explained: float = 0.0
    total: float = 0.0

    def add_problem(self, groups: Collection[list[float]], *, varies_alone: bool) -> None:
        """`groups` are the log latencies of each value."""
        values = [value for group in groups for value in group]
        total, freedom = _squares(values), len(values) - len(groups)
        if freedom:
            self.explained += total - sum(map(_squares, groups)) * (len(values) - 1) / freedom
            self.total += total
        elif varies_alone:  # With one timing a value, another parameter could otherwise be the cause.
            self.explained += total
            self.total += total

    @property
    def share(self) -> float | None:
        return round(max(self.explained / self.total, 0.0), 4) if self.total > 1e-18 else None


def log_ratios(trials: Sequence[ConfigTrial]) -> list[float]:
    return [trial.log_ratio for trial in trials if trial.log_ratio is not None]


def _squares(values: list[float]) -> float:
    mean = sum(values) / len(values) if values else 0
    return sum((value - mean) ** 2 for value in values)
