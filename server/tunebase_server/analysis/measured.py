"""What analyses read: a problem in one environment, with every config that was tried on it."""

from typing import NamedTuple

from tunebase._model.records import JsonObject
from tunebase_server.analysis.winners.standing import ConfigSummary

_SHORTEST_MS = 1e-9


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


def slowdowns_of(problem: MeasuredProblem, most: float = 1e6) -> dict[str, float]:
    """By hash, each latency over the fastest, up to `most`. Barred and untimed configs are left out."""
    latencies = {
        each.config_hash: max(each.standing.latency_ms, _SHORTEST_MS)
        for each in problem.configs
        if each.standing.latency_ms is not None and not each.standing.barred
    }
    best = min(latencies.values(), default=1)
    return {config_hash: min(latency_ms / best, most) for config_hash, latency_ms in latencies.items()}
