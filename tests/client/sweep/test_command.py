"""`tunebase sweep` as a user runs it, against a real server."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tunebase.sweep.spec.loading import examples

SWEEP = [sys.executable, "-m", "tunebase", "sweep"]
HANGING = """
import os, pathlib, subprocess, torch, tunebase

def run(config, x):
    if config["hangs"]:
        sleeper = subprocess.Popen(["sleep", "600"])
        pathlib.Path(__file__).with_name("hanging").touch()
        sleeper.wait()
    return x

sweep = tunebase.Sweep(
    name="hanging", keys=[{}], space={"hangs": [False, True]}, inputs=lambda *_: (torch.ones(1),), run=run
)
"""


@pytest.fixture(autouse=True)
def _on_the_cpu(monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def sweep(*arguments):
    return subprocess.run([*SWEEP, *map(str, arguments)], capture_output=True, text=True)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_printed_winners_are_the_servers(server):
    done = sweep("example:matmul", "--url", server.url, "--format", "json", "--tag", "team=a", "--model", "m")
    assert done.returncode == 0, done.stderr
    printed, best = json.loads(done.stdout), server.items("best")

    def essentials(winners):
        return sorted((each["key"]["M"], each["config"], each["latency_ms"]) for each in winners)

    assert len(printed) == 2
    assert essentials(printed) == essentials(best)
    assert all(winner["speedup"] >= 1 for winner in printed)

    results = server.items("results")
    assert [result["stage"] for result in results].count("screen") == 6 + 12
    assert {(result["status"], result["checked"]) for result in results} == {("ok", True)}
    assert {result["kernel_path"] for result in results} == {str(examples()["matmul"])}
    assert sum(result["baseline"] == "config" for result in results) == 4
    (run,) = server.items("runs")
    assert (run["device"], run["model"], run["tags"]) == ("CPU (Triton interpreter)", "m", {"team": "a"})


@pytest.mark.parametrize("name", sorted(examples().keys() - {"matmul", "cuda_transpose"}))
def test_an_example_is_right_under_the_interpreter(run_sweep, interpreted, name):
    with interpreted():
        swept = run_sweep(f"example:{name}")
    assert {(row.outcome.status, row.outcome.checked) for row in swept.rows} == {("ok", True)}
    assert all(report.winner for report in swept.reports)


@pytest.mark.parametrize(
    "ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name
)
def test_a_stopped_sweep_keeps_its_results_and_leaves_no_process(server, tmp_path, ending):
    (tmp_path / "spec.py").write_text(HANGING)
    command = [*SWEEP, tmp_path / "spec.py", "--url", server.url]
    # A test runner started in the background ignores SIGINT, and would pass that on.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    signal.signal(signal.SIGINT, previous)
    try:
        wait_for(lambda: (tmp_path / "hanging").exists() and server.count())
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(ending)
        errors = process.communicate(timeout=60)[1]
    finally:
        process.kill()
    assert len(family) == 4  # the fork server, the timing process, what that started, and the spare
    wait_for(lambda: all(map(is_gone, family)))
    assert process.returncode == (-ending if ending == signal.SIGKILL else 128 + ending)
    assert "Traceback" not in errors
    assert [result["config"] for result in server.items("results")] == [{"hangs": False}]


def test_a_sweep_in_which_nothing_works_fails_and_says_why(server, tmp_path):
    (tmp_path / "spec.py").write_text(HANGING.replace("False, True", "True"))
    done = sweep(tmp_path / "spec.py", "--url", server.url, "--timeout", 0.5)
    assert done.returncode == 1
    assert "no winner  1 timeout: running took more than 0.5 s" in done.stdout
    assert "first timeout, hangs=true: running took more than 0.5 s" in done.stderr
    assert "No config worked" in done.stderr
    assert [result["status"] for result in server.items("results")] == ["timeout"]


@pytest.mark.parametrize("page", ["commands.md", "sweeps.md"])
def test_the_help_and_the_manual_list_every_example(page):
    text = (Path(__file__).parents[3] / "docs/reference" / page).read_text()
    assert [name for name in examples() if f"example:{name}" not in text] == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["example:matmull"], "choose from attention, cuda_transpose, matmul, numpy_matmul, softmax"),
        (["missing.py"], "cannot read the spec file"),
        (["example:matmul", "--timeout", "nan"], "--timeout takes"),
        (["broken.py"], "loading broken.py failed at broken.py:2: TypeError"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "broken.py").write_text("import tunebase\ntunebase.Sweep(nmae='k')")
    done = sweep(*arguments)
    assert (done.returncode, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    assert words in line
