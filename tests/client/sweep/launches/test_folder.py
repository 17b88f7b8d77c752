"""From a program's saved launches to results, through the commands."""

import json
import os
import shutil
import sys
import uuid
from collections import Counter
from types import SimpleNamespace

import pytest

from support.commands import run_command
from tunebase import Client
from tunebase._model.errors import TunebaseError
from tunebase._tuning.launches.folder import read_folder
from tunebase._tuning.process.fork_server import ForkServer
from tunebase.cli import app

WIDER = "--space", "BLOCK=16,32,64"


def save(specs, url, folder, **variables):
    model = uuid.uuid4().hex
    flags = "--url", url, "--model", model, "--save-launches", folder, "--save-plain", "plain_*"
    run_command("run", *flags, "--", sys.executable, specs / "program.py", env=variables)

    def results(**filters):
        with Client(url) as client:
            return list(client.results(model=model, **filters))

    return SimpleNamespace(folder=folder, results=results)


@pytest.fixture(scope="module")
def saved(specs, url, tmp_path_factory):
    return save(specs, url, tmp_path_factory.mktemp("saved") / "launches", TRITON_INTERPRET="1")


@pytest.fixture
def sweep(url, capsys):
    def run(*arguments):
        error = None
        try:
            app(["sweep", *map(str, arguments), "--url", url], standalone_mode=False)
        except TunebaseError as raised:
            error = str(raised)
        out, err = capsys.readouterr()
        return SimpleNamespace(out=out, err=err, error=error)

    return run


def problem(result):
    return json.dumps([result[name] for name in ("kernel", "kernel_hash", "key", "specialization", "device")])


def test_results_land_on_the_hooks_problem_and_are_then_known(saved, sweep, interpreted, url):
    assert "BLOCK: 16, 32; adds 8, 64" in sweep(saved.folder, "--dry-run").out
    with interpreted():
        first = [sweep(saved.folder, *WIDER, "--shard", f"{index}/2") for index in range(2)][-1]
        results = saved.results(tuner="tunebase")
        again = sweep(saved.folder, *WIDER, "--format", "json")
        assert saved.results(tuner="tunebase") == results
        confirmed = sweep(saved.folder, *WIDER, "--confirm", "--kernel", "acc*")
    assert (first.error, again.error, confirmed.error) == (None, None, None)
    assert "Gain over the baselines, on 3 of 3 launches" in first.out
    assert again.err.count("3 known already") == len(json.loads(again.out)) == 3
    assert {each["kernel"] for each in saved.results(tuner="tunebase") if each not in results} == {
        "accumulate"
    }

    hooked = saved.results(tuner="triton")
    assert len(set(map(problem, hooked))) == 2
    assert set(map(problem, hooked)) < set(map(problem, results))
    assert all(each["specialization"] for each in hooked)
    with Client(url) as client:
        runs = list(client.runs(model=results[0]["model"]))
    assert len({json.dumps(run["versions"], sort_keys=True) for run in runs}) == 1

    outcomes = {
        (each["kernel"], each["config"].get("BLOCK")): (each["status"], each["facts"]["own"])
        for each in results
    }
    assert outcomes == {
        **{
            (name, block): ("ok", True)
            for name in ("gather_whole_blocks", "accumulate")
            for block in (16, 32)
        },
        ("gather_whole_blocks", 64): ("wrong_result", False),
        ("accumulate", 64): ("ok", False),
        ("plain_double", 16): ("wrong_result", False),
        ("plain_double", None): ("ok", True),
        ("plain_double", 64): ("ok", False),
    }
    assert all(each["checked"] for each in results)
    for launch in read_folder(saved.folder):
        own = [each for each in results if each["kernel"] == launch.kernel]
        assert {each["facts"]["launch"] for each in own} == {launch.signature}
        assert any(
            (each["stage"], each["baseline"], each["config"]) == ("final", "config", launch.choice)
            for each in own
        )


def test_a_launch_that_does_not_load_stops_no_other(saved, sweep, interpreted, tmp_path):
    first, second, third = read_folder(shutil.copytree(saved.folder, tmp_path / "launches"))
    for name, (size, _) in first.files.items():
        (first.path / name).write_bytes(b"x" * size)
    (second.path / "launch.json").write_text("{")
    flags = "--remeasure", "--search", "random", "--budget", 1, "--model", "other", "--format", "json"
    with interpreted():
        done = sweep(tmp_path / "launches", *flags)
    assert done.error.startswith(f"{first.path} could not be swept")
    assert f"{second.path} is damaged" in done.err
    assert [row["kernel"] for row in json.loads(done.out)] == [third.kernel]
    with interpreted():
        table = sweep(tmp_path / "launches", *flags[:-2]).out
    assert "no winner could not be swept: " in " ".join(table.split())


def test_the_pool_compiles_all_launches_before_any_is_timed(saved, sweep, specs, tmp_path, monkeypatch):
    log = tmp_path / "compiled"
    variables = {"TRITON_INTERPRET": 0, "TRITON_CACHE_DIR": tmp_path, "COMPILE_LOG": log}
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(specs), os.environ.get("PYTHONPATH")]))
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    # As a role, the stub driver is imported by the fork server, and so is in every process.
    monkeypatch.setattr(
        "tunebase.sweep.engine.engine.ForkServer", lambda roles: ForkServer([*roles, "stub_gpu:run"])
    )
    done = sweep(saved.folder, "--kernel", "[gp]*", "--space", "BLOCK=32", "--model", "stub")
    assert done.error is None, done.err
    assert done.err.startswith("Compiling 3 configs for 2 launches")
    assert Counter(log.read_text().splitlines()) == {"gather_whole_blocks pool": 2, "plain_double pool": 1}
    assert done.out.count("not checked") == 2  # the stub launches nothing


@pytest.mark.gpu
def test_on_a_gpu_only_the_planted_faults_are_wrong(specs, url, sweep, tmp_path):
    saved = save(
        specs, url, tmp_path / "launches", TRITON_INTERPRET="0", TORCHINDUCTOR_CACHE_DIR=str(tmp_path)
    )
    done = sweep(saved.folder, "--search", "random", "--budget", 12)
    results = saved.results(tuner="tunebase")
    assert done.error is None, done.err
    failed = [each for each in results if each["status"] != "ok" or not each["checked"]]
    assert {(each["kernel"], each["config"].get("BLOCK")) for each in failed} <= {
        ("gather_whole_blocks", 64)
    }, failed
    assert {each["kernel"][:10] for each in results} >= {
        "triton_red",
        "triton_per",
        "triton_poi",
        "plain_doub",
    }
    hooked = [each for each in saved.results() if each not in results]
    assert set(map(problem, hooked)) <= set(map(problem, results))
    # The program has compiled the kernel's own configs, so the pool cannot know how long those took.
    wider = [each for each in results if each["status"] == "ok" and not each["facts"]["own"]]
    assert [each["kernel"] for each in wider if not each["compile_s"]] == [], "compiled outside the pool"
