import json
import re
import socket
import sys
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest

import tunebase
from support.commands import error_of, run_command
from tunebase.hooks.reuse import sources
from tunebase.hooks.reuse.offer import _other_timing

JOBS = Path(__file__).parents[1] / "jobs"


@pytest.fixture
def tuned(tiny, fleet):
    """The fleet's winner, BLOCK=32, for a key of this test's own."""
    n = uuid.uuid4().int % 2**30
    with tunebase.capture(fleet.url):
        tiny.tune(n)
    with tunebase.Client(fleet.url) as client:
        (winner,) = client.best(kernel="tiny", key={"n": n})
    return winner


@pytest.fixture
def with_bundle(tiny, tuned, fleet, tmp_path):
    """Tunes a kernel whose own search picks BLOCK=64, given a bundle of changed copies of that winner."""

    def tune(*changes, kernel=None):
        winners = [tuned | {"timing": {}} | change for change in changes]
        path = tmp_path / f"{uuid.uuid4()}.json"
        path.write_text(json.dumps({"format": "tunebase-bundle", "version": 1, "winners": winners}))
        with tunebase.capture(fleet.url, bundle=path):
            return tiny.tune(tuned["key"]["n"], kernel or tiny.make_kernel((3.0, 2.0, 1.0)))

    return tune


def test_a_winner_is_taken_with_no_timing_and_adds_no_samples(tiny, tuned, fleet, capsys, caplog):
    kernel = tiny.make_kernel(do_bench=lambda *_, **__: pytest.fail("timed"))
    hooked = []
    for config in kernel.configs:
        config.pre_hook = lambda arguments: hooked.append(arguments["BLOCK"])
    with tunebase.capture(fleet.url, reuse=True), tunebase.capture(model="inner"):
        assert tiny.tune(tuned["key"]["n"], kernel) == 32
        tiny.tune(tuned["key"]["n"] + 1)
    assert kernel.best_config is kernel.configs[1]
    assert hooked == [32, 32]
    assert (
        capsys.readouterr().err.rpartition(";")[0]
        == "tunebase: reused 1 winner (1 with a timing method that may differ), "
        "missed 1; tuned 1 problem"
    )
    assert "tiny takes a winner timed as median. This job's timing method is unknown." in caplog.text
    with tunebase.Client(fleet.url) as client:
        assert len(list(client.results(kernel="tiny", key=tuned["key"]))) == 3


@pytest.mark.parametrize(
    ("winners", "own", "outcome", "said"),
    [
        ({"statistic": "min"}, {"statistic": "median"}, "other_method", "another method (min, not median)"),
        ({}, {"statistic": "median"}, "unknown_method", "was not recorded"),
        ({"statistic": "min", "cache": "warm"}, {"statistic": "min"}, "unknown_method", "known only as min"),
    ],
)
def test_an_unknown_timing_method_is_not_called_another_one(winners, own, outcome, said):
    found, news = _other_timing(winners, own)
    assert found == outcome
    assert said in news


def test_the_same_timing_method_comes_first_and_a_sweep_may_leave_out_defaults(with_bundle, capsys):
    other = {"timing": {"statistic": "min"}, "config": {"BLOCK": 16}, "confirmed": True}
    assert with_bundle(other, {}) == 32
    assert capsys.readouterr().err == "tunebase: reused 1 winner; no config was timed.\n"
    assert with_bundle(other) == 16


def test_nothing_of_another_problem_or_environment_is_taken(with_bundle, tuned):
    assert (
        with_bundle(
            {"kernel_hash": "edited"},
            {"key": tuned["key"] | {"m": 1}},
            {"device": "NVIDIA H200"},
            {"versions": tuned["versions"] | {"triton": "3.0"}},
        )
        == 64
    )


@pytest.mark.parametrize("change", [{"BLOCK": 128}, {"ir_override": "kernel.ptx"}, {"pre_hook": "print"}])
def test_a_config_that_is_not_the_kernels_own_is_refused(with_bundle, tuned, change, capsys):
    assert with_bundle({"config": tuned["config"] | change}) == 64
    assert "missed 1 (1 with a winner that did not fit)" in capsys.readouterr().err


def test_a_winner_that_is_pruned_is_refused(with_bundle, tiny):
    pruning = {"early_config_prune": lambda configs, *_, **__: configs[::2]}
    assert with_bundle({}, kernel=tiny.make_kernel((2.0, 1.0), prune_configs_by=pruning)) == 64


def test_a_winner_that_fails_means_ordinary_tuning(with_bundle, tiny, caplog):
    from triton.runtime.errors import OutOfResources

    def too_big(arguments):
        raise OutOfResources(9, 1, "shared memory")

    kernel = tiny.make_kernel((2.0, 1.0))
    kernel.configs[1].pre_hook = too_big
    assert with_bundle({}, kernel=kernel) == 64
    assert "its winner fails here with OutOfResources" in caplog.text


def test_stand_ins_for_timings_do_not_reach_tritons_disk_cache(with_bundle, tiny, monkeypatch):
    kernel = tiny.make_kernel()
    kernel.cache_results = True  # The interpreter turns it off.
    monkeypatch.setattr("triton.runtime.autotuner.get_cache_manager", lambda key: pytest.fail("cached"))
    assert with_bundle({}, kernel=kernel) == 32


def test_a_silent_server_is_left_alone_for_a_while_and_then_asked_again(monkeypatch, caplog):
    from tunebase._http.destination import resolve
    from tunebase._model.lookup import WinnersRequest

    monkeypatch.setattr(sources, "TIMEOUT_S", 0.2)
    now = [0.0]
    monkeypatch.setattr(sources, "time", SimpleNamespace(monotonic=lambda: now[0]))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        source = sources.ServerSource(resolve(f"http://127.0.0.1:{silent.getsockname()[1]}"))
        asked = []
        for now[0] in (0, 1, 6, 12, 17):  # The second pause is twice the first.
            asked.append("did not answer" in source.ask(WinnersRequest(kernel="tiny", key={})).why)
    assert asked == [True, False, True, False, True]
    assert caplog.text.count("did not answer in 0.2 s") == 1


def test_the_processes_of_a_job_reuse_from_a_database(fleet):
    job = "--", sys.executable, JOBS / "tiny_triton.py", "family"
    run_command("run", "--url", fleet.url, *job)
    done = run_command("run", "--reuse", "--db", fleet.db, *job)
    assert "tunebase_server" not in done.stdout
    assert re.fullmatch(
        r"tunebase: reused 4 winners( \(.*\))?; no config was timed.", done.stderr.splitlines()[-1]
    )


def test_a_missing_bundle_stops_the_job_before_it_starts(tmp_path):
    assert "Cannot read the bundle" in error_of("run", "--bundle", tmp_path / "none.json", "--", "true")
