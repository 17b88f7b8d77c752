import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from support.commands import error_of, tunebase
from support.importing import import_into
from support.records import H100, new_kernel, new_run, new_search, result
from tunebase import Client, TunebaseError
from tunebase.cli import app

SAVED = Path(__file__).parents[3] / "released/bundle-2.json"
BLOCKS = {"BLOCK_SIZE_M": 16, "BLOCK_SIZE_N": 32, "BLOCK_SIZE_K": 64, "GROUP_SIZE_M": 1, "num_warps": 4}


@pytest.fixture(scope="module")
def client(shared_server):
    with Client(shared_server.url) as opened:
        yield opened


@pytest.fixture
def export(shared_server):
    def run(to, *arguments):
        command = ["export", "--url", shared_server.url, "--to", to, *map(str, arguments)]
        done = CliRunner().invoke(app, command, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout_bytes

    return run


def test_a_bundle_is_the_same_whatever_the_order_of_arrival(client, export):
    h200 = {"device": {"name": "NVIDIA H200"}}
    facts = {
        "versions": {"helion": "1.6.1"},
        "timing": {"statistic": "median"},
        "tuner": "helion",
        "facts": {"specialization": "a1", "selected": {"block_sizes": [32]}},
    }
    add = {"kernel_hash": "0100", "key": {"input_shapes": [[64]]}, "config": {"block_sizes": [32]}}
    scale = {"kernel_hash": "f990", "key": {"n": 1024, "m": 2}, "config": {"num_warps": 8, "BLOCK": 256}}
    client.post(new_run(**h200), [result(0, "scale", latency_ms=0.012, stage="final", **scale)])
    client.post(new_run(**h200, **facts), [result(0, "add", latency_ms=0.5, **add)])
    client.post(new_run(device=None), [result(0, "add", **add)])
    lines = [export("bundle", "--kernel-hash", revision).splitlines()[1:-1] for revision in ("0100", "f990")]
    assert lines == [[line.rstrip(b",")] for line in SAVED.read_bytes().splitlines()[1:-1]]


def test_min_hosts_gives_the_best_config_with_that_evidence(shared_server, client):
    kernel = new_kernel()

    def exported(*flags):
        done = tunebase("export", "--url", shared_server.url, "--to", "bundle", "--kernel", kernel, *flags)
        return {each["key"]["M"]: each["config"] for each in json.loads(done.stdout)["winners"]}, done

    for host in "abc":
        client.post(new_run(host=host), [result(0, kernel, 32, 1.0, key={"M": 1})])
    client.post(new_run(host="d"), [result(m, kernel, 64, 0.01, key={"M": m}) for m in (1, 2, 3)])
    assert exported()[0] == {m: {"BLOCK": 64} for m in (1, 2, 3)}
    winners, done = exported("--min-hosts", "3")
    assert winners == {1: {"BLOCK": 32}}
    assert "Skipped 2 winners: no config that may win was timed on 3 hosts." in done.stderr
    assert "Exported 1 winner." in done.stderr
    client.post(new_run(host="e"), [result(0, kernel, 32, 3.0, key={"M": 1}, stage="final")])
    assert exported("--min-hosts", "3")[1].stdout == done.stdout
    assert "csv holds results" in error_of(
        "export", "--url", shared_server.url, "--to", "csv", "--min-hosts", "2"
    )


def test_each_finished_helion_search_has_a_line_of_its_own(shared_server, client):
    kernel = new_kernel()
    for digest, block, is_finished in (("a1", 16, True), ("b2", 32, True), ("c3", 64, False)):
        facts = {"specialization": digest} | ({"selected": {"BLOCK": block}} if is_finished else {})
        run = new_run(tuner="helion", versions={"helion": "1.6"}, facts=facts)
        client.post(run, [result(0, kernel, block)])
    done = tunebase("export", "--url", shared_server.url, "--to", "bundle", "--kernel", kernel)
    assert [(each["specialization"], each["config"]) for each in json.loads(done.stdout)["winners"]] == [
        ({"helion": "a1"}, {"BLOCK": 16}),
        ({"helion": "b2"}, {"BLOCK": 32}),
    ]
    assert "Skipped 1 winner: no Helion search of the problem has finished." in done.stderr


def test_a_filter_on_runs_is_refused(export):
    with pytest.raises(TunebaseError, match="--host does not apply"):
        export("bundle", "--host", "gpu-01")


def test_a_models_bundle_has_the_fleets_winners_of_its_problems(shared_server, client, export):
    kernel, model = new_kernel(), new_kernel()
    client.post(new_run(), [result(m, kernel, 64, 1.0, key={"M": m}) for m in (1, 2, 3)])
    client.post(new_run(model=model), [result(0, kernel, 32, 2.0, key={"M": 1})])
    reused = new_search(kernel, "reused", model=model, key={"M": 2})
    shared_server.post_searches(reused)
    listed = CliRunner().invoke(
        app, ["best", "--url", shared_server.url, "--model", model, "--format", "json"]
    )
    for winners in json.loads(listed.stdout), json.loads(export("bundle", "--model", model))["winners"]:
        assert {each["key"]["M"]: each["config"]["BLOCK"] for each in winners} == {1: 64, 2: 64}


@pytest.mark.parametrize("to", ["inductor-table", "inductor-jsonl"])
def test_skipping_everything_is_an_error_that_keeps_the_old_file(client, export, tmp_path, to):
    kernel, out = new_kernel(), tmp_path / "old.json"
    client.post(new_run(), [result(0, kernel, key={"size": 1})])
    out.write_text("old")
    with pytest.raises(TunebaseError, match=r"Nothing can be exported\. Skipped 1 \w+: \w"):
        export(to, "--kernel", kernel, "--out", out)
    assert out.read_text() == "old"


def test_vllms_files_survive_a_round_trip(shared_server, export, tmp_path):
    kernel = new_kernel()
    names = [
        "E=8,N=3584,device_name=NVIDIA_H200.json",
        "E=8,N=128,device_name=AMD_Instinct_MI300X,dtype=fp8_w8a8,block_shape=[128,128].json",
    ]
    for warps, name in enumerate(names, 1):
        configs = {str(tokens): BLOCKS | {"num_warps": warps, "num_stages": tokens} for tokens in (2, 16)}
        (tmp_path / name).write_text(json.dumps(configs, indent=4) + "\n")
    import_into(shared_server, *(tmp_path / name for name in names), kernel=kernel)
    export("vllm-moe", "--kernel", kernel, "--out", tmp_path / "out")
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == {
        name: (tmp_path / name).read_bytes() for name in names
    }
    assert export("vllm-moe", "--kernel", kernel, "--device", "h200") == (tmp_path / names[0]).read_bytes()
    with pytest.raises(TunebaseError, match="2 files"):
        export("vllm-moe", "--kernel", kernel)


def test_a_vllm_file_mixes_no_environments_and_stays_in_its_folder(client, export, tmp_path):
    kernel = new_kernel()
    timing = result(0, kernel, key={"M": 1, "E": 8, "N": 64}, config=BLOCKS)
    client.post(new_run(device={"name": "../GPU"}), [timing])
    export("vllm-moe", "--kernel", kernel, "--out", tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["E=8,N=64,device_name=.._GPU.json"]
    client.post(new_run(device={"name": "../GPU"}, versions={"triton": "3.7"}), [timing])
    with pytest.raises(TunebaseError, match="Choose with --environment"):
        export("vllm-moe", "--kernel", kernel, "--out", tmp_path / "out")


def test_the_public_moe_sweep_gives_its_authors_file(real_data, server, tmp_path):
    folder = real_data / "public" / "vllm-moe"
    columns = "--latency-column kernel_time --latency-unit us --key-column num_tokens --config-column config"
    for command in (
        [
            "import",
            str(folder / "tune_log_g4small.txt.gz"),
            "--kernel",
            "fused_moe",
            "--device",
            H100,
            *columns.split(),
        ],
        ["export", "--to", "vllm-moe", "--out", str(tmp_path / "out")],
    ):
        assert CliRunner().invoke(app, [*command, "--url", server.url], catch_exceptions=False).exit_code == 0
    (written,) = (tmp_path / "out").iterdir()
    assert written.read_bytes() == (folder / written.name).read_bytes()
