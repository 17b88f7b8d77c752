import json
import os
import runpy
import subprocess
import sys
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.server import TUNEBASE, Server
from tunebase import Client
from tunebase.hooks.core import guard


@pytest.fixture(autouse=True)
def swallowed():
    """An error that a hook kept from its host fails the test, unless the test takes it from this list."""
    guard.swallowed.clear()
    guard._warned.clear()
    yield guard.swallowed
    assert not guard.swallowed, "\n".join(guard.swallowed)


@pytest.fixture(scope="session")
def fleet(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("fleet") / "fleet.db") as running:
        yield running


@pytest.fixture
def tiny(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("jobs") / "tiny_triton.py")))


@dataclass
class Captured:
    report: dict
    runs: list
    results: list
    sources: dict
    folder: Path
    said: str

    def of(self, run):
        return sorted(
            (each for each in self.results if each["run_id"] == run["run_id"]), key=itemgetter("seq")
        )


@pytest.fixture(scope="session")
def capture_job(tmp_path_factory, fleet):
    """Runs a script of jobs/ under `tunebase run`, with empty caches. Its last line is a JSON report."""

    def run(script, *arguments, flags=(), **variables):
        folder = tmp_path_factory.mktemp("job")
        (folder / "cwd").mkdir()
        caches = ("TUNEBASE_HOME", "TRITON_CACHE_DIR", "HELION_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")
        search_path = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        variables["PYTHONPATH"] = os.pathsep.join(str(Path(entry).absolute()) for entry in search_path)
        job = [sys.executable, Path(__file__).with_name("jobs") / script, *arguments]
        done = subprocess.run(
            [
                *TUNEBASE,
                "run",
                "--url",
                fleet.url,
                "--model",
                "tiny",
                "--tag",
                f"job={folder.name}",
                *flags,
                "--",
                *job,
            ],
            env=os.environ | {name: str(folder / name) for name in caches} | variables,
            cwd=folder / "cwd",
            capture_output=True,
            text=True,
            timeout=240,
        )
        print(done.stdout, done.stderr, sep="\n")
        assert done.returncode == 0
        assert flags or "tunebase:" not in done.stderr
        with Client(fleet.url) as client:
            runs = sorted(client.runs(tags={"job": folder.name}), key=itemgetter("started_at"))
            ours = {run["run_id"] for run in runs}
            results = [result for result in client.results(model="tiny") if result["run_id"] in ours]
            sources = dict(client.sql("SELECT kernel, kernel_source FROM v_kernels").rows)
        for item in (*runs, *results):
            print(str(item)[:1500])
        return Captured(json.loads(done.stdout.splitlines()[-1]), runs, results, sources, folder, done.stderr)

    return run
