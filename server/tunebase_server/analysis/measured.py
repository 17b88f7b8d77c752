"""What analyses read: a problem in one environment, with every config that was tried on it."""

from typing import NamedTuple

from tunebase._display.shapes import shape_of
from tunebase._model.records import JsonObject
from tunebase_server.analysis.winners.standing import ConfigSummary


class EnvironmentFacts(NamedTuple):
    label: str
    device: str | None
    versions: dict[str, str]
    timing: dict[str, str]


class MeasuredConfig(NamedTuple):
    # Shared between problems, so not to be changed.
    config: JsonObject
    config_hash: str
    standing: ConfigSummary
    led_a_run: bool
    # "config" or "callable", if it is the baseline.
    baseline: str | None


class MeasuredProblem(NamedTuple):
    problem_id: int
    kernel: str
    kernel_hash: str | None
    key: JsonObject
    environment: EnvironmentFacts
    # Fastest first, and those with no timing last.
    configs: list[MeasuredConfig]
    winner: MeasuredConfig | None
    confirmed: bool
    specialization: JsonObject | None = None

    @property
    def shape(self) -> JsonObject:
        return shape_of(self.key, self.specialization)


class KernelHistory(NamedTuple):
    """Totals of one kernel revision's results in one environment."""

    kernel_id: int
    kernel: str
    kernel_hash: str | None
    environment_id: int
    environment: EnvironmentFacts
    shapes: int
    runs: int
    results: int
    timings: int
    failed: int
    last_received_us: int
