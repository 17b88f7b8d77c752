import json

import pytest
from typer.testing import CliRunner

from support.importing import import_into, written
from support.records import new_kernel, new_run, result
from tunebase import TunebaseError
from tunebase.cli import app

TILE = {"BLOCK_SIZE_M": 16, "BLOCK_SIZE_N": 32, "BLOCK_SIZE_K": 64}
OTHER = TILE | {"BLOCK_SIZE_M": 64}
FP8 = "dtype=fp8_w8a8,block_shape="
FILES = {
    "vllm-moe": {
        "E=3,N=16,device_name=NVIDIA_L4.json": {"1": TILE | {"num_ctas": 1}, "2": TILE},
        "E=3,N=8,device_name=Intel(R)_Arc(TM)_B60.json": {"triton_version": "3.5.1", "1": TILE},
        "E=3,N=8,device_name=AMD_MI350X,dtype=int4_w4a16,backend=flydsl.json": {"1": {"tile_m": 16}},
        f"E=3,N=8,device_name=NVIDIA_H200,{FP8}[128,128]_down.json": {"1": {"USE_TMA": False}, "2": TILE},
    },
    "sglang-moe": {
        f"configs/triton_3_3_0/E=5,N=8,device_name=NVIDIA_H200_NVL,{FP8}[128, 128].json": {"1": TILE},
        f"configs/triton_3_3_1/E=5,N=8,device_name=NVIDIA_H200_NVL,{FP8}[128, 128].json": {"1": OTHER},
        f"configs/triton_3_4_0/E=5,N=8,device_name=NVIDIA_H200_NVL,{FP8}[128, 128].json": {"1": TILE},
        "configs/triton_3_4_0/E=5,N=8,device_name=,dtype=int4_w4a16_down.json": {"1": TILE},
    },
    "vllm-gemm": {
        f"N=3,K=8,device_name=NVIDIA_H200_NVL,{FP8}[128,128].json": {"1": TILE},
        f"N=3,K=16,device_name=NVIDIA_H200_NVL,{FP8}[128,128].json": {"1": TILE},
        "N=3,K=8,device_name=A100,input_dtype=int8,out_dtype=float16.json": {"1": TILE},
    },
    "sglang-gemm": {
        f"N=5,K=8,device_name=NVIDIA_L4,{FP8}[128, 128].json": {"1": TILE},
        "N=5,K=8,device_name=NVIDIA_L4,dtype=fp8_w8a8_channelwise.json": {"1": TILE, "512": None},
    },
}


@pytest.fixture
def kernel():
    return new_kernel()


@pytest.fixture
def export(shared_server, kernel, tmp_path_factory):
    def run(to, *arguments):
        out = tmp_path_factory.mktemp("out")
        command = ["export", "--url", shared_server.url, "--to", to, "--kernel", kernel, "--out", str(out)]
        assert CliRunner().invoke(app, [*command, *arguments], catch_exceptions=False).exit_code == 0
        return {str(path.relative_to(out)): json.loads(path.read_text()) for path in out.rglob("*.json")}

    return run


@pytest.mark.parametrize("to", FILES)
def test_files_survive_a_round_trip(shared_server, kernel, export, tmp_path, to):
    for name, content in FILES[to].items():
        written(tmp_path / name, content)
    first, again = (import_into(shared_server, tmp_path, kernel=kernel) for _ in range(2))
    assert (first.already_there, first.faults, again.stored, again.faults) == (0, 0, 0, 0)
    assert export(to) == export(to, "--status", "selected") == FILES[to]


@pytest.mark.parametrize(("experts", "rows"), [(7, "M"), (9, "num_tokens")])
def test_status_chooses_between_a_file_and_a_sweep(shared_server, kernel, export, tmp_path, experts, rows):
    name = f"E={experts},N=8,device_name=NVIDIA_L4.json"
    import_into(shared_server, written(tmp_path / name, {"1": TILE, "2": TILE}), kernel=kernel)
    sweep = new_run(device={"name": "NVIDIA L4"}, versions={"triton": "3.6.1"})
    shared_server.post(sweep, [result(0, kernel, key={"E": experts, "N": 8, rows: 1}, config=OTHER)])
    with pytest.raises(TunebaseError, match="--status ok, or the imported ones with --status selected"):
        export("vllm-moe")
    assert export("vllm-moe", "--status", "selected") == {name: {"1": TILE, "2": TILE}}
    assert export("vllm-moe", "--status", "ok") == {name: {"1": OTHER}}
    assert export("sglang-moe") == {f"configs/triton_3_6_1/{name}": {"1": OTHER}}
    with pytest.raises(TunebaseError, match="Triton's whole version"):
        export("sglang-moe", "--status", "selected")


def test_a_sweep_names_its_gemm_file_and_is_no_moe_layer(shared_server, kernel, export):
    key = {"M": 4, "N": 8, "K": 16, "dtype": "fp8_w8a8", "block_shape": [128, 64]}
    timing = result(0, kernel, key=key, config=TILE | {"GROUP_SIZE_M": 1})
    shared_server.post(new_run(device={"name": "NVIDIA L4"}), [timing])
    assert list(export("sglang-gemm")) == [f"N=8,K=16,device_name=NVIDIA_L4,{FP8}[128, 64].json"]
    with pytest.raises(TunebaseError, match="not of a MoE kernel"):
        export("vllm-moe")


def test_sglangs_projections_must_agree(shared_server, kernel, export):
    key = {"E": 2, "N": 8, "M": 1}
    timings = [
        result(0, kernel, key=key, config=TILE),
        result(1, kernel, key=key | {"down": True}, config=OTHER),
    ]
    shared_server.post(new_run(versions={"triton": "3.6.0"}), timings)
    with pytest.raises(TunebaseError, match="one BLOCK_SIZE_M"):
        export("sglang-moe")
