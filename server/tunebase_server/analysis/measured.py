"""One problem in one environment, with everything that was tried on it."""

from typing import NamedTuple

from tunebase._model.records import JsonObject
from tunebase_server.analysis.winners.standing import Standing


class Environment(NamedTuple):
    label: str
    device: str | None
    versions: dict[str, str]
    timing: dict[str, str]


class Tried(NamedTuple):
    # Shared between problems, so not to be changed.
    config: JsonObject
    config_hash: str
    standing: Standing
    led_a_run: bool
    # "config" or "callable", if it is the baseline.
    baseline: str | None


class Measured(NamedTuple):
    problem_id: int
    kernel: str
    kernel_hash: str | None
    key: JsonObject
    environment: Environment
    # Fastest first, and those with no timing last.
    configs: list[Tried]
    winner: Tried | None
    confirmed: bool
