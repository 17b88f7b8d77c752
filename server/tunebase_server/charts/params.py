"""Latency by the value of each parameter. Over several shapes, slowdowns stand in for latencies."""

import json
from collections import defaultdict
from statistics import geometric_mean, quantiles
from typing import Any

from sqlalchemy import Connection

from tunebase._display.labels import ELLIPSIS
from tunebase._model.records import FAILURES
from tunebase_server.analysis.config_values import natural_order, spelled, tokens_of, unset_token
from tunebase_server.charts.axes import latency_unit
from tunebase_server.charts.slowdowns import TIMES, look_ups, rounded, titled
from tunebase_server.charts.theme import Spec, empty, label
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.reports.kernel_samples import ShapeSample, sample

MOST_PARAMETERS = 20
MOST_VALUES = 12
_SUBJECT = "latency by parameter value"
_MOST_NAMES_READ = 200
_BOX, _BEST = "#4c8bd9", "#ff2ea6"
_TOOLTIP = {
    "best": "best reachable",
    "low": "5th percentile",
    "median": "median",
    "high": "95th percentile",
    "timed": "timed",
    "failed": "failed",
}


class _ValueLatencies:
    """The timings of the configs that have one value of one parameter."""

    def __init__(self) -> None:
        self.figures: list[float] = []
        self.best_by_shape: dict[int, float] = {}
        self.failed = 0

    def summary(self) -> dict[str, Any]:
        counts = {"timed": len(self.figures), "failed": self.failed}
        if not self.figures:
            return counts
        cuts = quantiles(self.figures * (1 if self.figures[1:] else 2), n=20, method="inclusive")
        figures = dict(
            zip(("low", "q1", "median", "q3", "high"), (cuts[i] for i in (0, 4, 9, 14, 18)), strict=True)
        )
        figures["best"] = geometric_mean(self.best_by_shape.values())
        return counts | {name: rounded(figure) for name, figure in figures.items()}


def params(connection: Connection, filters: Filters) -> Spec:
    """The connection must hold one snapshot."""
    read = sample(connection, filters)
    if read is None:
        return empty(_SUBJECT, "No results match.")
    if all(len(shape.configs) < 2 for shape in read.shapes):
        return empty(_SUBJECT, "No shape has results for more than one config.")
    unit, scale = _unit(read)
    by_value = {name: of for name, of in _latencies_by_value(read, scale).items() if len(of) > 1}
    summaries = {name: {value: each.summary() for value, each in of.items()} for name, of in by_value.items()}
    if not any(each["timed"] for of in summaries.values() for each in of.values()):
        return empty(_SUBJECT, "No parameter was timed with more than one value.")
    names = sorted(summaries, key=lambda name: (-_effect(summaries[name]), name))[:MOST_PARAMETERS]
    notes = []
    if len(names) < len(summaries):
        notes.append(f"the {len(names)} of {len(summaries)} parameters with the largest effect")
    if any(len(summaries[name]) > MOST_VALUES for name in names):
        notes.append(f"the {MOST_VALUES} most timed values of a parameter")
    rows: list[dict[str, Any]] = []
    labels: list[str] = []
    for place, name in enumerate(names):
        of = summaries[name]
        kept = sorted(of, key=lambda value: (-of[value]["timed"], value))[:MOST_VALUES]
        for value in sorted(kept, key=lambda value: natural_order(json.loads(value))):
            rows.append({"panel": place, "place": len(rows), **of[value]})
            labels.append("unset" if value == "null" else label(spelled(json.loads(value)), 60))
    body = {
        "params": look_ups(
            names=[label(name, 60) for name in names],
            labels=labels,
            ticks=[_tick(each) for each in labels],
        ),
        "data": {"values": rows},
        **_drawing(unit),
    }
    description = f"The parameter that moves the median most comes first: {label(names[0], 60)}."
    if len(read.shapes) > 1:
        description += (
            " Each latency is divided by its shape's fastest, and the best is a geometric mean over shapes."
        )
    return titled(read, _SUBJECT, notes, description, body)


def _unit(read: ShapeSample) -> tuple[str, float]:
    """The title of the axis, and what a slowdown is multiplied by to be in its unit."""
    if len(read.shapes) > 1:
        return f"Slowdown, {TIMES}", 1
    best_ms = read.compared[0].best_ms
    unit, per_ms = latency_unit([best_ms])
    return f"Latency, {unit}", per_ms * best_ms


