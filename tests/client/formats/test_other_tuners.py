import csv
import json
from collections import Counter

import pytest

from support.importing import read_file
from tunebase._model.encoding import plain
from tunebase._model.identity import config_hash
from tunebase._tuners import helion, triton_text

INFINITY = float("inf")


def written(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(document if isinstance(document, str) else json.dumps(document, indent=1))
    return path


def outcomes(read):
    return [(result["status"], result.get("latency_ms")) for result in read.results]


def test_triton_cache_agrees_with_the_config_object(tmp_path):
    import triton

    configs = [triton.Config({"BLOCK": 64, "SHAPE": (2, 4)}, num_warps=8), triton.Config({}, maxnreg=128)]
    timings = [[0.5, 0.4, 0.6], [INFINITY] * 3]
    document = {
        "key": [512, "causal", "torch.float16"],
        "configs_timings": [[vars(config), timing] for config, timing in zip(configs, timings, strict=True)],
    }
    read = read_file(written(tmp_path / "attend.autotune.json", document))
    assert [config_hash(r["config"]) for r in read.results] == [config_hash(plain(c)) for c in configs]
    assert outcomes(read) == [("ok", 0.5), ("failed", None)]
    assert read.results[0]["key"] == {"arg0": 512, "arg1": "causal", "dtypes": ["torch.float16"]}
    assert read.results[0]["facts"] == {"p20_ms": 0.4, "p80_ms": 0.6}
    assert (read.searches[0].default_kernel, read.searches[0].timing.statistic) == ("attend", "median")


def test_a_custom_triton_timer_has_no_known_statistic(tmp_path):
    document = {"key": [1], "configs_timings": [[{"kwargs": {"B": 1}}, 0.5], [{"kwargs": {"B": 2}}, "slow"]]}
    read = read_file(written(tmp_path / "cache.json", document))
    assert (outcomes(read), len(read.faults)) == ([("ok", 0.5)], 1)
    assert (read.searches[0].timing, read.searches[0].default_kernel) == (None, None)


KERNEL_TUNER = """{"device_name": "GPU 1", "kernel_name": "add", "problem_size": 4096,
"tune_params_keys": ["block"], "tune_params": {"block": [1, 2, 3, 4, 5]}, "cache": {
"1": {"block": 1, "time": 2.0, "times": [1, 2, 3], "compile_time": 500,
"timestamp": "2024-01-02 03:04:05+00:00"},
"2": {"block": 2, "time": "RuntimeFailedConfig", "timestamp": "2024-01-02 03:04:05"},
"3": {"block": 3, "__error__": "CompilationFailedConfig"},
"4": {"block": 4, "GFLOP/s": "InvalidConfig"},
"5": {"block": 5, "time": 1e20}"""


@pytest.mark.parametrize("ending", ["}}", ",\n", ',\n"6": {"block": 6, "time": 0.1'])
def test_kernel_tuner_cache_finished_or_not(tmp_path, ending):
    read = read_file(written(tmp_path / "cache.json", KERNEL_TUNER + ending))
    statuses = ["ok", "runtime_error", "compile_error", "skipped", "failed"]
    assert ([result["status"] for result in read.results], read.faults) == (statuses, [])
    first, second = read.results[:2]
    assert (first["latency_ms"], first["samples"], first["spread_ms"], first["compile_s"]) == (2, 3, 1, 0.5)
    assert (first["key"], first["measured_at"]) == ({"problem_size": 4096}, "2024-01-02T03:04:05Z")
    assert "measured_at" not in second
    assert (read.searches[0].timing.statistic, read.searches[0].search_space["size"]) == ("mean", 5)


def t4_result(invalidity="correct", correctness=1, **members):
    return {
        "configuration": {"b": 1},
        "times": {},
        "invalidity": invalidity,
        "correctness": correctness,
    } | members


def test_t4_in_another_unit_that_is_named_last(tmp_path):
    results = [
        t4_result(measurements=[{"name": "time", "value": 500, "unit": ""}]),
        t4_result(measurements=[{"name": "time", "value": 2, "unit": "s"}]),
        t4_result(times={"runtimes": [1000, 3000], "compilation_time": 4e6}),
        t4_result(correctness=0),
        t4_result("constraints", 0),
        t4_result(),
        t4_result("correct."),
    ]
    read = read_file(
        written(tmp_path / "t4.json", {"results": results, "metadata": {"timeunit": "microseconds"}})
    )
    assert outcomes(read) == [("ok", 0.5), ("ok", 2000), ("ok", 2), ("wrong_result", None), ("skipped", None)]
    assert read.results[2]["compile_s"] == 4
    assert "neither a measurement named time" in read.faults[0]
    assert "invalidity is one of" in read.faults[1]


def test_dejavu_takes_the_environment_from_its_path(tmp_path):
    keys = ["('64', 'True', 'torch.float16')", "(128, False, 'torch.float16')"]
    document = {
        "signature": "JITFunction(kernels.attention:attend)",
        "total_bench_time_s": 1.0,
        "keys": ["N", "CAUSAL"],
        "cache": dict.fromkeys(keys, "BLOCK: 32, num_warps: 4, num_ctas: 1, maxnreg: None"),
        "timings": {keys[0]: [0.5, 0.4, 0.6]},
        "timings_data": {"cuda_graphs": True},
    }
    folder = tmp_path / "gpu_mine/dejavu_0.7/triton_3.2.0/rocm_6.3.1/gpu_AMD_MI300X/attend/code_version-ab12"
    read = read_file(written(folder / "cache.json", document))
    assert outcomes(read) == [("ok", 0.5), ("selected", None)]
    first, (search,) = read.results[0], read.searches
    assert (first["kernel"], first["kernel_hash"]) == ("attend", "ab12")
    assert first["key"] == {"N": 64, "CAUSAL": True, "dtypes": ["torch.float16"]}
    assert first["config"] == {"BLOCK": 32, "num_warps": 4}
    assert (search.device.name, search.timing.launch) == ("AMD MI300X", "graph")
    assert search.versions == {"dejavu": "0.7", "triton": "3.2.0", "rocm": "6.3.1"}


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


def table(path, *prefixes):
    with path.open(newline="") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["file"].startswith(prefixes)]
    assert rows
    return rows


