"""The messages between the command and a timing process. Unpickling them needs neither torch nor Triton.

A candidate is a config's number in the space, and a key is its number in the spec or folder.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from tunebase._host.revision import Revision
from tunebase._model.records import Status
from tunebase._tuning.compile.messages import CompileJob, KernelResources
from tunebase._tuning.launches.folder import SavedLaunch
from tunebase.sweep.spec.launches import LaunchFolder
from tunebase.sweep.spec.plan import SweepPlan
from tunebase.sweep.spec.spec import Target

# Requests. The timing process answers each with any number of messages, then `RequestDone`.


@dataclass(frozen=True)
class DescribeSweep:
    """Answered by `SweepDescription`."""


@dataclass(frozen=True)
class DescribeDevice:
    """Answered by `DeviceDescription`."""


@dataclass(frozen=True)
class ScreenRequest:
    """Check and briefly time each candidate. Each gets a `CandidateOutcome` or a `NeedsCompiling`."""

    key: int
    candidates: list[int]
    best_ms: float = math.inf
    compiled: frozenset[str] = frozenset()  # the jobs that the pool has finished
    retry: int | None = None  # a candidate that ran out of memory in the last process, and goes first here
    check_only: bool = False  # an outcome that is ok then has no latency


@dataclass(frozen=True)
class CompileRequest:
    """Time nothing, and answer with a `NeedsCompiling` for each candidate that needs it."""

    key: int
    candidates: list[int]


@dataclass(frozen=True)
class StopScreening:
    """Ends a `ScreenRequest` after the current candidate. It has no answer of its own."""


@dataclass(frozen=True)
class FinalRequest:
    """Time these candidates against each other. Each finalist gets a `CandidateOutcome`."""

    key: int
    contenders: list[int]  # the fastest first
    baseline: int | None
    one_at_a_time: bool  # wait after each sample, so that a fault can be traced to its candidate
    required: list[int]  # finalists whatever their latency

    def candidates(self) -> list[int]:
        baseline = [] if self.baseline is None else [self.baseline]
        return list(dict.fromkeys([*self.contenders, *self.required, *baseline]))


# Answers.


@dataclass(frozen=True)
class SweepDescription:
    """What will be swept, and on which devices."""

    kernel: str
    target: Target
    plan: SweepPlan
    revision: Revision
    run_facts: dict[str, Any]  # of the first GPU
    gpus: tuple[dict[str, Any], ...] = ()  # the run facts of each GPU that the engine uses
    other_models: tuple[str, ...] = ()  # the visible GPUs of other models, which it does not use
    launch: SavedLaunch | None = None

    def of_launch(self, folder: LaunchFolder, index: int) -> "SweepDescription":
        """The sweep of another saved launch on the same devices."""
        return replace(
            describe_launch(folder, index, self.target, self.run_facts),
            gpus=self.gpus,
            other_models=self.other_models,
        )


def describe_launch(
    folder: LaunchFolder, index: int, target: Target, run_facts: dict[str, Any]
) -> SweepDescription:
    saved = folder.launches[index]
    revision = Revision(saved.kernel_hash, saved.kernel_source, saved.kernel_path)
    return SweepDescription(
        saved.kernel, target, folder.plan(index, target), revision, run_facts, launch=saved
    )


@dataclass(frozen=True)
class DeviceDescription:
    run_facts: dict[str, Any]


@dataclass(frozen=True)
class CandidateOutcome:
    """A timing or a failure of one candidate."""

    candidate: int
    status: Status
    latency_ms: float | None = None
    spread_ms: float | None = None
    samples: int | None = None
    checked: bool = False
    error: str | None = None
    resources: KernelResources = field(default_factory=KernelResources)
    conditions: dict[str, Any] = field(default_factory=dict)  # the GPU's clocks and so on, just afterwards


@dataclass(frozen=True)
class NeedsCompiling:
    """The candidate can be screened once the pool has compiled this job."""

    candidate: int
    job: CompileJob


@dataclass(frozen=True)
class FatalFault:
    """The process is about to exit: its GPU context is unusable, or a fault has cut its final short."""

    status: Status
    error: str
    lacked_memory: bool = False


@dataclass(frozen=True)
class SpecFault:
    """The spec is at fault, not a config. This ends the request and the process."""

    error: str


@dataclass(frozen=True)
class RequestDone:
    pass
