"""The best latency so far, as searches went on."""

from typing import Any, NamedTuple

from sqlalchemy import Connection

from tunebase._display.values import milliseconds
from tunebase_server.analysis.compare.common import ProblemLabel, ratio
from tunebase_server.analysis.compare.searches import AlgorithmSummary, CurveBand, SearchCurve
from tunebase_server.charts.axes import log_axis
from tunebase_server.charts.naming import problem_names
from tunebase_server.charts.theme import COLOURS, GREY, Spec, empty, figure, label
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.listings import misses
from tunebase_server.storage.reports.compare.searches import compare_runs

# The first of each is the default.
OPTIONS = {"by": ("runs", "algorithms"), "x": ("configs", "seconds")}
MOST_SEARCHES = {"runs": 60, "algorithms": 120}
_MOST_LINES = 60
_TITLE = "Convergence"
_AXES = {"configs": "Configs tried", "seconds": "Seconds of search"}


class _Curve(NamedTuple):
    problem: ProblemLabel
    name: str
    best_known_ms: float | None
    steps: list[CurveBand]


def convergence(connection: Connection, filters: Filters, by: str = "runs", x: str = "configs") -> Spec:
    """One problem is drawn in milliseconds. Several share an axis as slowdowns against their own best."""
    is_one_run = len(filters.named.get("run", ())) == 1
    compared = compare_runs(connection, filters, len(COLOURS) if is_one_run else MOST_SEARCHES[by])
    if by == "runs":
        lines = [_of_run(search, x) for search in compared.items]
    else:
        lines = [_of_algorithm(algorithm, x) for algorithm in compared.algorithms]
    drawable = [line for line in lines if _rows(line, in_ms=True)]
    lacking = compared.pruned_note() if x == "seconds" else []
    if not drawable:
        if not compared.items and not compared.truncated:
            return empty(_TITLE, misses.nothing_matches(connection, filters))
        return empty(_TITLE, " ".join([_why_none(compared.items, x), *lacking]))
    shown = _fitting(drawable)
    notes = ["Only the newest searches were read: narrow the filters for others."] * compared.truncated
    notes += lacking
    if len(shown) < len(drawable):
        notes.append(f"{len(shown)} of {len(drawable)} lines are shown.")
    if len(drawable) < len(lines):
        notes.append(
            f"Left out: {len(lines) - len(drawable)} with no timing, or none in a known order or time."
        )
    if by == "algorithms":
        notes.insert(0, "Lines are medians over runs, and bands go from the best run to the worst.")
    return _drawn(shown, x, notes, has_bands=by == "algorithms")


def _of_run(search: SearchCurve, x: str) -> _Curve:
    name = " ".join(filter(None, (search.algorithm or search.tuner, search.host)))
    steps = [CurveBand(at, *[p.latency_ms] * 3) for p in search.curve if (at := getattr(p, x)) is not None]
    return _Curve(search, f"{label(name, 50)} {search.run_id[:8]}".strip(), search.best_known_ms, steps)


def _of_algorithm(algorithm: AlgorithmSummary, x: str) -> _Curve:
    name = f"{algorithm.algorithm or 'unnamed'} ({algorithm.tuner or 'unknown tuner'})"
    return _Curve(algorithm, label(name, 80), algorithm.best_known_ms, getattr(algorithm, f"by_{x}"))


def _why_none(searches: list[SearchCurve], x: str) -> str:
    if not searches:
        return "These searches have too many results to draw."
    if not any(search.best_ms for search in searches):
        return "No config has a timing yet."
    if not any(search.curve for search in searches):
        return "The source of these results does not say in which order configs were tried."
    if x == "seconds" and not any(search.seconds for search in searches):
        return "These results do not say when they were timed. Draw them over configs instead."
    return "There is no whole search with a winner to draw. Shards are drawn only as runs."


def _fitting(lines: list[_Curve]) -> list[_Curve]:
    """The first lines, as many as the colours can tell apart."""
    names = list(dict.fromkeys(line.name for line in lines))[: len(COLOURS)]
    most = len(COLOURS) if len(names) == 1 else _MOST_LINES
    return [line for line in lines if line.name in names][:most]


