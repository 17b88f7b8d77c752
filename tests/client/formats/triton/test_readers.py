from support.importing import outcomes, read_file, written
from tunebase._model.encoding import plain
from tunebase._model.identity import config_hash

INFINITY = float("inf")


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
