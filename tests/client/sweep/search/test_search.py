"""Searches and shards, with no process and no clock."""

import math
from collections import Counter
from statistics import median

import pytest

from tunebase import Sweep, TunebaseError
from tunebase._model.identity import config_hash
from tunebase.sweep.search.domain import EnumeratedDomain
from tunebase.sweep.search.shards import Shard, ShardAssignment, parse_shard, scheduler_group
from tunebase.sweep.search.strategies import SEARCHES, SearchSetup
from tunebase.sweep.spec.plan import make_plan
from tunebase.sweep.spec.spec import Target

SIZES = [16, 32, 64, 128, 256]
FITS = {"fits": lambda config, key, target: config["M"] <= key["n"]}


def plan_of(space, keys=({"n": 256},), **members):
    return make_plan(
        Sweep(name="k", keys=keys, space=space, inputs=print, run=print, **members), Target("hip")
    )


def test_shards_are_even_on_every_key_whatever_the_order_of_the_space():
    plan = plan_of({"M": SIZES, "N": SIZES, "K": SIZES}, [{"n": 256}, {"n": 32}], rules=FITS)
    split = ShardAssignment(plan, 7)
    for key in plan.keys:
        shares = Counter(split.owner(config_hash(plan.configs[each])) for each in key.candidates)
        assert len(shares) == 7
        assert max(shares.values()) - min(shares.values()) <= 1
    other = ShardAssignment(
        plan_of({"K": SIZES[::-1], "N": SIZES, "M": SIZES}, [{"n": 256}, {"n": 32}], rules=FITS), 7
    )
    assert all(split.owner(each) == other.owner(each) for each in map(config_hash, plan.configs.values()))


def slurm(task, first, last, count, step=1):
    given = {"ID": task, "MIN": first, "MAX": last, "COUNT": count, "STEP": step}
    return {f"SLURM_ARRAY_TASK_{name}": str(value) for name, value in given.items()}


@pytest.mark.parametrize(
    ("text", "environment", "expected"),
    [
        ("1/4", slurm(3, 0, 7, 8), Shard(1, 4)),
        ("auto", slurm(3, 0, 7, 8), Shard(3, 8)),
        ("auto", slurm(8, 1, 8, 8), Shard(7, 8)),
        ("auto", slurm(5, 1, 7, 4, step=2), Shard(2, 4)),
        ("auto/8", slurm(3, 3, 3, 1), Shard(3, 8)),
        ("auto/5", {"JOB_COMPLETION_INDEX": "4"}, Shard(4, 5)),
        ("auto", slurm(2, 1, 9, 3), "not evenly spaced"),
        ("auto/4", slurm(0, 0, 4, 5), "do not fit"),
        ("auto", {"SLURM_ARRAY_TASK_ID": "x"}, "whole number"),
        ("auto", {"JOB_COMPLETION_INDEX": "0"}, "auto/N"),
        ("auto/4", {"JOB_COMPLETION_INDEX": "4"}, "more than 4 completions"),
        ("auto", {}, "neither is set"),
        ("0/0", {}, "takes I/N"),
        ("2", {}, "takes I/N"),
    ],
)
def test_a_shard_is_read_from_the_flag_or_the_scheduler(text, environment, expected):
    if isinstance(expected, Shard):
        assert parse_shard(text, environment) == expected
    else:
        with pytest.raises(TunebaseError, match=expected):
            parse_shard(text, environment)


def test_the_pods_of_an_indexed_job_share_a_group():
    assert scheduler_group({"HOSTNAME": "tune-gemm-3", "JOB_COMPLETION_INDEX": "3"}) == "kubernetes-tune-gemm"
    assert scheduler_group({"HOSTNAME": "gpu-3"}) is None


def latency(config):
    """A bowl, with a cliff of failures."""
    if config.get("M") == 256:
        return None
    return 1 + sum(math.log2(size / 64) ** 2 for size in config.values() if isinstance(size, int))


def searched(plan, search, seed, budget):
    domain = EnumeratedDomain(plan, plan.keys[0], lambda _: True)
    searcher, latencies = SEARCHES[search](SearchSetup(domain, seed, budget, [])), {}
    while len(latencies) < budget and (generation := searcher.propose(latencies)[: budget - len(latencies)]):
        assert len(set(generation) - latencies.keys()) == len(generation)
        latencies |= {each: latency(domain.configs[each]) for each in generation}
    return latencies


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize(
    "space", [[{"M": 16}], [{"M": 256}, {"M": 16, "how": "a"}, {"M": 32, "how": "b"}, {"M": 64, "N": 16}]]
)
def test_a_search_ends_when_it_has_tried_everything(search, space):
    assert sorted(searched(plan_of(space), search, 0, 5)) == list(range(len(space)))


@pytest.mark.parametrize("search", ["random", "tpe"])
def test_the_seed_decides_a_search(search):
    plan = plan_of({"M": SIZES, "N": SIZES, "K": SIZES})
    assert searched(plan, search, 1, 10) == searched(plan, search, 1, 10) != searched(plan, search, 2, 10)


def test_tpe_finds_more_than_random_does():
    plan = plan_of(dict.fromkeys("MNKGH", SIZES))
    best = {
        search: median(min(filter(None, searched(plan, search, seed, 50).values())) for seed in range(3))
        for search in ("random", "tpe")
    }
    assert best["tpe"] < best["random"]