def _drawn(lines: list[_Curve], x: str, notes: list[str], has_bands: bool) -> Spec:
    shared, problems = problem_names([line.problem for line in lines])
    is_one_problem = len(set(problems)) == 1
    by_problem = not is_one_problem and len({line.name for line in lines}) == 1
    rows = [
        {"line": number, "name": line.name, "problem": problem, **row}
        for number, (line, problem) in enumerate(zip(lines, problems, strict=True))
        for row in _rows(line, is_one_problem)
    ]
    best = lines[0].best_known_ms if is_one_problem else 1
    heights = [row[edge] for row in rows for edge in ("low", "high")] + [best]
    y = {
        "field": "y",
        "type": "quantitative",
        "title": "Best latency so far (ms)" if is_one_problem else "Best so far ÷ best known",
        **log_axis(heights),
    }
    along: Spec = {"field": "x", "type": "quantitative", "title": _AXES[x]}
    along["scale"] = {"nice": False, "zero": True}
    along["axis"] = {"tickCount": 8} | ({"tickMinStep": 1, "format": ",d"} if x == "configs" else {})
    colour: Spec = {"field": "problem" if by_problem else "name", "type": "nominal", "title": None}
    longest = max(len(row[colour["field"]]) for row in rows)
    columns = max(1, min(4, 80 // (longest + 6)))
    colour |= {"sort": None, "legend": {"orient": "bottom", "columns": columns, "labelLimit": 520}}
    colour["legend"] |= {"symbolOpacity": 1, "symbolType": "circle"}
    placed = {"x": along, "y": y, "color": colour, "detail": {"field": "line", "type": "nominal"}}
    tooltip = [
        {"field": "name", "title": "Search"},
        {"field": "problem", "title": "Problem"},
        {"field": "x", "type": "quantitative", "title": _AXES[x], "format": ",.6~r"},
        {"field": "ms", "type": "quantitative", "title": "Best so far (ms)", "format": ".4r"},
        {"field": "slowdown", "type": "quantitative", "title": "Over best known", "format": ".3f"},
    ]
    stepped = {"interpolate": "step-after", "clip": True, "aria": False}
    band = {
        "mark": {"type": "area", "opacity": 0.15, **stepped},
        "encoding": placed | {"y": y | {"field": "low"}, "y2": {"field": "high"}},
    }
    is_crowded = len(lines) > len(COLOURS)
    stroke = {"strokeWidth": 1, "opacity": 0.6} if is_crowded else {"strokeWidth": 2}
    layers = [
        *[band] * has_bands,
        {
            "data": {"values": [{"y": best}]},
            "mark": {"type": "rule", "strokeDash": [4, 4], "color": GREY, "aria": False},
            "encoding": {"y": y},
        },
        {"mark": {"type": "line", **stroke, **stepped}, "encoding": placed},
        {
            "mark": {"type": "circle", "size": 12 if is_crowded else 30, "opacity": 1, "aria": False},
            "encoding": placed | {"tooltip": tooltip},
        },
    ]
    ends = [row["slowdown"] for row in {row["line"]: row for row in rows}.values()]
    span = " to ".join(dict.fromkeys(f"{end:.2f}" for end in (min(ends), max(ends))))
    known = f"the best known, {milliseconds(best)} ms" if is_one_problem else "each problem's best known"
    subject = "The line ends" if len(lines) == 1 else f"The {len(lines)} lines end"
    description = f"{subject} at {span} times {known} (dashed)."
    return figure(_TITLE, [shared, " ".join(notes)], description, {"data": {"values": rows}, "layer": layers})


def _rows(line: _Curve, in_ms: bool) -> list[dict[str, Any]]:
    unit = 1 if in_ms else line.best_known_ms or 1
    return [
        {
            "x": step.at,
            "y": step.median_ms / unit,
            "low": step.low_ms / unit,
            "high": (step.high_ms or step.median_ms) / unit,
            "ms": step.median_ms,
            "slowdown": slowdown,
        }
        for step in line.steps
        if step.median_ms and (slowdown := ratio(step.median_ms, line.best_known_ms))
    ]
