"""What the comparisons share."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from tunebase._display.shapes import shape_of
from tunebase._model.records import JsonObject
from tunebase._model.stages import StagePair
from tunebase_server.analysis.measured import MeasuredConfig, MeasuredProblem
from tunebase_server.analysis.winners.standing import noise_ms

DEFAULT_THRESHOLD = 0.05
_LARGEST_RATIO = 1e12


class Comparison(Struct, kw_only=True):
    """The members that every comparison's answer has."""

    truncated: Annotated[bool, Meta(description="Only a part of what matches was read.")] = False
    notes: list[str] = []


class ProblemLabel(Struct, kw_only=True):
    kernel: str
    kernel_hash: str | None
    key: JsonObject
    specialization: JsonObject | None
    environment: str

    @property
    def shape(self) -> JsonObject:
        return shape_of(self.key, self.specialization)


def ratio(over: float | None, under: float | None) -> float | None:
    """`over / under`, or None if either is unknown or nearly zero. The result always has a logarithm."""
    if not over or not under or not 1 / _LARGEST_RATIO < over / under < _LARGEST_RATIO:
        return None
    return over / under


def relative_speed(
    one: MeasuredConfig, other: MeasuredConfig, latencies: StagePair, threshold: float = 0
) -> Literal["slower", "faster", "same"]:
    """Whether `one` is slower or faster than `other`, by more than both the noise and the threshold."""
    _, one_ms, other_ms = latencies
    if abs(one_ms - other_ms) <= max(noise_ms(one.standing, other.standing), threshold * other_ms):
        return "same"
    return "slower" if one_ms > other_ms else "faster"


def usable(problem: MeasuredProblem) -> list[MeasuredConfig]:
    """The configs that have a timing and may be run, fastest first. Callable baselines are included."""
    return [
        tried
        for tried in problem.configs
        if tried.standing.latency_ms
        and tried.standing.status == "ok"
        and tried.standing.ruling != "ban"
        and (tried.baseline == "callable" or not tried.standing.barred)
    ]
