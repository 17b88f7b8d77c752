"""What any tuner's search is about. All of it is known before the first timing."""

from dataclasses import dataclass

from tunebase._model.records import JsonObject
from tunebase.hooks.core.environment import TunerEnvironment

PROBLEM_MEMBERS = ("kernel", "kernel_hash", "key", "specialization")


@dataclass(frozen=True)
class TunerProblem:
    kernel: str
    kernel_hash: str | None
    key: JsonObject
    specialization: JsonObject | None
    environment: TunerEnvironment

    def identity(self) -> JsonObject:
        """The keywords of `log` that name the problem."""
        return {name: getattr(self, name) for name in PROBLEM_MEMBERS}
