"""How fast a search closed in on the best known config, and the same for all runs of an algorithm."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from statistics import median, median_low
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct, field

from tunebase._model.records import JsonObject
from tunebase._model.stages import StageLatencies
from tunebase_server.analysis.comparable import fastest_of, on_one_scale, stages_of_timings
from tunebase_server.analysis.compare.common import ProblemLabel, ratio

MOST_POINTS = 64
_OWN_BEST = "Its GPU or kernel has no name, so the best known is only that of its own file or run."


class SearchStep(NamedTuple):
    config_id: int
    stage: str
    latency_ms: float | None
    # Since the search began on this problem.
    seconds: float | None
    # None if an earlier result already counted this binary's compilation.
    compile_s: float | None


class CurvePoint(Struct):
    configs: int
    seconds: float | None
    latency_ms: float


class SearchCurve(ProblemLabel, kw_only=True):
    """How one run's search went on one problem."""

    run_id: str
    host: str | None
    tuner: str | None
    algorithm: str | None
    shard: str | None
    best_known_ms: float | None = None
    best_ms: Annotated[float | None, Meta(description="On the scale of the best known.")] = None
    slowdown: float | None = None
    configs: int = 0
    seconds: float | None = None
    configs_to_5pct: int | None = None
    seconds_to_5pct: float | None = None
    configs_to_1pct: int | None = None
    seconds_to_1pct: float | None = None
    compile_s: float | None = None
    compile_share: Annotated[
        float | None, Meta(description="Compiler seconds over wall seconds. Parallel compiling can pass 1.")
    ] = None
    curve: Annotated[list[CurvePoint], Meta(description="Best so far; empty if the order is unknown.")] = (
        field(default_factory=list)
    )
    file: Annotated[str | None, Meta(description="The file that the run was imported from.")] = None
    against_own_best: Annotated[bool, Meta(description=_OWN_BEST)] = False
    config: Annotated[JsonObject | None, Meta(description="The fastest that it found and may be run.")] = None


class CurveBand(Struct):
    """The range of the best latency so far over several runs. A run with no timing yet counts as slowest."""

    at: float
    low_ms: float
    median_ms: float | None
    high_ms: float | None


class AlgorithmSummary(ProblemLabel, kw_only=True):
    """Medians over an algorithm's runs on one problem. A run that missed a goal counts as infinite."""

    algorithm: str | None
    tuner: str | None
    runs: int
    best_known_ms: float | None
    slowdown: float | None
    least_slowdown: float | None
    most_slowdown: float | None
    configs: float | None
    seconds: float | None
    runs_within_5pct: int
    configs_to_5pct: float | None
    seconds_to_5pct: float | None
    runs_within_1pct: int
    configs_to_1pct: float | None
    seconds_to_1pct: float | None
    compile_share: float | None
    by_configs: list[CurveBand]
    by_seconds: list[CurveBand]
    best_ms: float | None
    file: Annotated[str | None, Meta(description="The imported file, if all the runs are of one.")]
    against_own_best: Annotated[bool, Meta(description=_OWN_BEST)]


class BestKnown(NamedTuple):
    """What a problem's searches are held against."""

    latency_ms: float | None
    stages: StageLatencies
    barred: Collection[int] = ()


def trace(search: SearchCurve, trials: Sequence[SearchStep], best: BestKnown, is_in_order: bool) -> list[int]:
    """Fill in a search from its trials, in the order they were recorded. Returns its fastest configs."""
    latencies, search.best_known_ms = _plain_latencies(trials, best) or _settled_latencies(trials, best)
    tried: set[int] = set()
    steps: list[CurvePoint] = []
    for trial in trials:
        tried.add(trial.config_id)
        if trial.seconds is not None:
            search.seconds = max(search.seconds or 0, trial.seconds)
        latency_ms = latencies.get(trial.config_id) if trial.latency_ms is not None else None
        if latency_ms is not None and (not steps or latency_ms < steps[-1].latency_ms):
            steps.append(CurvePoint(len(tried), search.seconds, latency_ms))
    compiles = [trial.compile_s for trial in trials if trial.compile_s is not None]
    search.configs = len(tried)
    search.compile_s = math.fsum(compiles) if compiles else None
    search.compile_share = ratio(search.compile_s, search.seconds)
    search.best_ms = steps[-1].latency_ms if steps else None
    search.slowdown = ratio(search.best_ms, search.best_known_ms)
    if steps and is_in_order:
        search.configs_to_5pct, search.seconds_to_5pct = _reached(steps, search.best_known_ms, 1.05)
        search.configs_to_1pct, search.seconds_to_1pct = _reached(steps, search.best_known_ms, 1.01)
        end = CurvePoint(search.configs, search.seconds, steps[-1].latency_ms)
        search.curve = [steps[index] for index in _thinned(len(steps), MOST_POINTS - 1)]
        search.curve += [end] if end != steps[-1] else []
    fastest = [config for config, latency_ms in latencies.items() if latency_ms == search.best_ms]
    finalists = {trial.config_id for trial in trials if trial.stage == "final" and trial.latency_ms}
    return [config for config in fastest if config in finalists] or fastest


def interleaved(parts: Sequence[tuple[float, Sequence[SearchStep]]]) -> list[SearchStep]:
    """Merge the trials of a sweep's GPUs by time. Each part starts with when it reached the problem."""
    start = max(began for began, _ in parts)
    placed = [
        trial if trial.seconds is None else trial._replace(seconds=max(trial.seconds + began - start, 0))
        for began, trials in parts
        for trial in trials
    ]
    placed.sort(key=lambda trial: trial.seconds or 0)
    # The GPUs share binaries, so equal compile times are one compilation, which counts once.
    first_uses = {trial.compile_s: place for place, trial in reversed(list(enumerate(placed)))}
    return [
        t if first_uses[t.compile_s] == place else t._replace(compile_s=None)
        for place, t in enumerate(placed)
    ]


