"""`--budget`, through real `triton.autotune` searches."""

import json
import runpy
import uuid
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.version import Version

import tunebase
from support.commands import error_of, output_of

JOBS = Path(__file__).parents[1] / "jobs"
KNOWN = {16: 3.0, 32: 1.0, 64: 1.1, 128: 2.0}
NEW = {16: 3.0, 32: 2.0, 64: 1.0, 128: 0.5}


@pytest.fixture
def job(monkeypatch, fleet, tmp_path):
    """Tunes a kernel of this test's own. Returns the block that was chosen, and those that were timed."""
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    name, script = f"scripted_{uuid.uuid4().hex}", tmp_path / "kernels.py"
    script.write_text((JOBS / "scripted_triton.py").read_text().replace("scripted", name))
    kernels = SimpleNamespace(**runpy.run_path(str(script)))

    def tune(latencies, n, url=fleet.url, **options):
        kernel, timed = kernels.make_kernel(latencies)
        with tunebase.capture(url, **{"reuse": True, **options}):
            kernel[(1,)](kernels.torch.ones(4), n, WIDTH=1)
        return kernel.best_config.kwargs["BLOCK"], timed

    def export(*flags):
        bundle = tmp_path / f"{uuid.uuid4().hex}.json"
        output_of("export", "--url", fleet.url, "--to", "bundle", "--kernel", name, "--out", bundle, *flags)
        return bundle

    tune.export = export
    tune.stored = lambda n: fleet.items("results", kernel=name, **{"key.n": n})
    return tune


def test_a_budget_times_that_many_and_a_later_job_completes_the_search(job, capsys):
    job(KNOWN, 100)
    assert job(NEW, 200, budget=2, verbose=True) == (64, [32, 64])
    said = capsys.readouterr().err
    assert "predicted from other shapes" in said
    assert "predicted configs for 1 problem" in said
    assert "tuned" not in said.splitlines()[-1]
    assert job(NEW, 200, budget=2) == (64, [])
    best, timed = job(NEW, 200)
    assert (best, sorted(timed)) == (128, [16, 64, 128])
    assert job(NEW, 200) == (128, [])


def test_a_budget_of_one_is_still_a_timing(job):
    job(KNOWN, 100)
    times_a_lone_config = Version(version("triton")) < Version("3.9")
    assert job(NEW, 200, budget=1) == (32, [32] * times_a_lone_config)


def test_a_budget_of_zero_times_and_stores_nothing(job):
    job(KNOWN, 100)
    assert job(NEW, 200, budget=0) == (32, [])
    assert (len(job.stored(100)), job.stored(200)) == (4, [])
    assert job(NEW, 200) == (128, [16, 32, 64, 128])


@pytest.mark.parametrize("budget", [0, 2])
def test_with_no_history_the_job_tunes_as_usual_and_says_so(job, budget, caplog, monkeypatch):
    monkeypatch.setattr("tunebase.hooks.core.guard._warned", set())
    assert job(NEW, 200, budget=budget) == (128, [16, 32, 64, 128])
    assert "is tuned in full despite the budget" in caplog.text


def test_a_bundle_predicts_with_no_server(job, tmp_path):
    job(KNOWN, 100)
    plain, ruled = job.export(), job.export("--rules")
    assert job.export("--rules").read_bytes() == ruled.read_bytes()
    edited = tmp_path / "edited.json"
    edited.write_text(json.dumps(json.loads(ruled.read_text()), indent=2))
    job(dict.fromkeys(KNOWN, 1.0) | {16: 0.1}, 200)  # The server knows better, and is not asked.
    for bundle in ruled, edited:
        assert job(NEW, 200, bundle=bundle, budget=2) == (64, [32, 64])
        assert job(NEW, 100, bundle=bundle, budget=2) == (32, [])
    for bundle in plain, ruled:
        assert job(NEW, 200, bundle=bundle, budget=0) == (32, [])
    assert job(NEW, 200, bundle=ruled) == (128, [16, 32, 64, 128])


def test_only_a_bundle_has_rules():
    assert "--rules needs --to bundle" in error_of("export", "--to", "csv", "--rules")
