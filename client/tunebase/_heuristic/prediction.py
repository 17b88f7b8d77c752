"""Ranks configs for a problem that has no winner, from the nearest problems that were tuned.

Nothing is fitted, so a server and a bundle both answer at once. Each near problem is a scenario of how the
configs may fare here. The first config is the best on average, and each later one covers what those before
it leave open.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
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
_OF_SCALED_BLOCKS = 0.5
_OF_IGNORANCE = 0.3

# Costs are logs of slowdowns.
_MOST_COST = math.log(4)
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
) -> Prediction:
    """`read` is asked for the slowdowns of a few of the precedents, and may give none for some."""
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
            return Prediction(_ranked(asked, known), basis_of(asked, known[0][0]))
    return Prediction([], None)


def _ranked(asked: WinnersRequest, known: list[tuple[Neighbor[P], list[ConfigSlowdown]]]) -> list[JsonObject]:
    configs = {e.config_hash: e.config for _, table in known for e in table if e.slowdown != FAILED}
    nearest, fullest = known[0][0], max(len(table) for _, table in known)
    measured = []
    for neighbor, table in known:
        weight = math.exp(-_FALL_PER_DOUBLING * max(neighbor.distance - nearest.distance, 0))
        weight *= 1 if neighbor.differences == nearest.differences else _OF_FARTHER_KIND
        # The best of a partial search may be far from the best there is.
        weight *= math.sqrt(len(table) / fullest)
        least = min(each.slowdown for each in table)
        costs = {e.config_hash: min(math.log(e.slowdown / least), _MOST_COST) for e in table}
        measured.append(_Scenario(weight, costs))
    usual = _usual_costs(measured, configs)
    order = sorted(configs, key=lambda digest: (usual[digest], digest))
    compared = {digest: configs[digest] for digest in order[:_MOST_COMPARED]}
    own = shape_values(asked)
    blocks = _blocks_of(own, compared.values())
    scenarios = []
    for (neighbor, _), (weight, costs) in zip(known, measured, strict=True):
        filled = {digest: costs.get(digest, usual[digest]) for digest in compared}
        theirs = shape_values(neighbor.precedent)
        sizes = {b: (theirs[n], own[n]) for b, n in blocks.items() if is_size(theirs.get(n))}
        scenarios += _with_sizes(_Scenario(weight, filled), compared, sizes)
    effects = _effects(max(measured, key=lambda each: each.weight).costs, compared)
    first = _hedged(scenarios, compared, effects, min(asked.predict, _MOST_HEDGED))
    return [configs[digest] for digest in list(dict.fromkeys(first + order))[: asked.predict]]


def _usual_costs(scenarios: list[_Scenario], digests: Iterable[str]) -> dict[str, float]:
    """Weighted means, which lean towards a poor cost where little is known."""
    doubt = _OF_IGNORANCE * max(each.weight for each in scenarios)
    usual = {}
    for digest in digests:
        total, weights = doubt * _UNTRIED_COST, doubt
        for weight, costs in scenarios:
            if digest in costs:
                total, weights = total + weight * costs[digest], weights + weight
        usual[digest] = total / weights
    return usual


def _blocks_of(shape: dict[str, Any], configs: Iterable[JsonObject]) -> dict[str, str]:
    """For each parameter that is named after a size, that size's name."""
    parameters = sorted({name for config in configs for name, value in config.items() if is_size(value)})
    sizes = [name for name, value in shape.items() if is_size(value) and "." not in name]
    return {b: name for b in parameters for name in sizes if b != name and is_block_of(b, name)}


def _with_sizes(
    scenario: _Scenario, configs: dict[str, JsonObject], sizes: dict[str, tuple[int, int]]
) -> list[_Scenario]:
    """Where a block's size has changed from one value to another, the best block may stay or follow it."""
    steps = {block: math.log2(new) - math.log2(old) for block, (old, new) in sizes.items() if old != new}
    if not steps:
        return [scenario]
    logs = {
        digest: {block: math.log2(config[block]) for block in steps if is_size(config.get(block))}
        for digest, config in configs.items()
    }
    tried = {block: sorted({each[block] for each in logs.values() if block in each}) for block in steps}
    rest = {c: repr(sorted(i for i in configs[c].items() if i[0] not in logs[c])) for c in configs}
    digest_of = {(rest[digest], *logs[digest].items()): digest for digest in configs}
    stayed = dict(scenario.costs)
    for digest, own in logs.items():
        for block, value in own.items():
            before, after = (max(value - math.log2(size), 0) for size in sizes[block])
            stayed[digest] += _OVERHANG_COST * max(after - before, 0)
    followed = {digest: cost + _UNSCALED_COST for digest, cost in stayed.items()}
    for digest, own in logs.items():
        moved = [(block, _closest(tried[block], value + steps[block])) for block, value in own.items()]
        if scaled := digest_of.get((rest[digest], *moved)):
            followed[scaled] = min(followed[scaled], scenario.costs[digest])
    share = _OF_SCALED_BLOCKS / (1 + _OF_SCALED_BLOCKS)
    return [_Scenario(scenario.weight * (1 - share), stayed), _Scenario(scenario.weight * share, followed)]


def _closest(values: list[float], wanted: float) -> float:
    return min(values, key=lambda each: abs(each - wanted))


def _effects(costs: dict[str, float], configs: dict[str, JsonObject]) -> dict[str, float]:
    """How much each parameter matters, among configs that differ in nothing else."""
    texts = {c: {n: repr(v) for n, v in sorted(configs[c].items())} for c in configs if c in costs}
    groups: dict[tuple[str, ...], list[float]] = defaultdict(list)
    for digest, values in texts.items():
        for name in values:
            groups[name, *(text for other, text in values.items() if other != name)].append(costs[digest])
    gaps = defaultdict(list)
    for (name, *_), group in groups.items():
        if len(group) > 1:
            gaps[name].append(max(group) - min(group))
    return {name: median(each) for name, each in gaps.items()}


def _hedged(
    scenarios: list[_Scenario], configs: dict[str, JsonObject], effects: dict[str, float], count: int
) -> list[str]:
    total = sum(each.weight for each in scenarios)
    left = {digest: [weight / total * costs[digest] for weight, costs in scenarios] for digest in configs}
    means = {digest: sum(costs) for digest, costs in left.items()}
    likeness = dict.fromkeys(left, 0.0)
    reached = [math.inf] * len(scenarios)
    chosen: list[str] = []
    while left and len(chosen) < count:
        scores = {
            digest: sum(map(min, reached, costs))
            + _SHARE_OF_MEAN * means[digest]
            + _NEAR_COPY_COST * likeness[digest]
            for digest, costs in left.items()
        }
        chosen.append(best := min(scores, key=scores.__getitem__))
        reached = list(map(min, reached, left.pop(best)))
        for digest in left:
            one, two = configs[best], configs[digest]
            gap = sum([effects.get(n, _USUAL_EFFECT) for n in one | two if one.get(n) != two.get(n)])
            likeness[digest] = max(likeness[digest], math.exp(-gap / (2 * _USUAL_EFFECT)))
    return chosen
