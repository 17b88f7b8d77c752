"""Counts how trials went, problem by problem, and how much of their variance a parameter explains."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tunebase._model.records import FAILURES
from tunebase._model.stages import StagePair, in_one_stage
from tunebase_server.analysis.comparable import ComparableLatencies
from tunebase_server.analysis.measured import MeasuredConfig, MeasuredProblem
from tunebase_server.analysis.winners.standing import ConfigSummary, noise_ms

_LARGEST_LOG = 700.0


class ConfigTrial(NamedTuple):
    tried: MeasuredConfig
    failure: str | None
    # Its latency and the winner's. A copied timing counts as that of the config it came from.
    latencies: StagePair | None
    # The log of its latency over the winner's. It is below 0 for a fast screen that missed the final.
    log_ratio: float | None
    won: bool
    ties: bool


def trials_of(
    problem: MeasuredProblem, compared: ComparableLatencies[str], originals: Mapping[str, str]
) -> list[ConfigTrial]:
    """`originals` names, by hash, the config that each copied timing came from."""
    standings = {tried.config_hash: tried.standing for tried in problem.configs}
    trials = []
    for tried in problem.configs:
        if tried.baseline == "callable":
            continue
        timed = tried.config_hash
        if tried.standing.status == "ok" and tried.standing.latency_ms is None:
            timed = originals.get(timed, timed)
        failure, won, pair = _failure(tried.standing), tried is problem.winner, None
        if compared.best and timed in compared.latencies and not failure and not standings[timed].barred:
            pair = in_one_stage(compared.stages[timed], compared.stages[compared.best])
        if not (compared.best and pair and pair.ms):
            trials.append(ConfigTrial(tried, failure, None, None, won, False))
            continue
        ties = pair.ms - pair.other_ms <= noise_ms(standings[timed], standings[compared.best])
        trials.append(ConfigTrial(tried, None, pair, math.log(pair.ms) - math.log(pair.other_ms), won, ties))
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
