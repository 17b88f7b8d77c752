"""What is handed back to `triton.autotune` must be right for the job that takes it."""

import io
import os
import runpy
import sys
import uuid
from contextlib import redirect_stderr
from pathlib import Path
from types import SimpleNamespace

import pytest

import tunebase
from support.commands import error_of, output_of, run_command

JOBS = Path(__file__).parents[1] / "jobs"


@pytest.fixture
def kernels(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    return SimpleNamespace(**runpy.run_path(str(JOBS / "scripted_triton.py")))


@pytest.fixture
def job(kernels, fleet):
    """Tunes a key of this test's own. Returns the block that was chosen, and those that were timed."""
    n = uuid.uuid4().int % 2**30

    def tune(latencies, data=None, *, width=1, tuner=None, **options):
        kernel, timed = kernels.make_kernel(latencies, tuner)
        with tunebase.capture(fleet.url, **{"reuse": True, **options}):
            kernel[(1,)](kernels.torch.ones(4) if data is None else data, n, WIDTH=width)
        return kernel.best_config.kwargs["BLOCK"], timed

    tune.n = n
    return tune


FAST_32 = {16: 3.0, 32: 1.0, 64: 2.0}
FAST_64 = {16: 3.0, 32: 2.0, 64: 1.0}


def test_a_size_that_the_key_leaves_out_sets_problems_apart(job, kernels, fleet, capsys):
    assert job(FAST_32, kernels.torch.ones(1))[0] == 32
    assert job(FAST_64, kernels.torch.ones(65536), verbose=True) == (64, [16, 32, 64])
    assert "has no winner" in (said := capsys.readouterr().err)
    assert "65536" in said
    assert job(FAST_32, kernels.torch.ones(40000)) == (64, [])  # in the same bucket
    assert job(FAST_64, kernels.torch.ones(1)) == (32, [])
    assert len(fleet.items("best", kernel="scripted", **{"key.n": job.n})) == 2


def test_constants_are_not_rounded(job):
    job(FAST_32, width=96)
    assert job(FAST_64, width=128) == (64, [16, 32, 64])


def test_a_descriptors_dtype_sets_problems_apart(job, kernels):
    job(FAST_32, kernels.descriptor(kernels.torch.float32))
    assert job(FAST_64, kernels.descriptor(kernels.torch.float16)) == (64, [16, 32, 64])
    assert job(FAST_64, kernels.descriptor(kernels.torch.float32)) == (32, [])


def test_a_search_that_was_cut_short_is_completed(job):
    with pytest.raises(KeyboardInterrupt):
        job({16: 3.0, 32: 2.0, 64: KeyboardInterrupt(), 128: 5.0})
    latencies = {16: 3.0, 32: 2.0, 64: 1.0, 128: 5.0}
    assert job(latencies) == (64, [32, 64, 128])
    assert job(latencies) == (64, [])


def test_a_new_config_is_timed_against_the_winner_but_not_under_a_bundle(job, fleet, tmp_path, capsys):
    job(FAST_32)
    bundle = tmp_path / "winners.json"
    output_of("export", "--url", fleet.url, "--to", "bundle", "--kernel", "scripted", "--out", bundle)
    assert job(FAST_32 | {128: 0.5}, bundle=bundle) == (32, [])
    assert job(FAST_32 | {128: 0.5}) == (128, [32, 128])
    assert "missed 1 (1 with only new configs to time)" in capsys.readouterr().err
    assert job(FAST_32) == (32, [])  # the best of its own list


def test_a_killed_job_is_completed_from_a_database_too(tmp_path):
    script = "--db", tmp_path / "results.db", "--", sys.executable, JOBS / "tiny_triton.py"
    run_command("run", *script, "killed", status=-9)
    done = run_command("run", "--reuse", *script, "lingering")
    assert "missed 1 (1 with only new configs to time)" in done.stderr


def test_a_banned_config_is_not_chosen_even_when_the_job_tunes(job, fleet):
    job(FAST_32)
    with tunebase.Client(fleet.url) as client:
        client.rule("ban", kernel="scripted", key={"n": job.n}, config={"BLOCK": 32})
    assert job(FAST_32) == (64, [])
    assert job(FAST_32, min_hosts=2) == (64, [16, 64])


def test_a_bundle_says_what_differed(job, kernels, fleet, tmp_path, capsys):
    job(FAST_32)
    bundle = tmp_path / "winners.json"
    output_of("export", "--url", fleet.url, "--to", "bundle", "--kernel", "scripted", "--out", bundle)
    assert job(FAST_64, kernels.torch.ones(100), bundle=bundle, verbose=True)[0] == 64
    assert "data is [4] in the bundle, not [128]" in capsys.readouterr().err


def test_a_tuner_that_keeps_timings_gets_only_real_ones(job, kernels):
    job(FAST_32)
    assert job({16: 3.0, 32: 1.25, 64: 2.0}, tuner=kernels.keeping_tuner()) == (32, [32])
    assert kernels.kept == {32: 1.25}


def test_the_trial_launch_leaves_nothing_in_an_argument_that_is_reset(kernels, fleet, job):
    for tuner in (None, None, kernels.answered_by_a_cache()):
        kernel, count = kernels.make_counter(tuner), kernels.torch.zeros(1)
        with tunebase.capture(fleet.url, reuse=True):
            kernel[(1,)](count, job.n)
        assert count.item() == 1


def test_progress_is_shown_on_a_terminal_alone_and_is_erased(job, monkeypatch):
    monkeypatch.setattr("tunebase.hooks.core.clock._PROGRESS_AFTER_S", -1)
    screen, terminal = os.openpty()
    with os.fdopen(screen, "rb", buffering=0) as shown, os.fdopen(terminal, "w") as stream:
        with redirect_stderr(stream):
            job(FAST_32)
        said = b""
        while b"spent tuning" not in said:
            said += shown.read(4096)
    *progress, last_line = said.decode().removesuffix("\r\n").split("\r")[1:]
    assert [line.partition(" (")[0] for line in progress] == [
        f"tunebase: tuning scripted, {done} of 3" for done in (1, 2, 3)
    ]
    assert last_line.startswith("\x1b[Ktunebase: reused 0 winners")
    monkeypatch.setattr(os, "isatty", lambda _: True)  # as in a notebook that was started from a terminal
    with redirect_stderr(io.StringIO()) as notebook:
        job(FAST_32, width=2)
    assert notebook.getvalue().startswith("tunebase: reused 0 winners")


def test_a_subclass_that_prunes_further_has_the_last_word(job, kernels):
    job(FAST_32)
    assert job(FAST_32, tuner=kernels.pruning_tuner(without=32)) == (64, [])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--min-hosts", "2"], "needs --reuse"),
        (["--min-hosts", "2", "--bundle", "b"], "cannot filter a bundle"),
    ],
)
def test_min_hosts_needs_a_server_to_ask(flags, words):
    assert words in error_of("run", *flags, "--", "true")
