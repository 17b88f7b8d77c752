import math
import re

import psutil
import pytest


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def job(request, capture_job):
    job = capture_job("fast_triton.py", request.param, flags=["--fast"], TRITON_INTERPRET="0")
    assert job.report["swallowed"] == []
    job.is_on_a_gpu = request.param == "cuda"
    return job


def test_the_pool_compiles_a_kernel_of_main_and_imports_nothing_of_the_program(job):
    # Triton must raise a failed assertion for itself, which takes it no time.
    assert job.report["plain"]["compiled_here"] == [16]
    assert job.report["importers"]
    assert not job.report["pool sees a GPU"]


def test_screens_and_a_final_are_stored_with_the_failures(job):
    results = job.of(job.runs[0])
    assert {(each["config"]["BLOCK"], each["stage"], each["status"]) for each in results} == {
        (16, "screen", "compile_error"),
        (8192, "screen", "out_of_resources"),
        *((block, stage, "ok") for block in (256, 512) for stage in ("screen", "final")),
    }
    screens = [each for each in results if (each["stage"], each["status"]) == ("screen", "ok")]
    assert all(each["samples"] <= 9 and each["compile_s"] > 0 and each["registers"] for each in screens)
    assert job.runs[0]["timing"] == {"statistic": "median", "cache": "flushed", "launch": "eager"}


def test_the_tuner_chooses_the_winner_of_the_final(job):
    finals = {
        each["config"]["BLOCK"]: each["latency_ms"]
        for each in job.of(job.runs[0])
        if each["stage"] == "final"
    }
    search = job.report["plain"]
    assert search["best"] == min(finals, key=finals.get)
    assert search["timings"]["16"] == search["timings"]["8192"] == math.inf
    if job.is_on_a_gpu:
        assert search["is_right"]
        fast, stock = job.report["memory"]
        assert fast <= stock
    else:
        assert search["best"] == 512


def test_a_kernels_own_benchmarker_is_the_judge(job):
    search = job.report["own do_bench"]
    assert (search["timings"], search["compiled_here"]) == ({"256": 5.0, "512": 7.0}, [])


def test_a_subclass_that_calls_bench_itself_has_each_config_timed_when_it_asks(job):
    assert job.report["launched for each call"] == [[256], [512]]


def test_the_pool_compiles_a_notebooks_kernel_with_descriptors_tuples_enums_and_functions(job):
    assert job.report["odd arguments"] == []


def test_tritons_own_cache_gets_the_choice(job):
    assert job.report["cached again"]["timings"] == job.report["cached"]["timings"]
    assert len(job.runs) == 6 + 2 * job.is_on_a_gpu


def test_the_arguments_are_freed_without_the_garbage_collector(job):
    assert job.report["cached"]["is_freed"]


def test_a_search_goes_on_without_the_pool(job):
    assert sorted(job.report["after the pool died"]["compiled_here"]) == [256, 512]
    assert job.said.count("tuning goes on at its usual speed") == 1
    assert re.fullmatch(r"tunebase: tuned \d problems?; \d+\.\d s spent tuning\.", job.said.splitlines()[-1])


def test_the_workers_end_with_their_server(job):
    assert len(job.report["pool"]) > 1
    for pid in job.report["pool"]:
        assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
