"""The rules behind `heuristic` and `suggest`, and the module that is written from them."""

import csv
import gzip
import itertools
import json
import math
import random
import re
import subprocess
import sys

import numpy as np
import pytest

from tunebase import TunebaseError
from tunebase._heuristic.pick_file import pick_source
from tunebase._heuristic.picker import Picker, descend
from tunebase_server.analysis.picking import rules
from tunebase_server.analysis.picking.features import features_of
from tunebase_server.analysis.picking.heuristic import GOAL_OF_SET, HeuristicOptions
from tunebase_server.analysis.picking.scoring import fit, folds_of, scored
from tunebase_server.analysis.picking.sets import smallest_set
from tunebase_server.analysis.picking.table import SlowdownTable

BLOCKS = [{"BLOCK_M": 2**power} for power in range(3, 8)]
SIZES = [{"M": 2**power * 16 + extra} for power in range(3, 8) for extra in (-8, 0, 8)]


def table(keys, configs, latency):
    latencies = np.array([[latency(key, config) for config in configs] for key in keys], dtype=float)
    return SlowdownTable(
        keys, configs, list(map(str, configs)), latencies / np.nanmin(latencies, axis=1)[:, None]
    )


def sixteen_tiles(key, config):
    return 1 + abs(math.log2(key["M"] / config["BLOCK_M"] / 16))


def pick_of(method, fitted_on, remarks=(), **options):
    module = {}
    exec(pick_source(fit(method, fitted_on, HeuristicOptions(**options))[1], remarks), module)
    return module["pick"]


def test_the_copied_trees_predict_what_scikit_learn_does(monkeypatch):
    models = []
    regressor = rules.HistGradientBoostingRegressor
    monkeypatch.setattr(
        rules, regressor.__name__, lambda **options: models.append(regressor(**options)) or models[0]
    )
    features = np.random.default_rng(0).integers(0, 9, (300, 3)).astype(float)
    trees = rules._boosted(features, np.sin(features).sum(axis=1))
    assert [descend(trees, row) for row in features] == pytest.approx(models[0].predict(features), abs=1e-3)


@pytest.mark.parametrize(
    ("size", "block"), [("M", "BLOCK_SIZE_M"), ("n", "BN"), ("x", "XBLOCK"), ("r0_", "R0_BLOCK")]
)
def test_a_size_is_paired_with_the_block_of_its_name(size, block):
    found = features_of([{size: n, "other": n} for n in (1, 2)], [{block: n, "num_warps": n} for n in (1, 2)])
    paths = [term["path"] for term in found["key_terms"] + found["config_terms"]]
    assert [(paths[one], paths[other]) for one, other in found["pairs"]] == [(size, block)]


@pytest.mark.parametrize("method", ["tree", "learned"])
def test_a_pick_copes_with_any_key(method):
    pick = pick_of(method, table(SIZES, BLOCKS, sixteen_tiles))
    assert pick(M=500) == pick(M=500.0, extra=[{}]) == pick(M="500") == {"BLOCK_M": 32}
    assert pick(M=10**400) == {"BLOCK_M": 128}
    for odd in (None, 0, -5, math.nan, math.inf, "s0", [1, [2]], {"a": {}}, object()):
        assert pick(M=odd) in BLOCKS
    pick(M=500).clear()
    assert pick(M=500) == {"BLOCK_M": 32}


@pytest.mark.parametrize("method", ["tree", "learned"])
def test_texts_and_nested_members_are_learned_from(method):
    keys = [
        {"dtypes": [kind], "of": {"sizes": [[n, 2]]}} for kind in ("fp16", "fp32") for n in (1, 2, 64, 99)
    ]
    configs = [{"kind": kind, "blocks": [block]} for kind in ("fp16", "fp32") for block in (1, 64)]

    def latency(key, config):
        is_large = key["of"]["sizes"][0][0] > 8
        return 1 + (config["kind"] != key["dtypes"][0]) + ((config["blocks"] == [64]) != is_large)

    pick = pick_of(method, table(keys, configs, latency))
    assert pick(dtypes=("fp32",), of={"sizes": [(80, 2)]}) == {"kind": "fp32", "blocks": [64]}
    assert pick(dtypes=["fp16"], of={"sizes": [[1, 2]]}) == {"kind": "fp16", "blocks": [1]}


@pytest.mark.parametrize("method", ["single", "tree", "learned"])
def test_a_config_is_avoided_where_it_failed(method):
    def latency(key, config):
        return math.inf if config["BLOCK_M"] == 8 and key["M"] > 1500 else config["BLOCK_M"]

    pick = pick_of(method, table(SIZES, BLOCKS, latency))
    assert pick(M=2048) == pick(M=9000) == {"BLOCK_M": 16}
    assert pick(M=128) == {"BLOCK_M": 16 if method == "single" else 8}


def test_sparse_kernels_keep_to_configs_that_ran_with_their_key_members():
    keys = [{"x": 2**n} for n in range(6)] + [{"x": 2**n, "r0_": 64} for n in range(6)]
    configs = [{"XBLOCK": 1}, {"XBLOCK": 2}, {"XBLOCK": 1, "R0_BLOCK": 8}, {"XBLOCK": 2, "R0_BLOCK": 8}]
    sparse = table(
        keys, configs, lambda key, config: config["XBLOCK"] if len(key) == len(config) else math.nan
    )
    pick = pick_of("learned", sparse)
    assert (pick(x=999), pick(x=999, r0_=5)) == (configs[0], configs[2])
    single = scored("single", sparse, HeuristicOptions())[0]
    assert single.untried >= 6
    assert single.scored == 12 - single.untried


