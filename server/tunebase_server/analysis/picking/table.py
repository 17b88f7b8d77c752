"""Slowdowns of configs on problems. Each problem is measured against its own best, so kernels can mix."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tunebase._model.identity import canonical_json
from tunebase._model.precedent import NOT_FAILURES
from tunebase._model.records import JsonObject
from tunebase_server.analysis.comparable import comparable
from tunebase_server.analysis.measured import MeasuredConfig, MeasuredProblem
from tunebase_server.analysis.picking.features import learnable_shapes

Floats = NDArray[np.float64]

MOST_CONFIGS = 2000
WORST_SLOWDOWN = 1e3
_FAILURE_SLOWDOWN = 1e6
_LEAST_UNTRIED_SLOWDOWN = 1.5


@dataclass(frozen=True)
class SlowdownTable:
    # Each with the members of its specialisation that a rule may learn from.
    keys: list[JsonObject]
    configs: list[JsonObject]
    hashes: list[str]
    # A row for each key: NaN where a config was not tried, and infinite where it failed.
    slowdowns: Floats
    # The hashes of configs that have no column: those barred on some problem, and those that only failed.
    barred: frozenset[str] = frozenset()
    never_worked: frozenset[str] = frozenset()
    configs_left_out: int = 0
    incomparable: int = 0
    specialized_by: frozenset[str] = frozenset()

    def rows(self, chosen: Iterable[int]) -> Self:
        chosen = list(chosen)
        return replace(self, keys=[self.keys[row] for row in chosen], slowdowns=self.slowdowns[chosen])

    @cached_property
    def costs(self) -> Floats:
        """Log slowdowns with no gaps. An untried config counts as average, and a failed one as very slow."""
        filled = np.where(np.isinf(self.slowdowns), _FAILURE_SLOWDOWN, self.slowdowns)
        for row, known in zip(filled, self.slowdowns, strict=True):
            row[np.isnan(row)] = max(_LEAST_UNTRIED_SLOWDOWN, float(np.median(known[np.isfinite(known)])))
        return np.log(filled)

    @cached_property
    def working(self) -> list[int]:
        """The columns of configs that worked somewhere, the best on average first."""
        has_worked = np.isfinite(self.slowdowns).sum(axis=0)
        return [int(each) for each in np.argsort(self.costs.mean(axis=0), kind="stable") if has_worked[each]]


def has_failed(tried: MeasuredConfig) -> bool:
    return tried.standing.status not in NOT_FAILURES


def table_of(problems: Iterable[MeasuredProblem]) -> SlowdownTable:
    """The table, whatever the order of the problems. A problem with no usable timing gets no row."""
    configs: dict[str, JsonObject] = {}
    barred: set[str] = set()
    read, incomparable = [], 0
    for problem in problems:
        configs.update((each.config_hash, each.config) for each in problem.configs)
        barred.update(each.config_hash for each in problem.configs if each.standing.barred)
        row = {each.config_hash: np.inf for each in problem.configs if has_failed(each)}
        order = canonical_json([problem.key, problem.kernel, problem.kernel_hash, problem.specialization])
        compared = comparable(problem)
        incomparable += compared.left_out()
        row |= compared.screen_slowdowns(WORST_SLOWDOWN)
        read.append((order, (problem.key, problem.specialization), row))
    read.sort(key=lambda each: each[0])

    best: dict[str, float] = {}
    for _, _, row in read:
        for identity, slowdown in row.items():
            if slowdown < best.get(identity, np.inf) and identity not in barred:
                best[identity] = slowdown
    hashes = sorted(sorted(best, key=lambda identity: (best[identity], identity))[:MOST_CONFIGS])
    slowdowns = np.array([[row.get(each, np.nan) for each in hashes] for _, _, row in read], dtype=float)
    slowdowns = slowdowns.reshape(len(read), len(hashes))
    never_worked = frozenset(each for _, _, row in read for each in row if each not in best)
    kept = [configs[each] for each in hashes]
    problems_read = [problem for _, problem, _ in read]
    shapes = learnable_shapes(problems_read)
    added = (shape.keys() - key.keys() for shape, (key, _) in zip(shapes, problems_read, strict=True))
    table = SlowdownTable(
        shapes,
        kept,
        hashes,
        slowdowns,
        frozenset(barred),
        never_worked,
        len(best) - len(kept),
        incomparable,
        frozenset().union(*added),
    )
    return table.rows(map(int, np.flatnonzero(np.isfinite(slowdowns).any(axis=1))))
