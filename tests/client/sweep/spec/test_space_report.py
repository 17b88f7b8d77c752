"""What a run stores of its search space."""

import pytest

from tunebase import Sweep
from tunebase.sweep.spec.plan import make_plan
from tunebase.sweep.spec.spec import Target

SIZES = [16, 32, 64, 128, 256]
FITS = {"fits": lambda config, key, target: config["M"] <= key["n"]}


def plan_of(space, keys=({"n": 256},), **members):
    return make_plan(
        Sweep(name="k", keys=keys, space=space, inputs=print, run=print, **members), Target("hip")
    )


def test_the_stored_space_says_what_ruled_out_each_value():
    def pinned(config, target):
        """One stage
        is all there is.

        More words."""
        return config | {"stages": 1}

    rules = FITS | {"no vectors": lambda config, key, target: config["vector"] is not True}
    space = {"M": [16, 32, 64], "stages": [1, 2, 3], "vector": [True, 1]}
    found = plan_of(space, [{"n": 32}, {"n": 16}, {"n": 1}], rules=rules, rewrite=pinned).search_space
    assert (found["rewritten"], found["duplicates"], found["remaining"]) == (12, 12, [2, 1, 0])
    assert found["rules"] == [
        {"reason": "fits", "removed": 12, "empties": [2]},
        {"reason": "no vectors", "removed": 3},
    ]
    assert [
        (
            each["by"],
            each["reason"],
            each["parameters"],
            each["values"],
            each.get("keys"),
            each.get("becomes"),
        )
        for each in found["exclusions"]
    ] == [
        ("rewrite", "One stage is all there is.", ["stages"], [2, 3], None, [1]),
        ("rule", "fits", ["M"], [32], [1], None),
        ("rule", "fits", ["M"], [64], None, None),
        ("rule", "no vectors", ["vector"], [True], None, None),
    ]


def test_a_huge_space_is_sampled_and_claims_no_more_than_the_sample_shows():
    rules = FITS | {"rare": lambda config, key, target: config["long"] % 20 == 0}
    found = plan_of(
        {"M": SIZES, "wide": range(1000), "long": range(2**70)}, [{"n": 128}], rules=rules
    ).search_space
    assert (found["size"], found["sampled"]) == (5000 * 2**70, 10_000)
    assert found["ranges"] == {"long": {"start": 0, "stop": 2**70, "step": 1}}
    assert found["rules"][0]["removed"] == pytest.approx(2000, rel=0.1)
    assert [(each["parameters"], each["values"]) for each in found["exclusions"]] == [(["M"], [256])]