def fastest(read):
    return min((result for result in read.results if result["status"] == "ok"), key=lambda r: r["latency_ms"])


def test_real_logs(real_data):
    for row in table(real_data / "logs/expected.tsv", "helion", "triton"):
        read = read_file(real_data / "logs" / row["file"])
        counts = Counter(result["status"] for result in read.results)
        assert (counts["ok"], counts["failed"]) == (int(row["ok_rows"]), int(row["failed_rows"]))
        assert f"{fastest(read)['latency_ms']:.6f}" == row["fastest_ms"]


@pytest.mark.parametrize(
    ("folder", "parse"),
    [
        ("helion-csv", helion.parse_config),
        ("kernel-tuner", json.loads),
        ("t4", json.loads),
        ("dejavu", lambda text: triton_text.parse_config(text.partition(" -> ")[2])),
    ],
)
def test_public_files(real_data, folder, parse):
    for row in table(real_data / "public/SOURCES.tsv", folder):
        read = read_file(real_data / "public" / row["file"])
        assert (read.format, len(read.results), len(read.searches)) == (folder, int(row["rows"]), 1)
        assert sum(result["status"] == "ok" for result in read.results) == int(row["ok_timings"])
        assert len({str(result["key"]) for result in read.results}) == int(row["problems"])
        best = fastest(read)
        assert (best["latency_ms"], best["config"]) == (float(row["best_time"]), parse(row["best_config"]))


def test_public_moe_configs(real_data):
    for row in table(real_data / "public/SOURCES.tsv", "vllm-moe/E="):
        read = read_file(real_data / "public" / row["file"])
        by_tokens = {result["key"]["M"]: result["config"] for result in read.results}
        assert len(by_tokens) == int(row["problems"])
        assert by_tokens[1] == json.loads(row["best_config"].removeprefix("M=1 "))
