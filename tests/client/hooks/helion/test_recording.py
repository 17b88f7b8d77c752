import json

import pytest

from tunebase._tuners import helion
from tunebase._tuners.helion_space import search_space


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    return tmp_path_factory.mktemp("logs")


@pytest.fixture(scope="module")
def job(capture_job, logs):
    return capture_job("helion_search.py", "cpu", logs, TRITON_INTERPRET="1")


def test_a_search_is_recorded_with_no_log_switch_on(job):
    run = job.runs[0]
    screened = [result for result in job.of(run) if result["stage"] == "screen"]
    assert len(screened) == job.report["tested"][0]
    assert (run["tuner"], run["algorithm"]) == ("helion", "PatternSearch")
    assert "helion" in run["versions"]
    assert run["facts"]["selected"] == job.report["selected"]
    assert run["search_space"]["size"] > run["search_space"]["tested"] > 1
    assert {result["generation"] for result in screened} == {0, 1}
    assert all(result["compile_s"] > 0 and result["checked"] for result in screened)
    assert screened[0]["key"] == {"input_shapes": [[64], [64]], "dtypes": ["torch.float32", "torch.float32"]}
    assert job.sources["add"].startswith("def add(x, y):")
    assert list((job.folder / "cwd").iterdir()) == []


def test_the_records_agree_with_helions_own_logs(job, logs):
    events = [json.loads(line) for line in (logs / "add.trace.jsonl").read_text().splitlines()]
    stages = {"trial": "screen", "rebenchmark": "final"}
    logged = [
        (
            stages[event["event"]],
            event["config"],
            event["perf_ms"],
            event["generation"],
            event["compile_time_s"],
        )
        for event in events
        if event["event"] in stages
    ]
    results = job.of(job.runs[1])
    members = ("stage", "config", "latency_ms", "generation", "compile_s")
    assert [tuple(result[member] for member in members) for result in results] == logged
    meta = json.loads((logs / "add.meta.jsonl").read_text())
    assert results[0]["kernel_hash"] == helion.revision_hash(meta["kernel_source"])
    (report,) = logs.glob("space*.json")
    assert job.runs[1]["search_space"] == search_space(json.loads(report.read_text()))
    assert any(result["stage"] == "final" for result in results)


def test_a_failure_has_the_cause_that_helions_logs_leave_out(job):
    results = {result["config"]["how"]: result for result in job.of(job.runs[2])}
    assert {how: result["status"] for how, result in results.items()} == {
        "good": "ok",
        "wrong": "wrong_result",
        "no code": "compile_error",
        "raises": "runtime_error",
        "too big": "out_of_resources",
    }
    assert job.runs[2]["results"] == 5
    assert "planted in code generation" in results["no code"]["error"]
    assert "planted at launch" in results["raises"]["error"]
    assert results["good"]["kernel"] == "planted"


def test_a_search_that_ends_in_an_error_keeps_its_results(job):
    assert [result["status"] for result in job.of(job.runs[3])] == ["ok", "runtime_error"]
    assert job.runs[3]["finished_at"]
    assert "selected" not in job.runs[3]["facts"]
