"""Ranks configs for a problem that has no winner, from the nearest problems that were tuned.

Nothing is fitted, so a server and a bundle both answer at once. Each near problem is a scenario of how the
configs may fare here. The first config is the best on average, and each later one covers what those before
it leave open.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import compress
from operator import ne
from statistics import median
from typing import Any, NamedTuple

from tunebase._heuristic.nearness import Neighbor, P, basis_of, is_block_of, is_size, neighbors, shape_values
from tunebase._model.lookup import WinnersRequest
from tunebase._model.precedent import FAILED, ConfigSlowdown
from tunebase._model.records import JsonObject

NEIGHBORS = 8
_MOST_NEIGHBORS_TRIED = 3 * NEIGHBORS
_MOST_COMPARED = 48
_MOST_HEDGED = 8

# Weights, against 1 for the nearest problem.
_FALL_PER_DOUBLING = 1.5
_OF_FARTHER_KIND = 0.05
_OF_SCALED_BLOCKS = 1 / 3
_OF_IGNORANCE = 0.3

_WORST_SLOWDOWN = 4
# Costs are logs of slowdowns.
_UNTRIED_COST = math.log(1.5)
_OVERHANG_COST = 0.15  # for each doubling by which a block outgrows its size
_UNSCALED_COST = 0.1
_NEAR_COPY_COST = 0.03
_USUAL_EFFECT = 0.05
_SHARE_OF_MEAN = 0.2


class Prediction(NamedTuple):
    configs: list[JsonObject]
    basis: str | None


class _Scenario(NamedTuple):
    weight: float
    costs: dict[str, float]  # by config hash


def predict(
    asked: WinnersRequest,
    precedents: Iterable[P],
    read: Callable[[list[P]], Sequence[Sequence[ConfigSlowdown]]],
    excluded: Collection[str] = (),
    choose: Callable[[P, list[str]], str | None] | None = None,
) -> Prediction:
    """`read` is asked for the slowdowns of a few of the precedents, and may give none for some.

    If the nearest differs only in its shape, `choose` gets it with the hashes of the first few configs, and
    may name one of those to lead.
    """
    near = neighbors(asked, precedents)[:_MOST_NEIGHBORS_TRIED]
    candidates = None if asked.candidates is None else set(asked.candidates)
    unusable = set(excluded)
    for start in range(0, len(near), NEIGHBORS):
        some = near[start : start + NEIGHBORS]
        tables = read([each.precedent for each in some])
        # A config that was wrong or crashed on a near problem is not worth the risk.
        unusable.update(each.config_hash for table in tables for each in table if each.barred)
        known = []
        for neighbor, table in zip(some, tables, strict=True):
            usable = [
                each
                for each in table
                if each.config_hash not in unusable and (candidates is None or each.config_hash in candidates)
            ]
            if any(each.slowdown != FAILED for each in usable):
                known.append((neighbor, usable))
        if known:
            nearest, ranked = known[0][0], _ranked(asked, known)
            order = list(ranked)
            if choose and nearest.distance and not any(nearest.differences):
                leader = choose(nearest.precedent, order[:_MOST_HEDGED])
                order.sort(key=lambda digest: digest != leader)
            return Prediction([ranked[each] for each in order[: asked.predict]], basis_of(asked, nearest))
    return Prediction([], None)


def _ranked(
    asked: WinnersRequest, known: list[tuple[Neighbor[P], list[ConfigSlowdown]]]
) -> dict[str, JsonObject]:
    configs = {e.config_hash: e.config for _, table in known for e in table if e.slowdown != FAILED}
    nearest, fullest = known[0][0], max(len(table) for _, table in known)
    measured = []
    for neighbor, table in known:
        weight = math.exp(-_FALL_PER_DOUBLING * max(neighbor.distance - nearest.distance, 0))
        weight *= 1 if neighbor.differences == nearest.differences else _OF_FARTHER_KIND
        # The best of a partial search may be far from the best there is.
        weight *= math.sqrt(len(table) / fullest)
        least = min([each.slowdown for each in table])
        most = least * _WORST_SLOWDOWN
        costs = {digest: math.log((each if each < most else most) / least) for digest, _, each, _ in table}
        measured.append(_Scenario(weight, costs))
    usual = _usual_costs(measured, configs)
    order = sorted(configs, key=lambda digest: (usual[digest], digest))
    compared = {digest: configs[digest] for digest in order[:_MOST_COMPARED]}
    blocks = _Blocks(shape_values(asked), compared)
    scenarios = []
    for (neighbor, _), (weight, costs) in zip(known, measured, strict=True):
        filled = {digest: costs.get(digest, usual[digest]) for digest in compared}
        scenarios += blocks.scenarios(_Scenario(weight, filled), shape_values(neighbor.precedent))
    effects = _effects(max(measured, key=lambda each: each.weight).costs, compared)
    return {digest: configs[digest] for digest in _hedged(scenarios, compared, effects) + order}


def _usual_costs(scenarios: list[_Scenario], digests: Iterable[str]) -> dict[str, float]:
    """Weighted means, which lean towards a poor cost where little is known."""
    doubt = _OF_IGNORANCE * max(each.weight for each in scenarios)
    totals: dict[str, float] = defaultdict(lambda: doubt * _UNTRIED_COST)
    weights: dict[str, float] = defaultdict(lambda: doubt)
    for weight, costs in scenarios:
        for digest, cost in costs.items():
            totals[digest] += weight * cost
            weights[digest] += weight
    return {digest: totals[digest] / weights[digest] for digest in digests}


class _Blocks:
    """The parameters that are named after a size of the problem. Values are held as their log2."""

    def __init__(self, shape: dict[str, Any], configs: dict[str, JsonObject]) -> None:
        parameters = sorted({name for each in configs.values() for name in each if is_size(each[name])})
        sizes = {
            name: math.log2(value) for name, value in shape.items() if is_size(value) and "." not in name
        }
        self._sizes = {b: (n, sizes[n]) for b in parameters for n in sizes if b != n and is_block_of(b, n)}
        # A config is known by its other values, and then each block's, or None where it has no such block.
        self._points: dict[str, tuple[Any, ...]] = {}
        for digest, config in configs.items():
            own = {block: math.log2(config[block]) for block in self._sizes if is_size(config.get(block))}
            others = repr(sorted(each for each in config.items() if each[0] not in own))
            self._points[digest] = (others, *map(own.get, self._sizes))
        self._digests = {point: digest for digest, point in self._points.items()}
        self._columns = list(zip(*self._points.values(), strict=True))

    def scenarios(self, measured: _Scenario, shape: dict[str, Any]) -> list[_Scenario]:
        """Where a size was another in `shape`, the best block may stay as it was, or follow that size."""
        stayed, columns = list(measured.costs.values()), list(self._columns)
        for place, (name, new) in enumerate(self._sizes.values(), 1):
            if not is_size(shape.get(name)) or (old := math.log2(shape[name])) == new:
                continue
            tried = sorted(set(columns[place]) - {None})
            growth = {v: _OVERHANG_COST * max(max(v - new, 0) - max(v - old, 0), 0) for v in tried}
            stayed = [cost + growth.get(v, 0) for cost, v in zip(stayed, columns[place], strict=True)]
            moved = {value: _closest(tried, value + new - old) for value in tried}
            columns[place] = tuple(map(moved.get, columns[place]))
        costs = dict(zip(self._points, stayed, strict=True))
        if columns == self._columns:
            return [_Scenario(measured.weight, costs)]
        followed = {digest: cost + _UNSCALED_COST for digest, cost in costs.items()}
        for point, cost in zip(zip(*columns, strict=True), measured.costs.values(), strict=True):
            if scaled := self._digests.get(point):
                followed[scaled] = min(followed[scaled], cost)
        weight = measured.weight * _OF_SCALED_BLOCKS
        return [_Scenario(measured.weight - weight, costs), _Scenario(weight, followed)]


def _closest(values: list[float], wanted: float) -> float:
    return min(values, key=lambda each: abs(each - wanted))


def _effects(costs: dict[str, float], configs: dict[str, JsonObject]) -> dict[str, float]:
    """How much each parameter matters, among configs that differ in nothing else."""
    groups: dict[tuple[str, ...], list[float]] = defaultdict(list)
    for digest in filter(costs.__contains__, configs):
        names = sorted(configs[digest])
        texts = [f"{name}={configs[digest][name]}" for name in names]
        for place, name in enumerate(names):
            groups[name, *texts[:place], *texts[place + 1 :]].append(costs[digest])
    gaps = defaultdict(list)
    for (name, *_), group in groups.items():
        if len(group) > 1:
            gaps[name].append(max(group) - min(group))
    return {name: median(each) for name, each in gaps.items()}


def _hedged(
    scenarios: list[_Scenario], configs: dict[str, JsonObject], effects: dict[str, float]
) -> list[str]:
    total = sum(each.weight for each in scenarios)
    left = {digest: [weight / total * costs[digest] for weight, costs in scenarios] for digest in configs}
    means = {digest: sum(costs) for digest, costs in left.items()}
    names = sorted({name for config in configs.values() for name in config})
    values = {digest: [config.get(name) for name in names] for digest, config in configs.items()}
    weights = [effects.get(name, _USUAL_EFFECT) for name in names]
    likeness = dict.fromkeys(left, 0.0)
    reached = [math.inf] * len(scenarios)
    chosen: list[str] = []
    while left and len(chosen) < _MOST_HEDGED:
        scores = {
            digest: sum(map(min, reached, costs))
            + _SHARE_OF_MEAN * means[digest]
            + _NEAR_COPY_COST * likeness[digest]
            for digest, costs in left.items()
        }
        chosen.append(best := min(scores, key=scores.__getitem__))
        reached = list(map(min, reached, left.pop(best)))
        for digest in left:
            gap = sum(compress(weights, map(ne, values[best], values[digest])))
            likeness[digest] = max(likeness[digest], math.exp(-gap / (2 * _USUAL_EFFECT)))
    return chosen
