from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from tunebase._tuning.process.deadlines import Deadlines
from tunebase._tuning.process.fork_server import ForkServer
from tunebase.sweep.job.options import JobOptions
from tunebase.sweep.job.progress import JobListener
from tunebase.sweep.job.run import run_job
from tunebase.sweep.spec.loading import find_spec_file
from tunebase.sweep.worker.roles import SWEEP_ROLES


class Swept(JobListener):
    """Everything that a job reported."""

    def __init__(self):
        self.rows, self.warnings = [], []
        self.description = self.reports = None

    def result(self, result):
        self.rows.append(result)

    def warn(self, message):
        self.warnings.append(message)

    def config(self, outcome):
        return self.description.plan.configs[outcome.candidate]

    def by(self, member, stage="screen", key=0):
        """The results of one key and stage, by a member of their config."""
        rows = [row for row in self.rows if row.stage == stage and row.key.index == key]
        found = {row.config.get(member): row for row in rows}
        assert len(found) == len(rows)
        return found


@pytest.fixture(scope="session")
def specs():
    return Path(__file__).parent / "specs"


@pytest.fixture(scope="session")
def interpreted():
    """A context in which sweeps run under Triton's interpreter.

    They share one fork server, since its import of torch takes longer than any of them. It has started
    already, so the context yields a function that reads a spec file and makes it set its own variables.
    """
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_INTERPRET", "1")
        fork_server = ForkServer(SWEEP_ROLES)

    def read_spec(path, **environment):
        spec = find_spec_file(str(path))
        variables = {name: str(value) for name, value in environment.items()}
        return replace(spec, source=f"import os; os.environ.update({variables!r}); {spec.source}")

    @contextmanager
    def context():
        with pytest.MonkeyPatch.context() as patch:
            for module in "tunebase.sweep.engine.engine", "tunebase.cli.render.sweep_space":
                patch.setattr(f"{module}.ForkServer", lambda roles: fork_server)
            yield read_spec

    close, fork_server.close = fork_server.close, lambda: None
    yield context
    close()


@pytest.fixture(scope="session")
def run_sweep(url, tmp_path_factory):
    """Run a whole job, as `tunebase sweep --remeasure` does."""

    def run(spec, deadlines=None, gpus=None, timing=None, **environment):
        if isinstance(spec, str | Path):
            spec = find_spec_file(str(spec))
        options = JobOptions(
            spec=spec, url=url, remeasure=True, deadlines=deadlines or Deadlines(), gpus=gpus, timing=timing
        )
        swept = Swept()
        with pytest.MonkeyPatch.context() as patch:
            for name, value in (environment | {"TUNEBASE_HOME": tmp_path_factory.mktemp("home")}).items():
                patch.setenv(name, str(value))
            [report] = run_job(options, swept)
        swept.description, swept.reports = report.description, report.keys
        return swept

    return run
