"""One process tunes in every way that needs no GPU, since starting Inductor takes longer than any of them."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tunebase._tuners.inductor import inputs_key, read_generated_kernel, template_choice
from tunebase._tuners.triton_text import parse_config

JOB = Path(__file__).parents[1] / "jobs" / "inductor_cpu.py"


class Job:
    def __init__(self, server, folder):
        own = {"TORCHINDUCTOR_CACHE_DIR": str(folder / "cache"), "TUNEBASE_HOME": str(folder / "home")}
        command = [sys.executable, JOB, server.url, folder / "report.json"]
        self.done = subprocess.run(command, env=os.environ | own, capture_output=True, text=True)
        assert self.done.returncode == 0, self.done.stderr[-4000:]
        self.server = server
        self.said = json.loads((folder / "report.json").read_text())
        self._results = sorted(
            server.items("results", tuner="inductor"), key=lambda result: result["measured_at"]
        )

    def results(self, step):
        assert self.said[step]["swallowed"] == []
        return [result for result in self._results if result["model"] == step]

    def run(self, step):
        (run,) = self.server.items("runs", model=step)
        return run


@pytest.fixture(scope="module")
def job(tmp_path_factory, fleet):
    return Job(fleet, tmp_path_factory.mktemp("inductor"))


def members(results, *names):
    return [[result[name] for name in names] for result in results]


def test_cpp_and_aten_compete_on_the_cpu(job):
    results = job.results("bmm")
    assert job.said["bmm"]["answer"] is True
    assert sorted([r["kernel"], r["facts"]["choice"], r["latency_ms"]] for r in results) == sorted(
        job.said["bmm"]["choices"]
    )
    extern, cpp = sorted(results, key=lambda result: result["config"]["backend"], reverse=True)
    assert (extern["config"], cpp["config"]) == ({"backend": "extern", "call": "bmm"}, {"backend": "cpp"})
    assert 'extern "C"' in cpp["facts"]["module_source"]
    assert cpp["key"] == {
        "B": 2,
        "M": 16,
        "N": 16,
        "K": 32,
        "sizes": [[2, 16, 32], [2, 32, 16]],
        "strides": [[512, 32, 1], [512, 16, 1]],
        "dtypes": ["torch.float32", "torch.float32"],
    }
    run = job.run("bmm")
    assert (run["tuner"], run["device"][:3]) == ("inductor", "CPU")
    assert run["timing"] == {"statistic": "median", "cache": "warm", "launch": "eager"}


def test_cached_timings_are_not_new_samples(job):
    assert len(job.said["bmm again"]["choices"]) == 2, "Inductor replayed them"
    assert job.results("bmm again") == job.results("pointwise again") == []


@pytest.mark.parametrize(
    ("step", "algorithm", "hints"),
    [("pointwise", "exhaustive", {"x": 65536}), ("reduction", "coordinate_descent", {"x": 64, "r0_": 2048})],
)
def test_generated_kernels_are_stored_as_inductor_timed_them(job, step, algorithm, hints):
    results = job.results(step)
    assert len(results) > 1
    assert members(results, "config", "latency_ms", "registers", "spills", "shared_bytes") == [
        [parse_config(config), latency if math.isfinite(latency) else None, *resources]
        for config, latency, *resources in job.said[step]["kernels"]
    ]
    assert all(r["key"] == hints | {"dtypes": ["fp32", "fp32"]} and r["compile_s"] > 0 for r in results)
    run = job.run(step)
    assert (run["algorithm"], run["device"]) == (algorithm, "NVIDIA H100 80GB HBM3")
    assert run["timing"] == {"statistic": "min", "cache": "flushed", "launch": "eager"}


def test_a_kernel_is_the_one_that_a_log_of_it_gives(job):
    result = job.results("pointwise")[0]
    logged = read_generated_kernel(f"{result['kernel']}_0", result["kernel_path"])
    assert members([result], "kernel", "kernel_hash", "key") == [[logged.name, logged.hash, logged.key]]
    assert job.server.query(f"SELECT source FROM kernels WHERE name = '{logged.name}'") == [(logged.source,)]
    assert result["facts"]["arguments"]["xnumel"] == 60_000
    assert len(result["facts"]["lookup_hash"]) == 64


def test_a_config_that_spills_is_skipped_with_its_cause(job):
    skipped = [result for result in job.results("reduction") if result["status"] != "ok"]
    assert {(r["status"], r["source_status"], r["spills"]) for r in skipped} == {
        ("skipped", "register_spilling", 99)
    }


def test_templates_keep_their_code_and_what_a_lookup_table_needs(job):
    templates = [result for result in job.results("mm") if result["config"]["backend"] == "triton"]
    assert len(templates) == 3
    for result in templates:
        facts = result["facts"]
        assert ["mm", facts["choice"], result["latency_ms"]] in job.said["mm"]["choices"]
        assert facts["module_source"] == Path(facts["module_path"]).read_text()
        assert (facts["template_id"], result["registers"]) == ("triton::mm", 40)
        assert facts["template_params"]["BLOCK_M"] == result["config"]["BLOCK_M"]


def test_a_choice_is_the_one_that_the_console_gives(job):
    key = inputs_key("mm", [[64, 64]] * 2, [[64, 1]] * 2, ["torch.float32"] * 2)
    table = job.done.stderr.partition("AUTOTUNE mm(64x64, 64x64)")[2].splitlines()[3:7]
    printed = {
        line.split()[0]: [key, template_choice("mm", key, line.split()[0], line.partition("%")[2]).config]
        for line in table
    }
    assert {r["facts"]["choice"]: [r["key"], r["config"]] for r in job.results("mm")} == printed


def test_templates_fail_with_their_cause(job):
    by_status = {result["status"]: result for result in job.results("failing templates")}
    assert by_status.keys() == {"ok", "compile_error", "out_of_resources"}
    assert "ran out of registers" in by_status["compile_error"]["error"]
    assert "shared memory" in by_status["out_of_resources"]["error"]
    assert by_status["out_of_resources"]["compile_s"] > 0


def test_subprocesses_report_timings_errors_and_crashes(job):
    templates = [result for result in job.results("subprocess") if result["config"]["backend"] == "triton"]
    assert members(templates, "status", "latency_ms", "error") == [
        ["ok", 0.5, None],
        ["runtime_error", None, "RuntimeError: illegal memory access"],
        ["crashed", None, "EOFError"],
    ]


def test_pipelined_timings_count_once_for_ops_that_are_alike(job):
    results = job.results("pipelined")
    assert len({result["facts"]["choice_hash"] for result in results}) == len(results) >= 4
    assert {result["latency_ms"] for result in results} == {0.25}


def test_the_pipeline_times_every_choice_when_some_could_be_left_out(job):
    assert len(job.results("pipelined with a bar")) == len(job.results("pipelined"))


def test_a_user_kernel_keeps_what_failed_in_a_compile_worker(job):
    results = job.results("user")
    assert sorted((r["config"]["SIZE"], r["config"]["num_warps"], r["status"]) for r in results) == [
        (16, 1, "ok"),
        (16, 2, "ok"),
        (24, 2, "compile_error"),
        (64, 4, "out_of_resources"),
    ]
    key = {"SCALE": 2, "n": 128, "sizes": [[64, 128]], "strides": [[128, 1]], "dtypes": ["fp16"]}
    assert all(r["kernel"] == "square_kernel" and r["key"] == key and r["compile_s"] > 0 for r in results)


@pytest.mark.parametrize("step", ["broken recorder", "broken start"])
def test_a_fault_in_the_hook_changes_no_choice(job, step):
    assert "a bug" in job.said[step]["swallowed"][0]
    assert job.said[step]["answer"] == job.said["user"]["answer"] == job.said["uncaptured"]["answer"]
    assert len(job.said[step]["choices"]) == 2
    assert job.done.stderr.count("tunebase: ") == 1
    assert job.done.stdout == ""


def test_launches_are_saved_with_all_their_configs_although_caches_answered(job):
    assert job.results("saved") == []
    answer = job.said["saved"]["answer"]
    assert "saved 2 launches" in answer["said"]
    assert answer["compiled again"] == []
    pointwise, reduction = answer["launches"]
    for saved, step, size in (pointwise, "pointwise", 60_000), (reduction, "reduction", 64):
        results = job.results(step)
        assert all(saved[name] == results[0][name] for name in ("kernel", "kernel_hash", "key"))
        assert saved["inductor"]["traits"] == results[0]["facts"]["traits"]
        assert saved["outputs"] == [[size]]
        configs = saved["choice"], saved["configs"][0]
        assert saved["launched"] == [[-(-size // each["XBLOCK"]), each["num_warps"]] for each in configs]
    assert pointwise["configs"] == [result["config"] for result in job.results("pointwise")]
    assert reduction["inductor"]["limits"]["R0_BLOCK"] == [1, 2048]
