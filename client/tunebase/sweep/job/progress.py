"""What a job reports, as it runs and at its end."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tunebase.sweep.engine.protocols import KeyReport, SweepResult
from tunebase.sweep.spec.plan import KeyPlan
from tunebase.sweep.worker.messages import SweepDescription

if TYPE_CHECKING:
    from tunebase.sweep.job.history import PriorResult


@dataclass
class JobReport:
    """The winners of one sweep on one model of GPU. It pickles, so that a Ray actor can return it."""

    description: SweepDescription
    run_id: str | None = None  # None if the job added no result
    keys: list[KeyReport] = field(default_factory=list)
    was_delivered: bool = True  # False if results are left in this host's spool


class JobListener:
    """Is told of a job's progress. This base class ignores everything."""

    def began(self, report: JobReport) -> None:
        """Called for each sweep and model of GPU, with the report that the job goes on to fill."""

    def compiling(self, launches: int, configs: int) -> None:
        """The configs of the next few saved launches are being compiled together."""

    def key_began(self, key: KeyPlan, expected: int | None) -> None:
        """`expected` is how many configs will be screened at most, if that is known."""

    def result(self, result: SweepResult) -> None:
        pass

    def skipped(self, known: Sequence["PriorResult"]) -> None:
        """The configs of the current key that were not timed because the server has them."""

    def key_done(self, report: KeyReport) -> None:
        pass

    def tell(self, message: str) -> None:
        pass

    def warn(self, message: str) -> None:
        pass
