"""Compile time against latency: whether the configs that are slow to compile are worth the wait."""

import math
from statistics import median

import msgspec
from sqlalchemy import Connection

from tunebase._display.values import latency
from tunebase_server.analysis.compare.common import ratio
from tunebase_server.charts.axes import latency_unit, log_axis
from tunebase_server.charts.naming import problem_names
from tunebase_server.charts.theme import COLOURS, Spec, empty, figure, label
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.reports.compare.problem_labels import describe_problems
from tunebase_server.storage.reports.compile_times import CompileTime, compile_times
from tunebase_server.storage.winners.deciding import stored_configs

MOST_POINTS = 1200
_NEAR = 1.05
_TITLE = "Compile time against latency"
_GROUPS = ("within 5% of the fastest", "slower")


def compile_time(connection: Connection, filters: Filters) -> Spec:
    found, notes = compile_times(connection, filters)
    if not (found := [each for each in found if ratio(each.latency_ms, each.fastest_ms)]):
        return empty(
            _TITLE, " ".join(["No result that matches has both a compile time and a latency.", *notes])
        )
    shown = _thinned(found)
    pairs = list(dict.fromkeys(each.pair for each in shown))
    shared, names = problem_names(list(describe_problems(connection, pairs).values()))
    problems = dict(zip(pairs, names, strict=True))
    configs = stored_configs(connection, {each.config_id for each in shown})
    unit, per_ms = latency_unit([each.latency_ms for each in shown])
    rows = [
        {
            "seconds": each.compile_s,
            "ms": each.latency_ms,
            "scaled": each.latency_ms * per_ms,
            "latency": latency(each.latency_ms),
            "slowdown": _slowdown(each),
            "group": _GROUPS[_slowdown(each) > _NEAR],
            "problem": problems[each.pair],
            "config": label(msgspec.json.decode(configs[each.config_id]), 400),
        }
        for each in sorted(shown, key=_slowdown, reverse=True)
    ]
    field, title = (
        ("scaled", f"Latency ({unit})") if len(pairs) == 1 else ("slowdown", "Latency ÷ problem's fastest")
    )
    encoding = {
        "x": {"field": "seconds", "type": "quantitative", "title": "Compile time (s)"}
        | log_axis([each.compile_s for each in shown]),
        "y": {"field": field, "type": "quantitative", "title": title}
        | log_axis([each.latency_ms * per_ms if len(pairs) == 1 else _slowdown(each) for each in shown]),
        "color": {
            "field": "group",
            "type": "nominal",
            "scale": {"domain": list(_GROUPS), "range": [COLOURS[1], COLOURS[0]]},
            "legend": {"orient": "bottom", "title": None},
        },
        "tooltip": [
            {"field": "config", "title": "Config"},
            {"field": "problem", "title": "Problem"},
            {"field": "seconds", "type": "quantitative", "title": "Compile (s)", "format": ".3r"},
            {"field": "latency", "title": "Latency"},
            {"field": "slowdown", "type": "quantitative", "title": "Over the fastest", "format": ".3f"},
        ],
    }
    if len(shown) < len(found):
        notes.append(f"A sample of {len(shown):,} of {len(found):,} points, with the extremes.")
    mark = {"type": "circle", "size": 36, "opacity": 0.65, "aria": False}
    body = {"data": {"values": rows}, "mark": mark, "encoding": encoding}
    return figure(_TITLE, [shared, " ".join(notes)], _summary(found), body)


def _slowdown(each: CompileTime) -> float:
    return each.latency_ms / each.fastest_ms


def _thinned(found: list[CompileTime]) -> list[CompileTime]:
    """An even sample of the points, plus the extremes of both axes."""
    if len(found) <= MOST_POINTS:
        return found
    ends = MOST_POINTS // 24
    by_speed, by_compile = sorted(found, key=_slowdown), sorted(found, key=lambda each: each.compile_s)
    extremes = [each for ranked in (by_speed, by_compile) for each in ranked[:ends] + ranked[-ends:]]
    step = math.ceil(len(found) / (MOST_POINTS - len(extremes)))
    return list(dict.fromkeys(extremes + by_speed[::step]))


def _summary(found: list[CompileTime]) -> str:
    seconds = [each.compile_s for each in found]
    text = f"Compiling took {median(seconds):.3g} s a config at the median, and {max(seconds):.3g} s at most."
    if near := [each.compile_s for each in found if _slowdown(each) <= _NEAR]:
        text += f" Those within 5% of the fastest took {max(near):.3g} s at most."
    return text
