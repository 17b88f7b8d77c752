"""Fits the rules that `tunebase._heuristic.picker` applies. A rule is plain JSON."""

import math
from itertools import chain
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from tunebase._heuristic.pick_file import FORMAT, GENERATED_VERSION, VERSION
from tunebase._heuristic.picker import ABSENT, feature_values, leaves, size_of, term_values
from tunebase._model.records import JsonObject
from tunebase_server.analysis.picking.features import features_of, launch_features_of, size_features
from tunebase_server.analysis.picking.table import Floats, SlowdownTable

# The cost is 1 - slowdown ** -_FOCUS. It levels off, so the fit concentrates on configs that may win.
_FOCUS = 2
_TREES = 300
_FEWEST_TREES = 60
_MOST_ROWS = 30_000
# All timings of this many of the best configs are used, and a sample of the rest.
_CONFIGS_IN_FULL = 160
_SHARE_OF_THE_OTHERS = 0.15
_LEAST_COST_SAVED = 0.01
# Kernels differ in more than their traits, so a split for one or two of them is chance.
_FEWEST_IN_A_LEAF = 4


def slowdown_of(cost: float) -> float:
    return float(min(1.0, max(1e-2, 1 - cost)) ** (-1 / _FOCUS))


def learned_rule(table: SlowdownTable, columns: list[int]) -> JsonObject:
    """Boosted trees that predict the cost of any config on any key, to choose among `columns`."""
    rule = _rule("learned", table, columns)
    of_keys = [term_values(rule["key_terms"], leaves(key)) for key in table.keys]
    of_configs = [term_values(rule["config_terms"], leaves(config)) for config in table.configs]
    cells = _cells_to_learn(table)
    values = (feature_values(rule, of_keys[row], of_configs[column]) for row, column in cells)
    features = np.fromiter(chain.from_iterable(values), float).reshape(len(cells), -1)
    if table.is_generated:  # By its very sizes, a tree would only remember a kernel.
        features[:, size_features(rule)] = 0
    costs = 1 - table.slowdowns[cells[:, 0], cells[:, 1]] ** -_FOCUS
    return rule | {"trees": _boosted(features, costs) if rule["config_terms"] else []}


def tree_rule(table: SlowdownTable, columns: list[int], depth: int) -> JsonObject:
    """One tree on the key alone, each of whose splits saves the most slowdown. Depth 0 is a single config."""
    rule = _rule("tree", table, columns)
    values = np.array([term_values(rule["key_terms"], leaves(key)) for key in table.keys])
    tree = _grown(values, table.costs[:, columns], depth, _FEWEST_IN_A_LEAF if table.is_generated else 1)
    # The tree alone decides, so that its `if` and `else` are the whole rule. Its costs count the failures.
    anywhere = {"layouts": list(range(len(rule["layouts"]))), "failed": [], "worked": []}
    return rule | {"trees": [tree], "candidates": [c | anywhere for c in rule["candidates"]], "shapes": []}


def set_rule(table: SlowdownTable, columns: list[int]) -> JsonObject:
    """Its candidates are all to be timed."""
    return tree_rule(table, columns, 0) | {"kind": "set"}


def _rule(kind: str, table: SlowdownTable, columns: list[int]) -> JsonObject:
    working = [table.configs[column] for column in table.working]
    features = (launch_features_of if table.is_generated else features_of)(table.keys, working)
    present = [{name for name, value in key.items() if value is not None} for key in table.keys]
    names = sorted(set().union(*present))
    layouts = sorted({tuple(sorted(each)) for each in present})
    layout_of = np.array([layouts.index(tuple(sorted(each))) for each in present])
    candidates = []
    for column in columns:
        failed, worked = (
            np.flatnonzero(test(table.slowdowns[:, column])) for test in (np.isinf, np.isfinite)
        )
        candidates.append(
            {
                "config": table.configs[column],
                "layouts": np.unique(layout_of[worked]).tolist(),
                "failed": failed.tolist(),
                "worked": worked.tolist() if len(failed) else [],
            }
        )
    has_failures = any(each["failed"] for each in candidates)
    return {
        "format": FORMAT,
        "version": GENERATED_VERSION if table.is_generated else VERSION,
        "kind": kind,
        "key_members": names,
        "layouts": [list(each) for each in layouts],
        **features,
        "candidates": candidates,
        "shapes": [term_values(features["key_terms"], leaves(key)) for key in table.keys if has_failures],
    }


def _cells_to_learn(table: SlowdownTable) -> Any:
    """Rows and columns of timings. Failures are left to the picker, which knows where they happened."""
    draws = np.random.default_rng(0)
    nearness = np.sort(table.costs, axis=0)[:2].mean(axis=0)
    is_wanted = draws.random(table.slowdowns.shape) < _SHARE_OF_THE_OTHERS
    is_wanted[:, np.argsort(nearness, kind="stable")[:_CONFIGS_IN_FULL]] = True
    is_timed = np.isfinite(table.slowdowns)
    is_scarce = is_timed.sum() <= _MOST_ROWS / 5
    cells = np.argwhere(is_timed & (is_wanted | is_scarce | (table.slowdowns < 1.05)))
    return draws.permutation(cells)[:_MOST_ROWS]


def _boosted(features: Floats, costs: Floats) -> list[Any]:
    model = HistGradientBoostingRegressor(
        max_iter=min(_TREES, max(_FEWEST_TREES, len(costs) // 10)),
        max_depth=12,
        min_samples_leaf=min(20, max(1, len(costs) // 100)),
        max_features=0.3,
        early_stopping=False,
        random_state=0,
    )
    with threadpool_limits(1, user_api="openmp"):  # The other cores are for ingest.
        model.fit(features, costs)
    # scikit-learn has no public way to these trees. A test checks that the copy predicts the same.
    trees = [_nested(tree.nodes, 0) for (tree,) in model._predictors]
    return [round(float(costs.mean()), 5), *trees]


def _nested(nodes: Any, place: int) -> Any:
    node = nodes[place]
    if node["is_leaf"]:
        return round(float(node["value"]), 5)
    # Rounded up, so that a value that lies on the threshold stays on its side.
    threshold = float(np.ceil(node["num_threshold"] * 1e4) / 1e4)
    return [int(node["feature_idx"]), threshold, _nested(nodes, node["left"]), _nested(nodes, node["right"])]


def _grown(values: Floats, costs: Floats, depth: int, fewest: int) -> Any:
    totals = costs.sum(axis=0)
    least, split = totals.min() - _LEAST_COST_SAVED, None
    for term in range(values.shape[1] if depth else 0):
        order = np.argsort(values[:, term], kind="stable")
        ordered, below = values[order, term], costs[order].cumsum(axis=0)
        for last in np.flatnonzero(np.diff(ordered) > 1e-9):
            cost = below[last].min() + (totals - below[last]).min()
            if cost < least and fewest <= last + 1 <= len(order) - fewest:
                least, split = cost, (term, _threshold(*map(float, ordered[last : last + 2])))
    if split is None:
        return int(totals.argmin())
    is_low = values[:, split[0]] <= split[1]
    return [*split, *(_grown(values[side], costs[side], depth - 1, fewest) for side in (is_low, ~is_low))]


def _threshold(low: float, high: float) -> float:
    """About halfway between two values of a term, at a round size if there is one."""
    if low == ABSENT:
        return ABSENT + 1
    middle = math.floor(size_of((low + high) / 2))
    for size in float(f"{middle:.2g}"), middle:
        if low <= (value := math.log2(size) if size >= 1 else -math.log2(2 - size)) < high - 1e-9:
            return value
    return (low + high) / 2
