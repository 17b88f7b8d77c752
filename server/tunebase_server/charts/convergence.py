"""The best latency so far, as searches went on."""

from typing import Any

from sqlalchemy import Connection

from tunebase._display.values import counted, latency
from tunebase_server.analysis.compare.searches import SearchCurve
from tunebase_server.charts.axes import gap_axis
from tunebase_server.charts.convergence_lines import Line, lines_of, merged
from tunebase_server.charts.theme import COLOURS, GREY, Spec, empty, figure, label
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.listings import misses
from tunebase_server.storage.reports.compare.searches import BUDGET, compare_runs
from tunebase_server.storage.reports.reader import ReadBudget

# The first of each is the default.
OPTIONS = {"by": ("runs", "algorithms"), "x": ("configs", "seconds")}
_TITLE = "Convergence"
_AXES = {"configs": "Configs tried", "seconds": "Seconds of search"}


def convergence(
    connection: Connection,
    filters: Filters,
    by: str = "runs",
    x: str = "configs",
    budget: ReadBudget = BUDGET,
) -> Spec:
    """One problem is drawn in its latencies. Several share an axis as gaps to their own best known."""
    compared = compare_runs(connection, filters, budget)
    items = compared.items if by == "runs" else compared.algorithms
    shared, lines = lines_of(items, x)
    lacking = compared.pruned_note() if x == "seconds" else []
    if not lines:
        if not compared.items and not compared.truncated:
            return empty(_TITLE, misses.nothing_matches(connection, filters))
        return empty(_TITLE, " ".join([_why_none(compared.items, x), *lacking]))
    notes = [*lacking]
    if left_out := len(items) - len(lines):
        notes.append(f"Left out: {counted(left_out, 'search')} with no timing, or no known order or time.")
    if medians := merged(lines):
        lines = medians
        notes.insert(0, "Lines are medians over problems, and bands go from the best problem to the worst.")
    elif by == "algorithms":
        notes.insert(0, "Lines are medians over runs, and bands go from the best run to the worst.")
    names = list(dict.fromkeys(line.name for line in lines))
    if len(names) > len(COLOURS):
        notes.append(f"Only {len(COLOURS)} of the {len(names):,} {by} are drawn.")
        lines = [line for line in lines if line.name in names[: len(COLOURS)]]
    subtitle = [shared, *compared.warnings(), " ".join(notes)]
    spec = _drawn(lines, x, subtitle, has_bands=bool(medians) or by == "algorithms")
    spec["usermeta"]["warnings"] = compared.warnings()
    return spec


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


def _drawn(lines: list[Line], x: str, subtitle: list[str], has_bands: bool) -> Spec:
    names, is_merged = {line.name for line in lines}, lines[0].best_known_ms is None
    is_one_problem = not is_merged and len({line.problem for line in lines}) == 1
    by_problem = not is_merged and not is_one_problem and len(names) == 1
    # Against its own best, the search that improved the most would look the worst.
    is_as_logged = not (is_merged or is_one_problem) and len(names) > 1
    is_as_logged &= any(line.against_own_best for line in lines)
    floor_ms = None
    if is_one_problem or is_as_logged:
        floor_ms = min(line.best_known_ms for line in lines if line.best_known_ms)
    rows = [{"line": n, **row} for n, line in enumerate(lines) for row in _rows(line, floor_ms)]
    y: Spec = {"field": "gap", "type": "quantitative", "title": "Best so far, above the best known"}
    if is_as_logged:
        y["title"] = "Best latency so far, as logged"
    gaps = [row[edge] for row in rows for edge in ("low_gap", "high_gap")]
    y |= gap_axis(gaps, floor_ms, in_percent=not is_as_logged)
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
        {"field": "latency", "title": "Best so far"},
        *[{"field": "above", "title": "Above the best known"}] * (not is_as_logged),
    ]
    stepped = {"interpolate": "step-after", "clip": True, "aria": False}
    band = {
        "mark": {"type": "area", "opacity": 0.15, **stepped},
        "encoding": placed | {"y": y | {"field": "low_gap"}, "y2": {"field": "high_gap"}},
    }
    best_known = {
        "data": {"values": [{"gap": 0}]},
        "mark": {"type": "rule", "strokeDash": [4, 4], "color": GREY, "aria": False},
        "encoding": {"y": y},
    }
    is_crowded = len(lines) > len(COLOURS)
    dot = 12 if is_crowded or is_merged else 30
    stroke = {"strokeWidth": 1, "opacity": 0.6} if is_crowded else {"strokeWidth": 2}
    layers = [
        *[band] * has_bands,
        *[best_known] * (not is_as_logged),
        {"mark": {"type": "line", **stroke, **stepped}, "encoding": placed},
        {
            "mark": {"type": "circle", "size": dot, "opacity": 1, "aria": False},
            "encoding": placed | {"tooltip": tooltip},
        },
    ]
    description = _description(rows, floor_ms, is_as_logged)
    return figure(_TITLE, subtitle, description, {"data": {"values": rows}, "layer": layers})


def _description(rows: list[dict[str, Any]], floor_ms: float | None, is_as_logged: bool) -> str:
    ends = sorted({row["line"]: row for row in rows}.values(), key=lambda row: row["gap"])
    member = "latency" if is_as_logged else "above"
    span = " to ".join(dict.fromkeys(end[member] for end in (ends[0], ends[-1])))
    subject = "The line ends" if len(ends) == 1 else f"The {len(ends)} lines end"
    if is_as_logged:
        return f"{subject} at {span}. They may be of different GPUs or kernels."
    known = f"the best known, {latency(floor_ms)}" if floor_ms else "each problem's best known"
    height = "at" if all(end["low_gap"] == end["high_gap"] == 0 for end in ends) else f"{span} above"
    return f"{subject} {height} {known} (dashed). The axis is stretched near the best."


def _rows(line: Line, floor_ms: float | None) -> list[dict[str, Any]]:
    """Heights are in milliseconds if there is a floor, or else over the best known. Gaps are percentages."""
    best = line.best_known_ms or 1
    unit, floor = (1, floor_ms) if floor_ms else (best, 1)
    rows = []
    for step in line.steps:
        middle = step.median_ms or step.low_ms
        heights = {"y": middle / unit, "low": step.low_ms / unit, "high": (step.high_ms or middle) / unit}
        gaps = [min(100 * (height / floor - 1), 1e15) for height in heights.values()]
        ms = middle if line.best_known_ms else None
        rows.append(
            {"name": label(line.name), "problem": line.problem, "x": step.at, **heights}
            | dict(zip(("gap", "low_gap", "high_gap"), gaps, strict=True))
            | {"ms": ms, "latency": latency(ms), "slowdown": middle / best}
            | {"above": f"{middle / best - 1:z,.1%}"}
        )
    return rows
