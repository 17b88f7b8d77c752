"""How close `heuristic`, `suggest` and `--budget` come to the best config, on shapes that they have not seen.

    python benchmarks/model_quality.py --db results.db --kernel matmul --folds 8
    python benchmarks/model_quality.py --db results.db --kernel fused_moe      # leaves one shape out

Import the sweeps first. It also times a generated pick.py, and exits with 1 if a target is missed.
"""

import argparse
import sys
import time
import timeit
from collections import defaultdict

import numpy as np

from tunebase._heuristic.pick_file import pick_source
from tunebase._heuristic.picker import Picker, leaves, term_values
from tunebase._heuristic.prediction import predict
from tunebase._model.lookup import WinnersRequest
from tunebase._model.precedent import ConfigSlowdown, Precedent
from tunebase_server.analysis.picking.heuristic import HeuristicOptions
from tunebase_server.analysis.picking.rules import learned_rule
from tunebase_server.analysis.picking.scoring import fit, folds_of
from tunebase_server.analysis.picking.table import table_of
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.reports.reader import ReadBudget, ResultReader

TARGETS = {"heuristic, no timing": (1.03, 1.25), "suggest, 8 timed": (1.005, np.inf)}
TARGETS_OF_KERNEL = {"softmax": {"heuristic, no timing": (1.025, np.inf)}}
PICK_TARGET_US = 20


def picks_of(training, keys):
    """For each method, the columns that it would try on each key."""
    methods = {
        "best single config": fit("single", training, HeuristicOptions()),
        "depth-4 tree over 8 configs": fit("tree", training, HeuristicOptions(depth=4)),
        "heuristic, no timing": fit("learned", training, HeuristicOptions()),
    }
    for name, (columns, rule) in methods.items():
        yield name, [[columns[Picker(rule).rank(key)[0][2]]] for key in keys]
    known, asked = (
        np.array([term_values(rule["key_terms"], leaves(key)) for key in each])
        for each in (training.keys, keys)
    )
    nearest = [np.linalg.norm(known - point, axis=1).argmin() for point in asked]
    yield "winner of the nearest shape", [[training.costs[row].argmin()] for row in nearest]
    picker = Picker(learned_rule(training, training.working))
    ranked = [[training.working[each[2]] for each in picker.rank(key)] for key in keys]
    predicted = [predicted_columns(training, key) for key in keys]
    for count in 1, 4, 8:
        yield f"suggest, {count} timed", [each[:count] for each in ranked]
        yield f"--budget {count}, no model", [each[:count] for each in predicted]
    leads = [min(few, key=order.index) for few, order in zip(predicted, ranked, strict=True)]
    yield "--budget 1, with the model", [[each] for each in leads]


def predicted_columns(training, key):
    """What a look-up predicts, with no fitted model."""
    precedents = [Precedent(kernel="kernel", key=each) for each in training.keys]

    def read(precedent):
        row = zip(
            training.hashes, training.configs, training.slowdowns[precedents.index(precedent)], strict=True
        )
        return [ConfigSlowdown(*each) for each in row if not np.isnan(each[2])]

    asked = WinnersRequest(kernel="kernel", key=key, predict=8)
    configs = predict(asked, precedents, lambda some: [*map(read, some)]).configs
    return [training.configs.index(each) for each in configs]


def time_pick(table):
    source, module = pick_source(fit("learned", table, HeuristicOptions())[1]), {}
    started = time.process_time()
    exec(source, module)
    loaded = time.process_time()
    pick, key = module["pick"], table.keys[0]
    pick(**key)
    first_ms = (time.process_time() - loaded) * 1e3
    later_us = min(timeit.repeat(lambda: pick(**key), number=1000, repeat=20)) * 1e3
    print(
        f"pick.py: {len(source) / 1024:.0f} KiB, loads in {(loaded - started) * 1e3:.0f} ms, "
        f"first call {first_ms:.1f} ms, later calls {later_us:.1f} µs (target {PICK_TARGET_US})"
    )
    return later_us < PICK_TARGET_US


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--db", required=True)
    parser.add_argument("--kernel", required=True)
    parser.add_argument("--folds", type=int, help="default: one for each shape")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with Database(options.db).snapshot() as connection:
        reader = ResultReader(connection, ReadBudget(results=10**9, problems=10**9))
        table = table_of(reader.whole_problems(Filters({"kernel": [options.kernel]})))
    if len(table.keys) < 2:
        sys.exit(f"{options.kernel} has timings on fewer than two shapes.")

    slowdowns = defaultdict(list)
    for training, held_out in folds_of(table, options.folds or len(table.keys), options.seed):
        for name, picks in picks_of(training, [table.keys[row] for row in held_out]):
            slowdowns[name] += [table.costs[r, tried].min() for r, tried in zip(held_out, picks, strict=True)]
    print(f"{options.kernel}: {len(table.keys)} shapes, {len(table.configs)} working configs")
    print(f"{'method':30}geomean  worst")
    are_met = []
    for name, costs in sorted(slowdowns.items(), key=lambda each: -np.mean(each[1])):
        geomean, worst = np.exp([np.mean(costs), np.max(costs)])
        target = TARGETS_OF_KERNEL.get(options.kernel, TARGETS).get(name)
        are_met.append(not target or (geomean <= target[0] and worst <= target[1]))
        verdict = f"  target {'met' if are_met[-1] else 'MISSED'}" if target else ""
        print(f"{name:30}{geomean:7.4f}{worst:7.3f}{verdict}")
    sys.exit(not (time_pick(table) and all(are_met)))


if __name__ == "__main__":
    main()
