import json
import math
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.server import Server
from tunebase._tuners.triton_text import parse_config

pytestmark = pytest.mark.gpu

JOB = Path(__file__).parents[1] / "jobs" / "inductor_gpu.py"
SHOWN = "kernel key config status latency_ms registers spills shared_bytes compile_s environment error"


def run_job(server, folder, model):
    report = folder / f"{model}.json"
    caches = {"TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor"), "TRITON_CACHE_DIR": str(folder / "triton")}
    # Without the graph caches, the second process asks the caches of timings.
    caches |= {"TORCHINDUCTOR_FX_GRAPH_CACHE": "0", "TORCHINDUCTOR_AUTOGRAD_CACHE": "0"}
    caches["TUNEBASE_HOME"] = str(folder / "home")
    command = [sys.executable, JOB, server.url, model, report]
    done = subprocess.run(command, env=os.environ | caches, capture_output=True, text=True, timeout=200)
    results = [result for result in server.items("results") if result["model"] == model]
    print(f"--- {model}: exit {done.returncode}", done.stdout[-2000:], done.stderr[-4000:], sep="\n")
    for result in results:
        print(*(str(result[name])[:200] for name in SHOWN.split()))
    assert done.returncode == 0
    print(report.read_text())
    return json.loads(report.read_text()), results


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inductor")
    with Server(folder / "server.db") as server:
        said, results = run_job(server, folder, "cold")
        said_again, results_again = run_job(server, folder, "warm")
        runs = server.items("runs")
    timed = sorted((r for r in results if r["status"] == "ok"), key=lambda r: r["measured_at"])
    return SimpleNamespace(
        said=said,
        said_again=said_again,
        results_again=results_again,
        runs=runs,
        kernels=[r for r in timed if r["kernel"] != "mm"],
        choices=[r for r in timed if r["kernel"] == "mm"],
    )


@pytest.fixture(autouse=True)
def _show_all_on_failure(job):
    for name, value in vars(job).items():
        print(name, str(value)[:1500])


def test_the_hook_meets_no_error(job, capsys):
    said = job.said
    with capsys.disabled():
        print(
            f"\nInductor: {len(job.kernels + job.choices)} timings; {said['hook_s']:.3f} s in the hook, "
            f"{said['hook_s'] / said['tuning_s']:.2%} of {said['tuning_s']:.2f} s of tuning; "
            f"its slowest steps took {said['slowest_in_hook_s']} s"
        )
    assert said["swallowed"] == job.said_again["swallowed"] == []


def test_generated_kernels_are_stored_as_inductor_timed_them(job):
    members = ("config", "latency_ms", "registers", "spills", "shared_bytes")
    assert [[r[name] for name in members] for r in job.kernels] == [
        [parse_config(config), *rest] for config, *rest in job.said["kernels"] if math.isfinite(rest[0])
    ]
    assert {r["facts"]["heuristic"] for r in job.kernels} == {"pointwise", "reduction"}
    for result in job.kernels:
        assert f"def {result['kernel']}" in Path(result["kernel_path"]).read_text()
        assert result["key"]["dtypes"] == ["fp32", "fp32"]


def test_compile_times_come_back_from_the_workers(job):
    assert {r["kernel"] for r in job.kernels if not r["compile_s"]} == set()


def test_choices_are_stored_as_inductor_timed_them(job):
    assert {r["facts"]["choice"]: r["latency_ms"] for r in job.choices} == {
        name: latency for _, name, latency in job.said["choices"] if math.isfinite(latency)
    }
    assert {r["config"]["backend"] for r in job.choices} == {"triton", "extern"}
    assert {(r["key"]["M"], r["key"]["N"], r["key"]["K"]) for r in job.choices} == {(512, 384, 256)}
    for result in job.choices:
        if result["config"]["backend"] == "triton":
            assert result["registers"] > 0
            assert "tl.dot" in result["facts"]["module_source"]


def test_runs_name_the_gpu_and_the_statistic(job):
    assert {run["algorithm"] for run in job.runs} == {"exhaustive", "coordinate_descent"}
    assert {(run["device"], run["timing"]["statistic"]) for run in job.runs} == {(job.said["device"], "min")}


def test_warm_caches_add_no_samples(job):
    assert job.said_again["choices"], "the cache of timings was not asked"
    assert job.results_again == []