def test_scores_are_of_held_out_keys():
    keys = [{"name": str(n)} for n in range(5)] * 2
    unlearnable = table(keys, [{"B": n} for n in range(5)], lambda k, c: 1 + (str(c["B"]) != k["name"]))
    for method in ("set", "tree"):
        assert scored(method, unlearnable, HeuristicOptions(depth=8))[0].geomean == pytest.approx(2)


def test_the_smallest_set_is_smaller_than_a_greedy_one():
    covers = [{0, 1, 2}, {3, 4, 5}, {0, 1, 3, 4}]
    covered = table([{"n": n} for n in range(6)], [0, 1, 2], lambda key, c: 1 + (key["n"] not in covers[c]))
    assert sorted(smallest_set(covered, 1.1)) == [0, 1]
    assert len(smallest_set(covered, 2)) == 1


def test_stored_text_stays_text_in_a_module_that_needs_no_package(tmp_path):
    text = '\'"""\\\r\n\x00\u2028é\nraise SystemExit(3) # coding: utf-7'
    keys, configs = [{text: n} for n in (text, "b")], [{text: n} for n in (text, "b")]
    rule = fit("tree", table(keys, configs, lambda key, config: 1 + (key != config)), HeuristicOptions())[1]
    (tmp_path / "pick.py").write_text(pick_source(rule, [text, text]))
    script = f"import json, pick; print(json.dumps(pick.pick(**{keys[0]!a})))"
    printed = subprocess.check_output([sys.executable, "-S", "-E", "-c", script], cwd=tmp_path)
    assert json.loads(printed) == configs[0]
    module = {}
    exec(pick_source(rule | {"kind": "set"}, [text]), module)
    assert module["configs"] == configs
    with pytest.raises(TunebaseError, match="Upgrade"):
        pick_source(rule | {"version": 3})


def test_a_written_tree_picks_as_the_scored_one_does():
    draws = random.Random(0)
    values = {
        "M": [1, 7, 100, 101, 4096, 10**9],
        "if": [0, 0.25, 0.5, -3, True],
        "found": ["a", "b", "c"],
        "a.b": [None, 2, 50, "text"],
        "a b": [None, [1, 2], [64], [3, "x"]],
    }
    keys = [{name: draws.choice(each) for name, each in values.items()} for _ in range(60)]
    noisy = table(
        keys, BLOCKS, lambda key, config: draws.choice([1, 1.5, 2, 3, 5, 8, 13, 21] * 4 + [math.inf])
    )
    rule = fit("tree", noisy, HeuristicOptions(depth=8))[1]
    source, module, picker = pick_source(rule), {}, Picker(rule)
    assert all(test in source for test in ("if M <= ", "if key_if <= ", "if found_ ", " is None"))
    assert "Picker" not in source
    exec(source, module)
    edges = [
        size + step for size in map(float, re.findall(r"<= (\S+):", source)) for step in (-1, 0, 0.001, 1)
    ]
    odd = [None, "500", "new", math.nan, 10**400, *edges]
    for _ in range(2000):
        key = {name: draws.choice(draws.choice([each, each, odd])) for name, each in values.items()}
        assert module["pick"](**key) == picker.pick(key), key


def test_the_targets_hold_on_held_out_shapes_of_a_real_sweep(real_data):
    def members(row, prefix):
        return {name.removeprefix(prefix): int(row[name]) for name in row if name.startswith(prefix)}

    with gzip.open(real_data / "sweeps" / "matmul-h100.csv.gz", "rt") as file:
        shapes = [
            list(rows) for _, rows in itertools.groupby(csv.DictReader(file), lambda r: members(r, "key."))
        ]
    latencies = np.array([[row["latency_ms"] or "inf" for row in rows] for rows in shapes], dtype=float)
    keys, configs = [members(rows[0], "key.") for rows in shapes], [members(r, "config.") for r in shapes[0]]
    whole = SlowdownTable(keys, configs, [], latencies / latencies.min(axis=1)[:, None])
    short = scored("set", whole, HeuristicOptions(goal=GOAL_OF_SET))[0]
    assert (len(short.configs), short.share) == (7, 1)
    assert short.geomean <= 1.018
    training, held_out = next(folds_of(whole, 3))
    columns, rule = fit("learned", training, HeuristicOptions())
    picks = [whole.costs[row, columns[Picker(rule).rank(keys[row])[0][2]]] for row in held_out]
    assert np.exp(np.mean(picks)) <= 1.03
    assert np.exp(max(picks)) <= 1.25
    ranked = Picker(rules.learned_rule(training, training.working))
    eights = [[training.working[each[2]] for each in ranked.rank(keys[row])[:8]] for row in held_out]
    best = [whole.costs[row, eight].min() for row, eight in zip(held_out, eights, strict=True)]
    assert np.exp(np.mean(best)) <= 1.005
