"""`tunebase compare`, on constructed results and on real files."""

import gzip
import json

import msgspec
import pytest
from typer.testing import CliRunner

from support.commands import error_of, run_command
from support.importing import import_into
from support.records import H100, new_run, result
from support.server import Server
from tunebase._model.bundle import Winner, encode_bundle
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
    assert shown.startswith("Keeping the winners of triton=3.6 on triton=3.7 costs +100.0% (geometric mean")
    assert "own winners, the latency changes by +10.0% (geometric mean of 1 of 1 problem;" in shown
    assert "gated M=512 2.200 ms, +100.0% switch 1.000 ms 1.100 ms +10.0% slower" in shown
    assert "[timed by different methods]" in shown
    compare(*sides, "--threshold", "20%")
    compare(*sides, "--threshold", "20%", "--strict", status=3)
    compare(*sides, "--threshold", "20", status=2)
    assert "nothing was compared" in compare(*sides, "--kernel", "absent", status=4)
    assert "No environment matches 'triton=9.9'" in compare("versions", "triton=3.6", "triton=9.9", status=4)
    assert "gpu-01 too little evidence" in compare("hosts", "--kernel", "gated")


def test_a_range_whose_ends_read_alike_is_printed_once(api, compare):
    for host, drift in ("a", 0), ("b", 0), ("c", 0), ("d", 1e-5):
        timed = [result(n, "ranged", n, (1.1 + drift * n) if drift else 1.0) for n in range(12)]
        api.post(new_run(host=host), timed)
    shown = compare("hosts", "--kernel", "ranged")
    assert ("+10.0% +10.0% 12" in shown, "a normal +0.0% +0.0% 12" in shown) == (True, True), shown


def test_what_long_keys_share_is_said_once_and_a_run_goes_by_the_start_of_its_id(api, compare):
    strides = {f"stride_{axis}": 4096 for axis in "abcdef"}
    for version in "4.0", "4.1":
        run = new_run(versions={"triton": version})
        api.post(run, [result(size, "strided", key={"M": size} | strides) for size in (1, 2)])
    shown = compare("versions", "triton=4.0", "triton=4.1")
    assert shown.count("stride_a=4096") == 1
    assert "strided M=2 still best keep 1.000 ms 1.000 ms" in shown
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
    assert "64 runs with neither" in compare("hosts", "--model", "golf")


def test_a_convolution_moves_to_another_gpu(api, compare, real_data):
    import_into(api, *(real_data / "public/kernel-tuner").glob("convolution_*"))
    (item,) = compare("devices", "A100-PCIE-40GB", "RTX A4000", "--format", "json", status=3)
    assert (item["old_ms"], item["new_ms"]) == pytest.approx((0.5536, 1.021172))
    assert (item["verdict"], item["advice"]) == ("slower", "switch")


def test_bundles_show_what_changed_and_what_that_gains(api, compare, tmp_path):
    def winner(size, block, revision="r1", **more):
        where = {"key": {"M": size}, "device": H100, "versions": {"triton": "3.6"}}
        return Winner(kernel="shipped", kernel_hash=revision, config={"BLOCK": block}, **where, **more)

    def post(*rows, **facts):
        made = [
            result(seq, "shipped", block, ms, key={"M": size}, **{"kernel_hash": "r1"} | dict(*more))
            for seq, (size, block, ms, *more) in enumerate(rows)
        ]
        api.post(new_run(**facts), made)

    post((1, 1, 4.0), (1, 2, 2.0), (2, 1, 1.0), (6, 1, 8.0), (6, 1, 1.0, {"kernel_hash": "r2"}))
    post((7, 1, 1.0), (7, 1, None, {"status": "wrong_result"}), (7, 2, 2.0), (8, 1, 4.0), (8, 9, 1.0))
    post((2, 2, 0.1), versions={"triton": "3.7"})
    olds = [winner(size, 1) for size in (1, 2, 3, 4, 6, 7, 8)]
    news = [winner(1, 2), winner(2, 2), winner(3, 1), winner(5, 1), winner(6, 1, "r2"), winner(7, 2)]
    old, new = tmp_path / "old.json", tmp_path / "new.json.gz"
    old.write_bytes(encode_bundle(olds))
    new.write_bytes(gzip.compress(encode_bundle([*news, winner(8, 1, wider={"5eed": {"BLOCK": 9}})])))
    sides = ("bundles", str(old), str(new))
    rows = compare(*sides, "--kernel", "ship*", "--format", "json")
    assert [(row["key"]["M"], row["change"], row["speedup"] or row["why_unknown"]) for row in rows] == [
        (1, "changed", 2),
        (2, "changed", "new config: not timed"),
        (4, "removed", "on one side only"),
        (5, "added", "on one side only"),
        (6, "revised", 8),
        (7, "changed", "old config: wrong_result"),
        (8, "added", 4),
    ]
    shown = compare(*sides)
    assert "M=1 changed BLOCK=1->2 4.000 ms 2.000 ms 2.00x screen" in shown
    assert "M=8 5eed added BLOCK=1->9" in shown
    assert "4.00x, from 2.00x to 8.00x. This geometric mean covers 3 of 7 differences (42.9%)" in shown
    assert "No choice differs. 7 unchanged." in compare("bundles", str(old), str(old))
    assert "No kernel matches 'x*'" in error_of("compare", *sides, "--kernel", "x*")
    assert "Cannot read the bundle" in error_of("compare", "bundles", old, tmp_path / "absent")

    assert "The gain is unknown" in run_command("compare", *sides).stderr
    for path, block, ms in ((old, 1, 3.0), (new, 2, 2.0)):
        first = {"format": "tunebase-bundle", "version": 1, "winners": [winner(1, block, latency_ms=ms)]}
        path.write_bytes(msgspec.json.encode(first))
    assert "1.50x bundles" in " ".join(run_command("compare", *sides).stdout.split())
    assert not list(tmp_path.rglob("*.db"))
