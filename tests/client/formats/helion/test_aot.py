from support.importing import outcomes, read_file, written

HEADER = "kernel_name,shape_hash,config_hash,config,shape_features,timing_ms\n"
ROW = '{},ab,cd,"{{""block_sizes"": [16]}}","{{""rows"": 8}}",{}\n'


def test_measurements_of_several_kernels(tmp_path):
    text = HEADER + ROW.format("add", 0.5) + ROW.format("mul", "inf") + "mul,ab,cd,Config(),{},0.1\n"
    read = read_file(written(tmp_path / "measurements_cuda_Test_GPU_12.8.CSV", text))
    assert (read.format, outcomes(read)) == ("helion-aot", [("ok", 0.5), ("failed", None)])
    assert [(r["kernel"], r["key"], r["config"]) for r in read.results] == [
        (kernel, {"rows": 8}, {"block_sizes": [16]}) for kernel in ("add", "mul")
    ]
    assert "config is not a JSON object" in read.faults[0]
    (search,) = read.searches
    assert (search.device.name, search.versions) == ("Test GPU", {"cuda": "12.8"})
    assert "reports_failures" not in search.facts


def test_an_architecture_is_no_device(tmp_path):
    path = written(tmp_path / "measurements_rocm_gfx942_6.4.1.csv", HEADER + ROW.format("add", 0.5))
    (search,) = read_file(path).searches
    assert (search.device, search.facts["reports_failures"]) == (None, False)
