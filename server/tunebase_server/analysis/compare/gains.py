"""What tuning gained on each kernel of a model."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import geometric_mean, median
from typing import Annotated, Literal

from msgspec import Meta, Struct

from tunebase_server.analysis.comparable import comparable, on_one_scale
from tunebase_server.analysis.compare.backends import ATEN, backend_of
from tunebase_server.analysis.compare.common import ratio, usable
from tunebase_server.analysis.measured import MeasuredProblem

Against = Literal["baseline", "aten", "median config"]


class TuningGain(Struct, kw_only=True):
    """Milliseconds are summed over one call of each problem: how often a model calls each is not known."""

    model: str | None
    kernel: str
    environment: str
    against: Against
    problems: int
    untuned_ms: float
    tuned_ms: float
    saved_ms: float
    speedup: Annotated[float, Meta(description="The geometric mean.")]
    most_speedup: float


def gains(model: str | None, problems: Iterable[MeasuredProblem]) -> tuple[list[TuningGain], int]:
    """The gains, largest saving first, and the number of problems that had nothing to compare."""
    groups: dict[tuple[str, str, Against], list[tuple[float, float]]] = defaultdict(list)
    left_out = 0
    for problem in problems:
        tuned_ms = problem.winner.standing.latency_ms if problem.winner else None
        latencies = {}
        if problem.winner and tuned_ms:
            stages = comparable(problem).stages
            latencies = on_one_scale(stages, stages[problem.winner.config_hash], tuned_ms)
        against, untuned_ms = _untuned(problem, latencies)
        if tuned_ms and untuned_ms and ratio(untuned_ms, tuned_ms):
            groups[problem.environment.label, problem.kernel, against].append((untuned_ms, tuned_ms))
        else:
            left_out += 1
    found = [
        TuningGain(
            model=model,
            kernel=kernel,
            environment=environment,
            against=against,
            problems=len(pairs),
            untuned_ms=sum(untuned for untuned, _ in pairs),
            tuned_ms=sum(tuned for _, tuned in pairs),
            saved_ms=sum(untuned - tuned for untuned, tuned in pairs),
            speedup=geometric_mean(untuned / tuned for untuned, tuned in pairs),
            most_speedup=max(untuned / tuned for untuned, tuned in pairs),
        )
        for (environment, kernel, against), pairs in groups.items()
    ]
    return sorted(found, key=lambda gain: (gain.environment, -gain.saved_ms, gain.kernel)), left_out


def _untuned(problem: MeasuredProblem, latencies: dict[str, float]) -> tuple[Against, float | None]:
    timed = usable(problem)
    if baselines := [tried for tried in timed if tried.baseline]:
        return "baseline", latencies.get(baselines[0].config_hash)
    if calls := [tried for tried in timed if backend_of(tried) == ATEN]:
        # With no autotuning, Inductor makes the plain call and not a variant such as `bias_addmm`.
        plain = min(calls, key=lambda tried: tried.config.get("call") != problem.kernel)
        return "aten", latencies.get(plain.config_hash)
    known = [latencies[tried.config_hash] for tried in timed if tried.config_hash in latencies]
    return "median config", median(known) if len(known) > 1 else None
