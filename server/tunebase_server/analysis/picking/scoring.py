"""Fits each way of picking configs, and scores it on problems that it was not fitted on."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from tunebase._heuristic.picker import Picker
from tunebase._heuristic.tree_source import tree_outline
from tunebase._model.identity import canonical_json
from tunebase._model.records import JsonObject
from tunebase_server.analysis.picking.heuristic import ENOUGH_SHARE, HeuristicOptions, MethodScore
from tunebase_server.analysis.picking.rules import learned_rule, tree_rule
from tunebase_server.analysis.picking.sets import best_set, near_best, smallest_set
from tunebase_server.analysis.picking.table import Floats, SlowdownTable

FOLDS = 5
_CONTENDS_WITHIN = 1.02
_MOST_CANDIDATES = 64
_TREE_CONFIGS = 8

# The columns to choose from, and the rule that does. With no rule, all of them are timed.
Fit = tuple[list[int], JsonObject | None]
# What to fit on, and the rows held out.
Fold = tuple[SlowdownTable, list[int]]


def fit(method: str, table: SlowdownTable, options: HeuristicOptions) -> Fit:
    most = options.max_configs
    if method == "single":
        columns = (table.common or table.working)[:1]
        return columns, tree_rule(table, columns, 0)
    if method == "set":
        columns = smallest_set(table, options.goal)
        return best_set(table, most) if most and len(columns) > most else columns, None
    if method == "tree":
        columns = best_set(table, min(most or _TREE_CONFIGS, _TREE_CONFIGS))
        return columns, tree_rule(table, columns, options.depth)
    columns = near_best(table, _CONTENDS_WITHIN, most or _MOST_CANDIDATES)
    return columns, learned_rule(table, columns)


def shapes_of(table: SlowdownTable) -> list[list[int]]:
    """The rows of each distinct key."""
    rows = defaultdict(list)
    for row, key in enumerate(table.keys):
        rows[canonical_json(key)].append(row)
    return list(rows.values())


def held_out_of(table: SlowdownTable, rows: list[int]) -> Fold:
    """Nothing is fitted on these rows, nor on any other row of the same kernel and input."""
    identities = [each.identity for each in table.origins] or list(map(canonical_json, table.keys))
    taken = {identities[row] for row in rows}
    return table.rows(row for row, identity in enumerate(identities) if identity not in taken), rows


def folds_of(table: SlowdownTable, count: int, seed: int = 0) -> Iterator[Fold]:
    """Problems with one key are held out together."""
    shapes = shapes_of(table)
    order = np.random.default_rng(seed).permutation(len(shapes))
    for fold in range(min(count, len(shapes))):
        rows = [row for shape in order[fold::count] for row in shapes[shape]]
        training, _ = held_out_of(table, rows)
        # One generated kernel on several sizes leaves no other kernel to fit on.
        yield training if training.keys else table.rows(sorted({*range(len(table.keys))} - {*rows})), rows


def picks_of(fitted: Fit, table: SlowdownTable, rows: Iterable[int]) -> dict[int, int]:
    """The column that is used on each row."""
    columns, rule = fitted
    if rule:
        picker = Picker(rule)
        return {row: columns[picker.rank(table.keys[row])[0][2]] for row in rows}
    outcomes = {row: table.slowdowns[row, columns] for row in rows}
    return {row: columns[np.lexsort((each, np.isinf(each)))[0]] for row, each in outcomes.items()}


def scored(method: str, table: SlowdownTable, options: HeuristicOptions) -> tuple[MethodScore, Fit, float]:
    """A cross-validated score, the fit on all problems, and the mean cost with failed and untried picks."""
    picks: dict[int, int] = {}
    for training, held_out in folds_of(table, FOLDS):
        picks |= picks_of(fit(method, training, options), table, held_out)
    fitted = fit(method, table, options)
    cost = float(table.costs[list(picks), list(picks.values())].mean())
    return score_of(method, fitted, table, picks), fitted, cost


def score_of(method: str, fitted: Fit, table: SlowdownTable, picks: dict[int, int]) -> MethodScore:
    columns, rule = fitted
    slowdowns = table.slowdowns[list(picks), list(picks.values())]
    baselines = np.array([table.origins[row].baseline_slowdown if table.origins else np.nan for row in picks])
    timed = slowdowns[np.isfinite(slowdowns)]
    is_compared = np.isfinite(slowdowns) & np.isfinite(baselines)
    return MethodScore(
        method=method,
        timings=0 if rule else len(columns),
        geomean=_geomean(timed),
        worst=max(timed.tolist(), default=None),
        scored=len(timed),
        problems=len(picks),
        share=len(timed) / len(picks),
        covers_enough=len(timed) / len(picks) >= ENOUGH_SHARE,
        failed=int(np.isinf(slowdowns).sum()),
        untried=int(np.isnan(slowdowns).sum()),
        compared=int(is_compared.sum()),
        baseline_geomean=_geomean(baselines[is_compared]),
        baseline_worst=max(baselines[is_compared].tolist(), default=None),
        speedup=_geomean(baselines[is_compared] / slowdowns[is_compared]),
        configs=[table.configs[column] for column in columns],
        tree=tree_outline(rule) if rule and method == "tree" else None,
    )


def _geomean(ratios: Floats) -> float | None:
    return float(np.exp(np.log(ratios).mean())) if len(ratios) else None