def summarise(searches: Sequence[SearchCurve]) -> list[AlgorithmSummary]:
    """One summary for each algorithm on a problem. Shards are left out, since each is a partial search."""
    groups: dict[tuple[str, str], list[SearchCurve]] = defaultdict(list)
    for search in searches:
        if search.shard is None:
            groups[search.algorithm or "", search.tuner or ""].append(search)
    return [_algorithm(group) for _, group in sorted(groups.items())]


def _plain_latencies(trials: Sequence[SearchStep], best: BestKnown) -> tuple[dict[int, float], float] | None:
    """A shortcut for the commonest search, which screens each config once. None for any other."""
    timed = [trial for trial in trials if trial.latency_ms is not None]
    if not best.latency_ms or best.stages != (best.latency_ms, None) or best.barred:
        return None
    latencies = {t.config_id: t.latency_ms or 0.0 for t in timed if t.stage == "screen"}
    return (latencies, best.latency_ms) if len(latencies) == len(timed) else None


def _settled_latencies(
    trials: Iterable[SearchStep], best: BestKnown
) -> tuple[dict[int, float], float | None]:
    """Each config's latency on the scale of the best known, and that latency if they share a stage.

    A config that missed the final counts as no faster than the fastest finalist.
    """
    timed = ((t.config_id, t.stage, t.latency_ms) for t in trials if t.latency_ms is not None)
    stages = stages_of_timings(each for each in timed if each[0] not in best.barred)
    best_ms = best.latency_ms
    latencies = on_one_scale(stages, best.stages, best_ms) if best_ms else {}
    if stages and not latencies:
        fastest, fastest_ms = fastest_of(stages)
        latencies, best_ms = on_one_scale(stages, stages[fastest], fastest_ms), None
    floor = min((ms for config, ms in latencies.items() if stages[config].final_ms is not None), default=0)
    return {config: max(latency_ms, floor) for config, latency_ms in latencies.items()}, best_ms


def _reached(
    steps: list[CurvePoint], best_ms: float | None, factor: float
) -> tuple[int | None, float | None]:
    within = (step for step in steps if best_ms is not None and step.latency_ms <= best_ms * factor)
    return next(((step.configs, step.seconds) for step in within), (None, None))


def _thinned(count: int, most: int) -> Sequence[int]:
    """Evenly spaced indices, with the first and the last."""
    return range(count) if count <= most else [step * (count - 1) // (most - 1) for step in range(most)]


def _algorithm(runs: list[SearchCurve]) -> AlgorithmSummary:
    first = runs[0]
    slowdowns = [run.slowdown for run in runs if run.slowdown]
    ordered = [run for run in runs if run.curve or run.best_ms is None]
    clocked = [run for run in ordered if run.seconds is not None]
    return AlgorithmSummary(
        **{name: getattr(first, name) for name in ProblemLabel.__struct_fields__},
        algorithm=first.algorithm,
        tuner=first.tuner,
        runs=len(runs),
        file=first.file if all(run.file == first.file for run in runs) else None,
        against_own_best=first.against_own_best,
        best_ms=_median_or_never(run.best_ms for run in runs),
        best_known_ms=next(filter(None, (run.best_known_ms for run in runs)), None),
        slowdown=_median_or_never(run.slowdown for run in runs),
        least_slowdown=min(slowdowns, default=None),
        most_slowdown=max(slowdowns, default=None),
        configs=_median_of_known(run.configs for run in runs),
        seconds=_median_of_known(run.seconds for run in runs),
        runs_within_5pct=sum(slowdown <= 1.05 for slowdown in slowdowns),
        configs_to_5pct=_median_or_never(run.configs_to_5pct for run in ordered),
        seconds_to_5pct=_median_or_never(run.seconds_to_5pct for run in clocked),
        runs_within_1pct=sum(slowdown <= 1.01 for slowdown in slowdowns),
        configs_to_1pct=_median_or_never(run.configs_to_1pct for run in ordered),
        seconds_to_1pct=_median_or_never(run.seconds_to_1pct for run in clocked),
        compile_share=_median_of_known(run.compile_share for run in runs),
        by_configs=bands([[(p.configs, p.latency_ms) for p in run.curve] for run in ordered]),
        by_seconds=bands(
            [[(p.seconds, p.latency_ms) for p in run.curve if p.seconds is not None] for run in clocked]
        ),
    )


def _median_of_known(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None


def _median_or_never(values: Iterable[float | None]) -> float | None:
    ranked = [math.inf if value is None else value for value in values] or [math.inf]
    return _finite(median(ranked)) or _finite(median_low(ranked))


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def bands(curves: Sequence[Sequence[tuple[float, float]]], most: int = MOST_POINTS) -> list[CurveBand]:
    """The range of several falling curves, each given as places and heights."""
    places = sorted({at for curve in curves for at, _ in curve})
    found = []
    for at in (places[index] for index in _thinned(len(places), most)):
        passed = [(curve, bisect_right(curve, (at, math.inf))) for curve in curves]
        bests = [curve[count - 1][1] if count else math.inf for curve, count in passed]
        found.append(CurveBand(at, min(bests), _finite(median(bests)), _finite(max(bests))))
    return found
