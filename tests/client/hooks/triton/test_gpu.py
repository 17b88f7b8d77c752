import pytest

pytestmark = pytest.mark.gpu


def test_triton_is_recorded_on_a_gpu(capture_job):
    job = capture_job("triton_search.py", "cuda", TRITON_INTERPRET="0")
    assert [run["timing"] for run in job.runs] == [
        {"statistic": "median", "cache": "flushed", "launch": "eager"},
        {"statistic": "min", "cache": "flushed", "launch": "eager"},
        {"statistic": "median", "cache": "warm", "launch": "graph"},
    ]
    for run, search in zip(job.runs, ("default", "min", "graph"), strict=True):
        assert run["device"] == job.report["gpu"]
        assert run["gpu"]["uuid"]
        assert run["versions"].keys() & {"cuda", "rocm"}
        results = job.of(run)
        assert [result["status"] for result in results] == ["compile_error", "ok", "ok", "out_of_resources"]
        for result in results[1:3]:
            timing = job.report[search]["timings"][str(result["config"]["BLOCK"])]
            assert result["latency_ms"] == timing[0]
            assert result["registers"] > 0
            assert result["samples"] > 1
            assert result["spread_ms"] >= 0
            assert result["kernel_hash"] == job.report["sweep_hash"]
