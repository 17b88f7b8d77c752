"""Where the engine gets a key's candidates from, and what it hands back."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from tunebase._host.revision import Revision
from tunebase._model.records import Stage, Status
from tunebase.sweep.spec.plan import KeyPlan
from tunebase.sweep.spec.space import Config
from tunebase.sweep.worker.messages import Outcome


@dataclass(frozen=True)
class Entrant:
    """A candidate for the final that needs no screening. It is still compiled and checked."""

    config: Config
    latency_ms: float | None = None  # an earlier timing, by which it contends like a screened one
    required: bool = False  # in the final whatever its time


class Feed(Protocol):
    """Candidates are numbers, as `config_of` takes them; configs are in stored form."""

    def propose(self, outcomes: Mapping[int, Outcome]) -> Mapping[int, Config]:
        """The next generation, given every screening so far. An empty one ends the screening."""

    def time_is_up(self) -> bool:
        """Asked after every outcome. Once true, what has not been screened is dropped."""

    def entrants(self, outcomes: Mapping[int, Outcome]) -> Mapping[int, Entrant] | None:
        """Who joins the screened candidates in the final. None holds no final.

        The plan's baseline is in the final if it was screened and worked, or if it is named here.
        """


class FixedFeed:
    """One generation of these configs, and a final."""

    def __init__(self, configs: Mapping[int, Config]) -> None:
        self._configs = configs

    def propose(self, outcomes: Mapping[int, Outcome]) -> Mapping[int, Config]:
        return {} if outcomes else self._configs

    def time_is_up(self) -> bool:
        return False

    def entrants(self, outcomes: Mapping[int, Outcome]) -> Mapping[int, Entrant] | None:
        return {}


@dataclass(frozen=True)
class Row:
    key: KeyPlan
    stage: Stage  # a screening is "screen" or "copied"
    outcome: Outcome
    revision: Revision
    compile_s: float | None
    config: Config
    generation: int | None  # from 0; None for an entrant that was not screened
    gpu: int = 0  # a place in `Introduction.gpus`
    copied_from: Config | None = None


@dataclass
class KeyReport:
    """How one key went. `error` is set if it could not be swept at all."""

    plan: KeyPlan
    configs: dict[int, Config] = field(default_factory=dict)
    screened: dict[int, Outcome] = field(default_factory=dict)
    finals: dict[int, Outcome] = field(default_factory=dict)
    winner: Outcome | None = None
    error: str | None = None

    def statuses(self) -> Counter[Status]:
        return Counter(outcome.status for outcome in (self.screened | self.finals).values())


class Listener(Protocol):
    def row(self, row: Row) -> None: ...

    def warn(self, message: str) -> None: ...
