import pytest

from support.importing import outcomes, read_file, written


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


def test_a_renamed_moe_file_names_no_kernel(tmp_path):
    (search,) = read_file(written(tmp_path / "mine.json", {"16": {"BLOCK_SIZE_M": 32}})).searches
    assert (search.default_kernel, search.device) == (None, None)
