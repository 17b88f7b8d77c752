"""Slowdowns of configs on problems. Each problem is measured against its own best, so kernels can mix."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tunebase._heuristic.generated import clamped, described
from tunebase._model.identity import canonical_config, canonical_json
from tunebase._model.precedent import NOT_FAILURES
from tunebase._model.records import JsonObject
from tunebase_server.analysis.comparable import comparable
from tunebase_server.analysis.measured import MeasuredConfig, MeasuredProblem
from tunebase_server.analysis.picking.features import learnable_shapes
from tunebase_server.analysis.picking.heuristic import ENOUGH_SHARE

Floats = NDArray[np.float64]

MOST_CONFIGS = 2000
WORST_SLOWDOWN = 1e3
_FAILURE_SLOWDOWN = 1e6
_LEAST_UNTRIED_SLOWDOWN = 1.5
_FEWEST_COMMON = 8


class RowOrigin(NamedTuple):
    problem_id: int
    # Rows that share this are one kernel on one input, so none may be fitted on while another is scored.
    identity: str
    # NaN if no baseline config was timed.
    baseline_slowdown: float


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
    # One for each row, where the table comes from stored problems.
    origins: tuple[RowOrigin, ...] = ()
    # The keys describe Inductor's generated kernels, and a cell is of the config clamped to its row's sizes.
    is_generated: bool = False

    def rows(self, chosen: Iterable[int]) -> Self:
        chosen = list(chosen)
        origins = tuple(self.origins[row] for row in chosen if self.origins)
        keys = [self.keys[row] for row in chosen]
        return replace(self, keys=keys, slowdowns=self.slowdowns[chosen], origins=origins)

    @cached_property
    def common(self) -> list[int]:
        """The working columns that were tried on nearly every problem, so that a pick can be scored."""
        shares = (~np.isnan(self.slowdowns)).mean(axis=0)
        return [column for column in self.working if shares[column] >= ENOUGH_SHARE]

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

    @cached_property
    def candidates(self) -> list[int]:
        """The columns that a heuristic may pick. Of a common sweep, not those that a few kernels added."""
        return self.common if self.is_generated and len(self.common) >= _FEWEST_COMMON else self.working


def has_failed(tried: MeasuredConfig) -> bool:
    return tried.standing.status not in NOT_FAILURES


def table_of(
    problems: Iterable[MeasuredProblem], traits: Mapping[int, JsonObject] | None = None
) -> SlowdownTable:
    """The table, whatever the order of the problems. A problem with no usable timing gets no row.

    With `traits`, by problem id, the problems are taken to be Inductor's generated kernels.
    """
    configs: dict[str, JsonObject] = {}
    barred: set[str] = set()
    read, incomparable = [], 0
    for problem in problems:
        configs.update((each.config_hash, each.config) for each in problem.configs)
        row = {each.config_hash: np.inf for each in problem.configs if has_failed(each)}
        bars = [each.config_hash for each in problem.configs if each.standing.barred]
        if traits is None:
            barred.update(bars)
            key, identity = problem.key, canonical_json([problem.key, problem.specialization])
        else:
            # A bar on one kernel says little of the others.
            row |= dict.fromkeys(bars, np.inf)
            key = described(traits.get(problem.problem_id, {}) | problem.key)
            identity = problem.kernel_hash or problem.kernel
        order = canonical_json([problem.key, problem.kernel, problem.kernel_hash, problem.specialization])
        compared = comparable(problem)
        incomparable += compared.left_out()
        row |= compared.screen_slowdowns(WORST_SLOWDOWN)
        baselines = (row.get(t.config_hash, np.inf) for t in problem.configs if t.baseline == "config")
        origin = RowOrigin(problem.problem_id, identity, min(filter(np.isfinite, baselines), default=np.nan))
        read.append((order, (key, problem.specialization), row, origin))
    read.sort(key=lambda each: each[0])
    problems_read, rows = [each[1] for each in read], [each[2] for each in read]

    best: dict[str, float] = {}
    for row in rows:
        for identity, slowdown in row.items():
            if slowdown < best.get(identity, np.inf) and identity not in barred:
                best[identity] = slowdown
    hashes = sorted(sorted(best, key=lambda identity: (best[identity], identity))[:MOST_CONFIGS])
    kept = [configs[each] for each in hashes]
    shapes = learnable_shapes(problems_read)
    if traits is None:
        cells = [[row.get(each, np.nan) for each in hashes] for row in rows]
    else:
        hash_of = {canonical_config(config): identity for identity, config in configs.items()}
        cells = [
            [row.get(hash_of.get(canonical_config(clamped(each, shape)), ""), np.nan) for each in kept]
            for row, shape in zip(rows, shapes, strict=True)
        ]
    slowdowns = np.array(cells, dtype=float).reshape(len(rows), len(hashes))
    added = (shape.keys() - key.keys() for shape, (key, _) in zip(shapes, problems_read, strict=True))
    table = SlowdownTable(
        shapes,
        kept,
        hashes,
        slowdowns,
        barred=frozenset(barred),
        never_worked=frozenset(each for row in rows for each in row if each not in best),
        configs_left_out=len(best) - len(kept),
        incomparable=incomparable,
        specialized_by=frozenset().union(*added),
        origins=tuple(each[3] for each in read),
        is_generated=traits is not None,
    )
    return table.rows(map(int, np.flatnonzero(np.isfinite(slowdowns).any(axis=1))))
