"""Which lines a convergence plot has, and what each is measured against."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tunebase._display.values import counted
from tunebase_server.analysis.compare.common import ratio
from tunebase_server.analysis.compare.searches import AlgorithmSummary, CurveBand, SearchCurve, bands
from tunebase_server.charts.naming import algorithm_name, problem_names, run_name
from tunebase_server.charts.theme import COLOURS

# With more lines than this, each run or algorithm gets one line for all its problems.
_MOST_LINES = 30
_MOST_POINTS = 400


class Line(NamedTuple):
    name: str
    problem: str
    # The steps are in milliseconds, or already over the best known if this is None.
    best_known_ms: float | None
    steps: list[CurveBand]
    against_own_best: bool


def lines_of(items: Sequence[SearchCurve | AlgorithmSummary], x: str) -> tuple[str, list[Line]]:
    """What the problems' names share, and a line for each item that has one."""
    drawable = [(item, steps) for item in items if (steps := _steps(item, x))]
    shared, problems = problem_names([item for item, _ in drawable])
    return shared, [
        Line(_name(item), problem, item.best_known_ms, steps, item.against_own_best)
        for (item, steps), problem in zip(drawable, problems, strict=True)
    ]


def merged(lines: Sequence[Line]) -> list[Line] | None:
    """A line for each name, as the median over its problems. None if the lines can be drawn one by one."""
    by_name: dict[str, list[Line]] = defaultdict(list)
    for line in lines:
        by_name[line.name].append(line)
    if len(by_name) == len(lines) or len(lines) <= (len(COLOURS) if len(by_name) == 1 else _MOST_LINES):
        return None
    return [
        Line(
            name,
            f"median of {counted(len(group), 'problem')}",
            None,
            [step for step in bands([_over_best(line) for line in group], _MOST_POINTS) if step.median_ms],
            any(line.against_own_best for line in group),
        )
        for name, group in by_name.items()
    ]


def _name(item: SearchCurve | AlgorithmSummary) -> str:
    return run_name(item) if isinstance(item, SearchCurve) else algorithm_name(item)


def _steps(item: SearchCurve | AlgorithmSummary, x: str) -> list[CurveBand]:
    if isinstance(item, SearchCurve):
        steps = [CurveBand(at, *[p.latency_ms] * 3) for p in item.curve if (at := getattr(p, x)) is not None]
    else:
        steps = getattr(item, f"by_{x}")
    return [step for step in steps if ratio(step.median_ms, item.best_known_ms)]


def _over_best(line: Line) -> list[tuple[float, float]]:
    return [(step.at, ratio(step.median_ms, line.best_known_ms) or 1) for step in line.steps]
