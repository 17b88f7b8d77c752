import pytest

from support.importing import outcomes, read_file, written
from tunebase.formats.import_files import detect
from tunebase.formats.io.flags import ImportFlags
from tunebase.formats.io.report import ImportReport
from tunebase.formats.io.source import InputFile
from tunebase.formats.io.text import FormatError

CONFIGS = {"16": {"BLOCK_SIZE_M": 32}}


@pytest.mark.parametrize(
    ("name", "extra", "key", "versions"),
    [
        ("E=8,N=64,device_name=NVIDIA_H200.json", {"triton_version": "3.5.0"}, {}, {"triton": "3.5.0"}),
        (
            "triton_3_4_0/E=8,N=64,device_name=NVIDIA_H200,dtype=fp8_w8a8,block_shape=[128, 64]_down.json",
            {},
            {"dtype": "fp8_w8a8", "block_shape": [128, 64], "down": True},
            {"triton": "3.4.0"},
        ),
    ],
    ids=["vllm", "sglang"],
)
def test_moe_configs_are_selected_winners(tmp_path, name, extra, key, versions):
    read = read_file(written(tmp_path / name, extra | {"16": {"BLOCK_SIZE_M": 32}}))
    assert outcomes(read) == [("selected", None)]
    assert read.results[0]["key"] == {"E": 8, "N": 64, "M": 16} | key
    assert (read.searches[0].device.name, read.searches[0].versions) == ("NVIDIA H200", versions)


def test_the_order_of_moe_members_does_not_matter(tmp_path):
    configs = [("2", {"BLOCK_SIZE_M": 16}), ("16", {"BLOCK_SIZE_M": 32})]
    reads = [read_file(written(tmp_path / "E=8,N=64.json", dict(each))) for each in (configs, configs[::-1])]
    assert reads[0].results == reads[1].results


def test_a_renamed_file_needs_flags(tmp_path):
    with pytest.raises(FormatError, match="Give it back its name"):
        read_file(written(tmp_path / "mine.json", CONFIGS))
    for flags, key in ({}, {"file": "mine.json"}), ({"key": {"N": 8}}, {"N": 8}):
        assert read_file(tmp_path / "mine.json", kernel="moe", **flags).results[0]["key"] == key | {"M": 16}


@pytest.mark.parametrize(
    "name",
    ["E=8,N=64,device_name=A100 (1).json", "N=8,K=64,device_name=A100.json.bak", "{N=8}_A100 copy.json"],
)
def test_a_mangled_name_is_refused(tmp_path, name):
    with pytest.raises(FormatError, match="Give it back the name"):
        read_file(written(tmp_path / name, CONFIGS))


def test_another_kernels_file_is_no_moe_file(tmp_path):
    path = written(tmp_path / "headdim=64,dstate=128,device_name=A100.json", CONFIGS)
    assert detect(InputFile(path, ImportFlags(), ImportReport(print), {})) is None


@pytest.mark.parametrize(
    ("dtype", "config", "kernel"),
    [
        ("fp8_w8a8", "BLOCK_SIZE_M", "w8a8_block_fp8_matmul"),
        ("int8_w8a8", "BLOCK_SIZE_M", "w8a8_block_int8_matmul"),
        ("fp8_w8a8", "block_M", "gemm"),
    ],
)
def test_a_gemm_files_name_gives_its_layer(tmp_path, dtype, config, kernel):
    name = f"N=8,K=64,device_name=Intel(R)_Arc(TM)_B60,dtype={dtype},block_shape=[128, 64].json"
    read = read_file(written(tmp_path / name, {"16": {config: 32}}))
    assert read.results[0]["key"] == {"N": 8, "K": 64, "dtype": dtype, "block_shape": [128, 64], "M": 16}
    (search,) = read.searches
    assert (search.default_kernel, search.device.name) == (kernel, "Intel(R) Arc(TM) B60")


@pytest.mark.parametrize(
    ("folder", "kernel", "revision", "versions"),
    [
        ("triton_3.5.1/NVIDIA_L4/act:v2", "act", "v2", {"triton": "3.5.1"}),
        ("triton_3.5.1/NVIDIA_L4/act", "act", None, {"triton": "3.5.1"}),
        ("all_kernel_configs/act", "act", None, None),
        ("Downloads", "", None, None),
    ],
)
def test_lightllms_path_gives_the_problem(tmp_path, folder, kernel, revision, versions):
    name = "{dtype=torch.float16,fp8=true,tile=[1,2]}_NVIDIA_L4.json"
    body = {"1": None, "128": {"8": {"BLOCK": 4}, "9": None}, "16": {"BLOCK": 2}}
    read = read_file(written(tmp_path / folder / name, body))
    static = {"dtype": "torch.float16", "fp8": True, "tile": [1, 2]}
    assert [(each["key"], each["config"]) for each in read.results] == [
        (static | {"run_key": 16}, {"BLOCK": 2}),
        (static | {"run_key": 128, "inner_run_key": 8}, {"BLOCK": 4}),
    ]
    assert {(each["kernel"], each.get("kernel_hash")) for each in read.results} == {(kernel, revision)}
    assert (read.searches[0].device.name, read.searches[0].versions) == ("NVIDIA L4", versions)
    assert (sum(read.skipped.values()), read.faults) == (2, [])
