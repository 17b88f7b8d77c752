"""Fits each way of picking configs, and scores it on shapes that it was not fitted on."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from tunebase._heuristic.picker import ABSENT, Picker
from tunebase._model.identity import canonical_json
from tunebase._model.records import JsonObject
from tunebase_server.analysis.picking.heuristic import HeuristicOptions, MethodScore
from tunebase_server.analysis.picking.rules import learned_rule, tree_rule
from tunebase_server.analysis.picking.sets import best_set, near_best, smallest_set
from tunebase_server.analysis.picking.table import SlowdownTable

FOLDS = 5
_CONTENDS_WITHIN = 1.02
_MOST_CANDIDATES = 64
_TREE_CONFIGS = 8

# The columns to choose from, and the rule that does. With no rule, all of them are timed.
Fit = tuple[list[int], JsonObject | None]


def fit(method: str, table: SlowdownTable, options: HeuristicOptions) -> Fit:
    most = options.max_configs
    if method == "single":
        return table.working[:1], tree_rule(table, table.working[:1], 0)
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


def folds_of(table: SlowdownTable, count: int, seed: int = 0) -> Iterator[tuple[SlowdownTable, list[int]]]:
    """What to fit on, and the rows held out. Problems with one key are held out together."""
    shapes = shapes_of(table)
    order = np.random.default_rng(seed).permutation(len(shapes))
    for fold in range(min(count, len(shapes))):
        held_out = [row for shape in order[fold::count] for row in shapes[shape]]
        yield table.rows(sorted(set(range(len(table.keys))) - set(held_out))), held_out


def scored(
    method: str, table: SlowdownTable, options: HeuristicOptions
) -> tuple[MethodScore, JsonObject | None, float]:
    """A method's score, its rule fitted on all problems, and its mean cost with failed and untried picks."""
    picks = np.zeros(len(table.keys), dtype=int)
    for training, held_out in folds_of(table, FOLDS):
        columns, rule = fit(method, training, options)
        picker = Picker(rule) if rule else None
        for row in held_out:
            if picker:
                picks[row] = columns[picker.rank(table.keys[row])[0][2]]
            else:
                outcomes = table.slowdowns[row, columns]
                picks[row] = columns[np.lexsort((outcomes, np.isinf(outcomes)))[0]]
    rows = np.arange(len(picks))
    slowdowns = table.slowdowns[rows, picks]
    timed = slowdowns[np.isfinite(slowdowns)]
    columns, rule = fit(method, table, options)
    report = MethodScore(
        method=method,
        timings=0 if rule else len(columns),
        geomean=float(np.exp(np.log(timed).mean())) if len(timed) else None,
        worst=float(timed.max()) if len(timed) else None,
        scored=len(timed),
        failed=int(np.isinf(slowdowns).sum()),
        untried=int(np.isnan(slowdowns).sum()),
        configs=[table.configs[column] for column in columns],
        tree=_lines(rule, rule["trees"][0]) if rule and method == "tree" else None,
    )
    return report, rule, float(table.costs[rows, picks].mean())


def _lines(rule: JsonObject, node: Any) -> list[str]:
    if not isinstance(node, list):
        return [f"use {json.dumps(rule['candidates'][node]['config'])}"]
    term, threshold, low, high = rule["key_terms"][node[0]], *node[1:]
    if term["equals"] is not None:
        test = f"!= {json.dumps(term['equals'])}"
    elif term["default"] == ABSENT and threshold < ABSENT / 8:
        test = "is absent"
    else:
        test = f"<= {2**threshold if threshold >= 0 else 2 - 2**-threshold:.6g}"
    low, high = ([f"    {line}" for line in _lines(rule, side)] for side in (low, high))
    return [f"if {term['path']} {test}:", *low, "else:", *high]
