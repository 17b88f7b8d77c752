import pytest

from support.importing import outcomes, read_file, written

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
