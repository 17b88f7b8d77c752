import pytest

pytestmark = pytest.mark.gpu


def test_kernels_are_saved_from_the_graph_cache_and_beside_cuda_graphs(capture_job, tmp_path):
    job = capture_job("saving_inductor.py", tmp_path, flags=["--verbose"], TRITON_INTERPRET="0")
    report = job.report
    assert report["swallowed"] == []
    assert "not saved" not in job.said
    assert report["graph cache hits"]
    assert report["graphs"]
    assert [each[:2] for each in report["cached"]] == [each[:2] for each in report["cold"]]
    assert report["right"] == [2, 2]
    assert report["compiled again"] == []
