from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tunebase._tuning.compile.pool import usable_cores
from tunebase._tuning.process.deadlines import Deadlines
from tunebase.sweep.engine.engine import Engine
from tunebase.sweep.spec.loading import find_spec_file

SPECS = Path(__file__).parent / "specs"


@dataclass
class Swept:
    """Everything that an engine reported."""

    introduction: object
    rows: list = field(default_factory=list)
    warnings: list = field(default_factory=list)
    reports: list = field(default_factory=list)

    def row(self, row):
        self.rows.append(row)

    def warn(self, message):
        self.warnings.append(message)

    def config(self, outcome):
        return self.introduction.plan.configs[outcome.candidate]

    def by(self, member, stage="screen", key=0):
        """The rows of one key and stage, by a member of their config."""
        rows = [row for row in self.rows if row.stage == stage and row.key.index == key]
        found = {self.config(row.outcome).get(member): row for row in rows}
        assert len(found) == len(rows)
        return found


@pytest.fixture(scope="session")
def specs():
    return SPECS


@pytest.fixture(scope="session")
def run_engine():
    def run(spec, deadlines=None, gpus=None, timing=None, **environment):
        with pytest.MonkeyPatch.context() as patch:
            for name, value in environment.items():
                patch.setenv(name, str(value))
            engine = Engine(find_spec_file(str(spec)), deadlines or Deadlines(), usable_cores(), gpus, timing)
        with engine:
            swept = Swept(engine.introduce())
            for key in swept.introduction.plan.keys:
                if key.candidates:
                    swept.reports.append(engine.sweep(key, swept))
        return swept

    return run
