"""A whole sweep on this host, from its options to its reports. The command and Ray's actors both run it."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from tunebase._tuning.compile.pool import usable_cores
from tunebase.sweep.engine.engine import Engine
from tunebase.sweep.engine.protocols import KeyReport, Row
from tunebase.sweep.job.options import JobOptions
from tunebase.sweep.spec.plan import KeyPlan
from tunebase.sweep.worker.messages import Introduction

if TYPE_CHECKING:
    from tunebase.sweep.job.history import Standing


@dataclass
class JobReport:
    """It pickles. `was_delivered` is False if results are left in this host's spool."""

    introduction: Introduction
    run_id: str | None = None  # None if the job added no result
    keys: list[KeyReport] = field(default_factory=list)
    was_delivered: bool = True
    other_models: list["JobReport"] = field(default_factory=list)  # for a host with GPUs of several models


class Watcher:
    """Follows a job. This one does nothing with what it is told."""

    def began(self, report: JobReport) -> None:
        """Once for each model of GPU. The report grows, so a stopped job leaves what it had finished."""

    def key_began(self, key: KeyPlan, expected: int | None) -> None:
        """`expected` is how many configs will be screened at most, if that is known."""

    def row(self, row: Row) -> None:
        pass

    def skipped(self, known: Sequence["Standing"]) -> None:
        """The configs of the current key that were not timed because the server has them."""

    def key_done(self, report: KeyReport) -> None:
        pass

    def tell(self, message: str) -> None:
        pass

    def warn(self, message: str) -> None:
        pass


def run_job(options: JobOptions, watcher: Watcher | None = None) -> JobReport:
    watcher = watcher or Watcher()
    compilers = options.compilers or usable_cores()
    with Engine(options.spec, options.deadlines, compilers, options.gpus, options.timing) as engine:
        from tunebase.sweep.job.keys import Campaign  # imported while the engine imports torch

        report = JobReport(engine.introduce())
        with closing(Campaign(options, engine, report, watcher)) as campaign:
            campaign.run()
    if gpus := report.introduction.other_models:  # another environment, so another whole sweep
        other = run_job(replace(options, gpus=gpus), watcher)
        report.other_models = [replace(other, other_models=[]), *other.other_models]
    return report
