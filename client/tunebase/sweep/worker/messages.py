"""What the processes of a sweep say to each other. Nothing here may need torch or Triton to unpickle."""

import math
from dataclasses import dataclass, field
from typing import Any

from tunebase._host.revision import Revision
from tunebase._model.records import Status
from tunebase._tuning.compile.messages import CompileJob, KernelResources
from tunebase.sweep.spec.plan import Plan
from tunebase.sweep.spec.spec import Target


@dataclass(frozen=True)
class Outcome:
    """A timing or a failure of one candidate."""

    candidate: int
    status: Status
    latency_ms: float | None = None
    spread_ms: float | None = None
    samples: int | None = None
    checked: bool = False
    error: str | None = None
    resources: KernelResources = field(default_factory=KernelResources)
    copy_of: int | None = None  # the candidate whose timing this is
    conditions: dict[str, Any] = field(default_factory=dict)  # the GPU's clocks and so on, just afterwards


# Requests to the timing process. It answers each with any number of messages, then `Done`.


@dataclass(frozen=True)
class Introduce:
    """Answered by `Introduction`."""


@dataclass(frozen=True)
class Identify:
    """Answered by `Identity`."""


@dataclass(frozen=True)
class Screen:
    """Check and briefly time each candidate. Answered by an `Outcome` or a `Deferred` for each."""

    key: int
    candidates: list[int]
    best_ms: float = math.inf
    compiled: frozenset[str] = frozenset()
    visit: int = 0  # timings are shared only within one sweep of the key
    baseline: int | None = None  # it gets a timing of its own
    retry: int | None = None  # it ran out of memory in the last process, and is the first in this one
    check_only: bool = False  # an outcome that is ok then has no latency


@dataclass(frozen=True)
class Halt:
    """Ends a `Screen` after the candidate at hand. It has no answer of its own."""


@dataclass(frozen=True)
class Final:
    """Time these against each other, the most promising first. Answered by an `Outcome` per finalist."""

    key: int
    contenders: list[int]
    baseline: int | None
    one_at_a_time: bool
    required: list[int]  # they skip the heat

    def runners(self) -> list[int]:
        baseline = [] if self.baseline is None else [self.baseline]
        return list(dict.fromkeys([*self.contenders, *self.required, *baseline]))


# From the timing process.


@dataclass(frozen=True)
class Introduction:
    kernel: str
    target: Target
    plan: Plan
    revision: Revision
    run_facts: dict[str, Any]  # of the first GPU
    gpus: tuple[dict[str, Any], ...] = ()  # the run facts of each GPU that the engine uses
    other_models: tuple[str, ...] = ()  # the GPUs that it leaves alone


@dataclass(frozen=True)
class Identity:
    run_facts: dict[str, Any]


@dataclass(frozen=True)
class Deferred:
    candidate: int
    job: CompileJob


@dataclass(frozen=True)
class Dying:
    """The last words of a process whose GPU context is beyond use, or whose final was cut short."""

    status: Status
    error: str
    lacked_memory: bool = False


@dataclass(frozen=True)
class Refused:
    """The spec is at fault, and no config is. It ends the request, and the process."""

    error: str


@dataclass(frozen=True)
class Done:
    pass