def _latencies_by_value(read: ShapeSample, scale: float) -> dict[str, dict[str, _ValueLatencies]]:
    shapes = read.shapes
    configs = {t.config_hash: t.config for shape in shapes for t in shape.configs if t.baseline != "callable"}
    tokens = {config_hash: tokens_of(config) for config_hash, config in configs.items()}
    names = list(dict.fromkeys(name for each in tokens.values() for name in each))[:_MOST_NAMES_READ]
    unset = {name: unset_token(name) for name in names}
    by_value: dict[str, dict[str, _ValueLatencies]] = {name: defaultdict(_ValueLatencies) for name in names}
    of_config = {
        config_hash: [by_value[name][each.get(name, unset[name])] for name in names]
        for config_hash, each in tokens.items()
    }
    for place, (shape, compared) in enumerate(zip(shapes, read.compared, strict=True)):
        ratios = compared.slowdowns()
        for tried in shape.configs:
            figure = ratios.get(tried.config_hash, 0) * scale
            for latencies in of_config.get(tried.config_hash, ()):
                if figure:
                    latencies.figures.append(figure)
                    latencies.best_by_shape[place] = min(figure, latencies.best_by_shape.get(place, figure))
                else:
                    latencies.failed += tried.standing.status in FAILURES
    return by_value


def _effect(summaries: dict[str, dict[str, Any]]) -> float:
    medians: list[float] = [each["median"] for each in summaries.values() if each["timed"]]
    return max(medians) / min(medians) if medians else 0


def _drawing(unit: str) -> dict[str, Any]:
    def along(field: str) -> dict[str, Any]:
        scale = {"type": "log", "nice": False, "padding": 8}
        axis = {"tickCount": 5, "format": "~g", "labelOverlap": True, "gridOpacity": 0.6}
        return {"field": field, "type": "quantitative", "scale": scale, "axis": axis, "title": unit}

    def spanning(start: str, end: str) -> dict[str, Any]:
        return {"y": along(start), "y2": {"field": end}}

    def in_legend(meaning: str) -> dict[str, Any]:
        return {
            "datum": meaning,
            "scale": {"range": [_BOX, _BEST]},
            "legend": {"orient": "top", "symbolOpacity": 1, "labelLimit": 400},
        }

    value_axis = {"labelExpr": "ticks[datum.value]", "labelAngle": -55, "labelLimit": 150, "title": None}
    box = in_legend("all configs with the value: median, quartiles, 5% to 95%")
    return {
        "transform": [{"calculate": "labels[datum.place]", "as": "value"}],
        "facet": {
            "field": "panel",
            "type": "ordinal",
            "header": {"title": None, "labelExpr": "names[datum.value]", "labelFontSize": 12},
        },
        "columns": 5,
        "spec": {
            "width": 170,
            "height": 150,
            "encoding": {
                "x": {"field": "place", "type": "ordinal", "axis": value_axis},
                "tooltip": [
                    {"field": "value", "type": "nominal"},
                    *({"field": f, "type": "quantitative", "title": title} for f, title in _TOOLTIP.items()),
                ],
            },
            "layer": [
                {"mark": {"type": "rule", "color": _BOX}, "encoding": spanning("low", "high")},
                {
                    "mark": {"type": "bar", "size": 12, "opacity": 0.45},
                    "encoding": {**spanning("q1", "q3"), "color": box},
                },
                {
                    "mark": {"type": "tick", "size": 14, "thickness": 2, "color": _BOX},
                    "encoding": {"y": along("median")},
                },
                {
                    "mark": {"type": "circle", "size": 40, "opacity": 1},
                    "encoding": {"y": along("best"), "color": in_legend("the best config with the value")},
                },
                {
                    "transform": [{"filter": "datum.timed == 0"}],
                    "mark": {"type": "text", "text": "no timing", "angle": 270, "color": "#e8590c"},
                },
            ],
        },
        "resolve": {"scale": {"x": "independent"}},
    }


def _tick(value: str) -> str:
    """Long values often differ only at their ends, which the axis would cut off."""
    return value if len(value) <= 18 else f"{value[:7]}{ELLIPSIS}{value[-10:]}"
