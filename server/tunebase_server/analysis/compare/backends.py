"""Triton against the libraries that competed with it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import geometric_mean
from typing import Annotated, Literal

from msgspec import Meta, Struct

from tunebase._model.records import JsonObject
from tunebase_server.analysis.compare.common import OnProblem, pace, ratio, usable
from tunebase_server.analysis.measured import Measured, Tried

# Inductor's `extern` choices. Which library is behind one depends on the GPU, which a log may not name.
ATEN = "aten"
_SUBJECTS = ("triton", "tuned")


class Duel(OnProblem, kw_only=True):
    """The best of two backends on one problem."""

    backend: str
    latency_ms: float | None
    rival: str
    rival_ms: float | None
    speedup: Annotated[float, Meta(description="The rival's latency over the backend's.")]
    verdict: Literal["faster", "same", "slower"]
    config: JsonObject
    rival_config: JsonObject


class Op(Struct, kw_only=True):
    """All the duels of two backends on one kernel."""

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


def backend_of(tried: Tried) -> str:
    config = tried.config
    if tried.baseline == "callable":
        return str(config.get("callable", "baseline"))
    if (stated := config.get("backend")) is None:
        return "tuned"
    if stated == "subgraph" and str(config.get("name")).startswith("decompose_k"):
        return "decompose_k"
    return ATEN if stated == "extern" else str(stated)


def duels(problem: Measured) -> list[Duel]:
    best: dict[str, Tried] = {}
    # A winner stands for its backend, even where a config that lost the final has a faster short timing.
    for tried in sorted(usable(problem), key=lambda tried: tried is not problem.winner):
        best.setdefault(backend_of(tried), tried)
    if len(best) < 2:
        return []
    backend = next((name for name in _SUBJECTS if name in best), min(best, key=lambda n: (n == ATEN, n)))
    ours = best.pop(backend)
    if backend == "tuned" and ours.config.keys() & {"num_warps", "num_stages"}:
        backend = "triton"
    return [
        Duel(
            kernel=problem.kernel,
            kernel_hash=problem.kernel_hash,
            key=problem.key,
            environment=problem.environment.label,
            backend=backend,
            latency_ms=ours.standing.latency_ms,
            rival=rival,
            rival_ms=theirs.standing.latency_ms,
            speedup=speedup,
            verdict=pace(ours, theirs),
            config=ours.config,
            rival_config=theirs.config,
        )
        for rival, theirs in sorted(best.items())
        if (speedup := ratio(theirs.standing.latency_ms, ours.standing.latency_ms))
    ]


def by_op(fought: Iterable[Duel]) -> list[Op]:
    groups: dict[tuple[str, str, str, str], list[Duel]] = defaultdict(list)
    for duel in fought:
        groups[duel.environment, duel.kernel, duel.backend, duel.rival].append(duel)
    ops = []
    for (environment, kernel, backend, rival), group in sorted(groups.items()):
        verdicts, speedups = Counter(duel.verdict for duel in group), [duel.speedup for duel in group]
        ops.append(
            Op(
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
