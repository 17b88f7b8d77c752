"""`tunebase compare`, on constructed results and on real files."""

import json

import pytest
from typer.testing import CliRunner

from support.importing import import_into
from support.records import new_run, result
from support.server import Server
from tunebase.cli import app


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("compare") / "results.db") as running:
        yield running


@pytest.fixture
def compare(api):
    def compare(*arguments, status=0):
        done = CliRunner().invoke(app, ["compare", *arguments, "--url", api.url], catch_exceptions=False)
        assert done.exit_code == status, done.output
        return json.loads(done.stdout) if "json" in arguments else " ".join(done.output.split())

    return compare


def test_exit_codes_tell_a_regression_from_no_answer(api, compare):
    api.post(new_run(), [result(0, "gated", 1, 1.0), result(1, "gated", 2, 2.0)])
    newer = new_run(versions={"triton": "3.7"}, timing={"cache": "warm"})
    api.post(newer, [result(0, "gated", 1, 2.2), result(1, "gated", 2, 1.1)])
    sides = ("versions", "triton=3.6", "triton=3.7")
    shown = compare(*sides, status=3)
    assert "gated M=512 1.000 1.100 +10.0% slower 2.200 ms, +100.0% switch" in shown
    assert "[timed by different methods]" in shown
    compare(*sides, "--threshold", "20%")
    compare(*sides, "--threshold", "20%", "--strict", status=3)
    compare(*sides, "--threshold", "20", status=2)
    assert "nothing was compared" in compare(*sides, "--kernel", "absent", status=4)
    assert "No environment matches 'triton=9.9'" in compare("versions", "triton=3.6", "triton=9.9", status=4)
    assert "gpu-01 too little evidence" in compare("hosts", "--kernel", "gated")


def test_what_long_keys_share_is_said_once_and_a_run_goes_by_the_start_of_its_id(api, compare):
    strides = {f"stride_{axis}": 4096 for axis in "abcdef"}
    for version in "4.0", "4.1":
        run = new_run(versions={"triton": version})
        api.post(run, [result(size, "strided", key={"M": size} | strides) for size in (1, 2)])
    shown = compare("versions", "triton=4.0", "triton=4.1")
    assert shown.count("stride_a=4096") == 1
    assert "strided M=2 1.000 1.000" in shown
    assert "as in triton=4.0" in compare("versions", "4.0", "4.1", status=2)
    assert len(compare("algorithms", "--run", run["id"][:8], "--format", "json")) == 2


def test_helion_with_and_without_a_seed_config(api, compare, real_data):
    for kind in ("seeded", "unseeded"):
        files = sorted((real_data / "public/helion-csv").glob(f"*_{kind}_*.csv"))
        import_into(api, *files, kernel="rms_norm", device="H100", algorithm=kind)
    runs = compare("runs", "--kernel", "rms_norm", "--format", "json")
    assert sorted(run["best_ms"] for run in runs) == [0.12776, 0.128224, 0.128736, 0.128736]
    assert compare("runs", runs[0]["run_id"], runs[1]["run_id"][:8], "--format", "json") == runs[:2]
    assert "#14 at 30.6 s #37 at 38.5 s 65 49.5 s 61%" in compare("runs", "--algorithm", "unseeded")
    seeded, unseeded = compare("algorithms", "--kernel", "rms_norm", "--format", "json")
    assert (seeded["runs"], unseeded["runs"]) == (3, 1)
    assert seeded["seconds_to_5pct"] < unseeded["seconds_to_5pct"]
    assert "3/3" in compare("algorithms", "--kernel", "rms_norm")


def test_eight_ranks_of_inductor(api, compare, real_data, tmp_path):
    # Each of the log's 617 searches is a request of its own, so only the first are imported.
    searches = (real_data / "public/inductor-log/train_seed1337.log").read_text().split("\nAUTOTUNE ")[:65]
    (tmp_path / "train.log").write_text("\nAUTOTUNE ".join(searches) + "\n")
    import_into(api, tmp_path / "train.log", model="golf")
    problems = {tuple(search.splitlines()[:3]) for search in searches[1:]}
    gains = compare("models", "--model", "golf", "--format", "json")
    assert sum(gain["problems"] for gain in gains) == len(problems) < 64
    assert all(gain["speedup"] >= 1 for gain in gains)
    assert "mm triton aten" in compare("backends", "--model", "golf")
    assert "triton against aten" in compare("backends", "--shapes", "--model", "golf")
    assert "in which order" in compare("runs", "--model", "golf")
    assert "64 run(s) that name neither" in compare("hosts", "--model", "golf")


def test_a_convolution_moves_to_another_gpu(api, compare, real_data):
    import_into(api, *(real_data / "public/kernel-tuner").glob("convolution_*"))
    (item,) = compare("devices", "A100-PCIE-40GB", "RTX A4000", "--format", "json", status=3)
    assert (item["old_ms"], item["new_ms"]) == pytest.approx((0.5536, 1.021172))
    assert (item["verdict"], item["advice"]) == ("slower", "switch")
