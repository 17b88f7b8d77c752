import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def report(fleet, tmp_path_factory):
    folder = tmp_path_factory.mktemp("helion")
    caches = {name: str(folder / name) for name in ("TUNEBASE_HOME", "TORCHINDUCTOR_CACHE_DIR")}
    done = subprocess.run(
        [sys.executable, Path(__file__).parents[1] / "jobs" / "reuse_helion.py", fleet.url],
        env=os.environ | caches | {"TRITON_INTERPRET": "1"},
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize(
    "step",
    [
        "again",
        "through a cache",
        "given again",
        "given one more again",
        "from a bundle",
        "that constant again",
    ],
)
def test_a_winner_is_taken_with_no_timing_and_the_output_is_right(report, step):
    assert (report[step]["timings"], report[step]["is_right"]) == (0, True)


@pytest.mark.parametrize("step", ["first", "given", "another constant", "failing"])
def test_a_miss_or_a_failing_winner_means_a_search(report, step):
    assert report[step]["timings"] > 1
    assert report[step]["is_right"]


def test_each_search_is_reported_once(report, fleet):
    steps = ("first", "again", "through a cache", "given one more", "seeded", "failing")
    found = [fleet.items("searches", model=f"helion: {step}", tuner="helion") for step in steps]
    assert [(each["outcome"], each["detail"], each["configs"] > 0) for (each,) in found] == [
        ("missed", None, True),
        ("reused", None, False),
        ("reused", None, False),
        ("missed", "extended", True),
        ("predicted", None, True),
        ("missed", "refused", True),
    ]
    assert found[1][0]["saved_s"] > 0


def test_a_config_that_was_added_is_timed_against_the_winner_alone(report):
    assert report["given one more"]["timings"] == 2


def test_a_prediction_is_where_a_search_starts_or_with_no_budget_its_answer(report, fleet):
    assert report["seed"] in [each["config"] for each in fleet.items("results", model="helion: seeded")]
    assert report["seeded"]["timings"] > 1
    assert (report["budget 0"]["timings"], report["budget 0"]["is_right"]) == (0, True)
    assert report["budget 0"]["config"]["num_warps"] == 16


def test_a_prediction_that_fails_the_accuracy_check_is_not_taken_untimed(report):
    assert report["wrong prediction"]["timings"] > 1
    assert report["wrong prediction"]["is_right"]


def test_a_barred_config_is_left_out_of_a_search(report, fleet):
    results = fleet.items("results", model="helion: barred")
    assert {each["status"] for each in results if each["config"] in report["bars"]} == {"skipped"}
    assert report["barred"]["is_right"]


def test_strides_and_settings_set_searches_apart_but_a_seed_does_not(report):
    found = report["specializations"]
    assert found["seed"] == found["plain"]
    assert len(set(found.values())) == 3


def test_a_config_must_lie_in_the_kernels_space(report):
    assert report["accepted"] == ["none", "in range"]
