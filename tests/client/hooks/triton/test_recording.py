import re

import pytest


@pytest.fixture(scope="module")
def job(capture_job):
    return capture_job("triton_search.py", "cpu", TRITON_INTERPRET="0")


def test_timings_from_a_cache_are_not_recorded_again(job):
    assert job.report["replayed"] == job.report["default"]
    assert [run["results"] for run in job.runs] == [4, 4]


def test_each_timing_is_the_one_that_triton_ranked(job):
    timings = job.report["default"]["timings"]
    timed = [result for result in job.of(job.runs[0]) if result["status"] == "ok"]
    assert [result["config"]["BLOCK"] for result in timed] == [256, 1024]
    for result in timed:
        median, low, high = timings[str(result["config"]["BLOCK"])]
        assert result["latency_ms"] == median
        assert result["facts"] == {"p20_ms": low, "p80_ms": high}
        assert result["samples"] >= 1
        assert result["samples"] == 1 or 0 <= result["spread_ms"] <= high - low
        assert (result["registers"], result["spills"]) == (40, 2)
        assert result["compile_s"] > 0


def test_a_failure_has_the_cause_that_triton_drops(job):
    asserted, _, _, too_big = job.of(job.runs[0])
    assert asserted["status"] == "compile_error"
    assert "planted assertion" in asserted["error"]
    assert too_big["status"] == "out_of_resources"
    assert int(re.search(r"shared memory, Required: (\d+)", too_big["error"])[1]) > 256 * 1024


def test_the_problem_is_named_as_a_sweep_would_name_it(job):
    result = job.of(job.runs[0])[1]
    assert (result["kernel"], result["model"], result["tuner"]) == ("scale", "tiny", "triton")
    assert result["key"] == {"n": 2**20, "dtypes": ["torch.float32", "torch.float32"]}
    assert result["config"] == {"BLOCK": 256, "STAGES": 1, "num_warps": 8, "num_stages": 3}
    assert result["kernel_hash"] == job.report["sweep_hash"]
    assert result["kernel_path"].endswith("triton_search.py")
    assert "def scale(" in job.sources["scale"]
    assert "def doubled(" in job.sources["scale"]


def test_the_timing_method_is_found_inside_a_users_benchmarker(job):
    assert [run["timing"] for run in job.runs] == [
        {"statistic": "median", "cache": "flushed", "launch": "eager"},
        {"statistic": "min", "cache": "flushed", "launch": "eager"},
    ]
    assert job.of(job.runs[1])[1]["latency_ms"] == job.report["min"]["timings"]["256"][0]
    assert all(run["finished_at"] for run in job.runs)
