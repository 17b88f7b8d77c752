"""Where the engine gets a key's candidates from, and what it hands back."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from tunebase._display.values import counted
from tunebase._host.revision import Revision
from tunebase._model.records import Stage, Status
from tunebase.sweep.spec.plan import KeyPlan
from tunebase.sweep.spec.space import Config
from tunebase.sweep.worker.messages import CandidateOutcome


@dataclass(frozen=True)
class ExtraFinalist:
    """A candidate for the final that needs no screening. It is still compiled and checked."""

    config: Config
    latency_ms: float | None = None  # an earlier screening
    required: bool = False  # in the final whatever its time


class CandidateSource(Protocol):
    """Supplies the candidates of one key, with their configs in stored form."""

    def propose(self, outcomes: Mapping[int, CandidateOutcome]) -> Mapping[int, Config]:
        """The next generation, given every screening so far. An empty one ends the screening."""

    def time_is_up(self) -> bool:
        """Asked after every outcome. Once true, what has not been screened is dropped."""

    def extra_finalists(self, outcomes: Mapping[int, CandidateOutcome]) -> Mapping[int, ExtraFinalist] | None:
        """The candidates that join the screened ones in the final, or None to hold no final.

        The plan's baseline is in the final if it was screened and worked, or if it is named here.
        """


@dataclass(frozen=True)
class SweepResult:
    """An outcome, with all else that is recorded with it."""

    key: KeyPlan
    stage: Stage
    outcome: CandidateOutcome
    revision: Revision
    compile_s: float | None
    config: Config
    generation: int | None  # from 0; None for a finalist that was not screened
    gpu: int = 0  # a place in `SweepDescription.gpus`


@dataclass(frozen=True)
class MissingConfigs:
    """The configs that a sweep should have timed and that have no result, and their shards if known."""

    count: int | None  # None if the space is too large to count
    shards: list[str]

    def __bool__(self) -> bool:
        return self.count != 0

    def __str__(self) -> str:
        configs = "configs" if self.count is None else counted(self.count, "config")
        return configs + (f" of shard {', '.join(self.shards)}" if self.shards else "")


@dataclass
class KeyReport:
    """How one key went. `error` is set if it could not be swept. The job fills in the members after it."""

    plan: KeyPlan
    configs: dict[int, Config] = field(default_factory=dict)
    screened: dict[int, CandidateOutcome] = field(default_factory=dict)
    finals: dict[int, CandidateOutcome] = field(default_factory=dict)
    error: str | None = None
    winner: CandidateOutcome | None = None
    baseline_ms: float | None = None  # on the scale of the winner's latency
    missing: MissingConfigs | None = None  # under --confirm
    known_failures: dict[int, str] = field(default_factory=dict)  # the statuses that earlier sweeps stored

    def statuses(self) -> Counter[Status]:
        return Counter(outcome.status for outcome in (self.screened | self.finals).values())


class ResultListener(Protocol):
    def result(self, result: SweepResult) -> None: ...

    def warn(self, message: str) -> None: ...
