import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.server import TUNEBASE, Server

pytestmark = pytest.mark.gpu

JOB = Path(__file__).parents[1] / "jobs" / "inductor_gpu_reuse.py"
STEPS = ("pointwise", "reduction", "mm")


def run_job(server, folder, *flags):
    folder.mkdir()
    own = {
        name: str(folder / name) for name in ("TUNEBASE_HOME", "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")
    }
    search_path = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    own["PYTHONPATH"] = os.pathsep.join(str(Path(entry).absolute()) for entry in search_path)
    own["TORCHINDUCTOR_COMPILE_THREADS"] = "8"
    command = [*TUNEBASE, "run", "--url", server.url, "--model", folder.name, *flags, "--"]
    command += [sys.executable, JOB, folder / "outputs.pt"]
    try:
        done = subprocess.run(command, env=os.environ | own, capture_output=True, text=True, timeout=150)
    except subprocess.TimeoutExpired as error:
        pytest.fail(f"{folder.name} hung:\n{error.stdout}\n{error.stderr}")
    results = server.items("results", model=folder.name)
    print(f"--- {folder.name}: exit {done.returncode}", done.stdout[-6000:], done.stderr[-8000:], sep="\n")
    for result in results:
        print(
            *(
                result[name]
                for name in ("kernel", "kernel_hash", "config", "status", "latency_ms", "environment")
            )
        )
    assert done.returncode == 0, server.log()[-2000:]
    said = json.loads(done.stdout.splitlines()[-1])
    return SimpleNamespace(said=said, stderr=done.stderr, results=results, outputs=folder / "outputs.pt")


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reuse")
    with Server(folder / "server.db") as server:
        first = run_job(server, folder / "first")
        best = {each["kernel"]: each["config"] for each in server.items("best")}
        print("best", best)
        return SimpleNamespace(first=first, best=best, second=run_job(server, folder / "second", "--reuse"))


@pytest.fixture(autouse=True)
def _show_all_on_failure(jobs):
    print(jobs.first.said, jobs.best, jobs.second.said, jobs.second.stderr[-2000:], sep="\n")


@pytest.mark.parametrize("step", STEPS)
def test_the_second_process_times_nothing(jobs, step, capsys):
    first, second = jobs.first.said[step], jobs.second.said[step]
    with capsys.disabled():
        print(
            f"\nInductor reuse, {step}: {first['seconds'] - second['seconds']:.2f} s saved "
            f"({first['seconds']:.2f} s, then {second['seconds']:.2f} s); "
            f"{first['timings']} timings, then {second['timings']}; "
            f"{len(first['compiled'])} compilations, then {len(second['compiled'])}"
        )
    assert first["swallowed"] == second["swallowed"] == []
    assert first["timings"] > 1
    assert second["timings"] == 0


@pytest.mark.parametrize("step", ["pointwise", "reduction"])
def test_it_compiles_and_launches_only_the_winner(jobs, step):
    said = jobs.second.said[step]
    ((name, config),) = said["launched"]
    assert config == jobs.best[name.rpartition("_")[0]]
    assert said["compiled"] == [name]


def test_it_counts_its_winners_and_adds_no_samples(jobs):
    assert "tunebase: reused 3 winners; no config was timed." in jobs.second.stderr
    assert jobs.second.results == []


@pytest.mark.parametrize("step", STEPS)
def test_its_output_is_the_same(jobs, step):
    import torch

    first, second = (torch.load(job.outputs)[step] for job in (jobs.first, jobs.second))
    torch.testing.assert_close(second, first, atol=0, rtol=0)
    assert jobs.second.said[step]["error"] < 1e-5
