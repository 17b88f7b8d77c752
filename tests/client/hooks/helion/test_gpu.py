import pytest

pytestmark = pytest.mark.gpu


def test_helion_is_recorded_on_a_gpu(capture_job):
    job = capture_job("helion_search.py", "cuda", TRITON_INTERPRET="0")
    (run,) = job.runs  # The second search was answered by Helion's cache.
    assert (run["tuner"], run["algorithm"], run["device"]) == ("helion", "PatternSearch", job.report["gpu"])
    assert run["facts"]["selected"] == job.report["selected"]
    assert run["search_space"]["size"] > run["search_space"]["tested"] > 1
    timed = [result for result in job.results if result["status"] == "ok" and result["stage"] == "screen"]
    assert 1 < len(timed) <= job.report["tested"][0] <= sum(each["stage"] == "screen" for each in job.results)
    for result in timed:
        assert result["key"] == {"input_shapes": [[2**22]] * 2, "dtypes": ["torch.float32"] * 2}
        assert result["latency_ms"] > 0
        assert result["checked"]
    assert any(result["compile_s"] for result in timed)
    assert any(result["stage"] == "final" for result in job.results)
    assert [path.stem for path in job.folder.rglob("HELION_CACHE_DIR/*.best_config")] == [
        run["facts"]["cache_key"]
    ]
    assert list((job.folder / "cwd").iterdir()) == []
