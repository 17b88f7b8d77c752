"""Compares Triton with the libraries that were timed on the same problems."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import geometric_mean
from typing import Annotated, Literal

from msgspec import Meta, Struct

from tunebase._model.records import JsonObject
from tunebase._model.stages import in_one_stage
from tunebase_server.analysis.comparable import comparable
from tunebase_server.analysis.compare.common import ProblemLabel, ratio, relative_speed, usable
from tunebase_server.analysis.measured import MeasuredConfig, MeasuredProblem

# Inductor's `extern` choices. Which library is behind one depends on the GPU, which a log may not name.
ATEN = "aten"
_SUBJECTS = ("triton", "tuned")


class BackendSpeedup(ProblemLabel, kw_only=True):
    """The best config of one backend against the best of another, on one problem and in one stage."""

    backend: str
    latency_ms: float | None
    rival: str
    rival_ms: float | None
    speedup: Annotated[float, Meta(description="The rival's latency over the backend's.")]
    verdict: Literal["faster", "same", "slower"]
    config: JsonObject
    rival_config: JsonObject


class KernelSpeedup(Struct, kw_only=True):
    """How two backends compare over all problems of one kernel."""

    kernel: str
    environment: str
    backend: str
    rival: str
    problems: int
    faster: int
    same: int
    slower: int
    speedup: Annotated[float, Meta(description="The geometric mean.")]
    least_speedup: float
    most_speedup: float


def backend_of(tried: MeasuredConfig) -> str:
    config = tried.config
    if tried.baseline == "callable":
        return str(config.get("callable", "baseline"))
    if (stated := config.get("backend")) is None:
        return "tuned"
    if stated == "subgraph" and str(config.get("name")).startswith("decompose_k"):
        return "decompose_k"
    return ATEN if stated == "extern" else str(stated)


def backend_speedups(problem: MeasuredProblem) -> list[BackendSpeedup]:
    compared = comparable(problem)
    stages, latencies = compared.stages, compared.latencies
    best: dict[str, MeasuredConfig] = {}
    # The winner represents its backend, even where a config that lost the final has a faster short timing.
    for tried in sorted(
        usable(problem), key=lambda t: (t is not problem.winner, latencies.get(t.config_hash, math.inf))
    ):
        best.setdefault(backend_of(tried), tried)
    if len(best) < 2:
        return []
    backend = next((name for name in _SUBJECTS if name in best), min(best, key=lambda n: (n == ATEN, n)))
    ours = best.pop(backend)
    if backend == "tuned" and ours.config.keys() & {"num_warps", "num_stages"}:
        backend = "triton"
    return [
        BackendSpeedup(
            kernel=problem.kernel,
            kernel_hash=problem.kernel_hash,
            key=problem.key,
            specialization=problem.specialization,
            environment=problem.environment.label,
            backend=backend,
            latency_ms=pair.ms,
            rival=rival,
            rival_ms=pair.other_ms,
            speedup=speedup,
            verdict=relative_speed(ours, theirs, pair),
            config=ours.config,
            rival_config=theirs.config,
        )
        for rival, theirs in sorted(best.items())
        if (pair := in_one_stage(stages[ours.config_hash], stages[theirs.config_hash]))
        and (speedup := ratio(pair.other_ms, pair.ms))
    ]


def by_op(compared: Iterable[BackendSpeedup]) -> list[KernelSpeedup]:
    groups: dict[tuple[str, str, str, str], list[BackendSpeedup]] = defaultdict(list)
    for each in compared:
        groups[each.environment, each.kernel, each.backend, each.rival].append(each)
    ops = []
    for (environment, kernel, backend, rival), group in sorted(groups.items()):
        verdicts, speedups = Counter(each.verdict for each in group), [each.speedup for each in group]
        ops.append(
            KernelSpeedup(
                kernel=kernel,
                environment=environment,
                backend=backend,
                rival=rival,
                problems=len(group),
                faster=verdicts["faster"],
                same=verdicts["same"],
                slower=verdicts["slower"],
                speedup=geometric_mean(speedups),
                least_speedup=min(speedups),
                most_speedup=max(speedups),
            )
        )
    return ops
