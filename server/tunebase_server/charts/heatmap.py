"""Shapes by configs, coloured by how much slower each config is than the shape's fastest."""

import math
from collections import defaultdict
from typing import Any

from sqlalchemy import Connection

from tunebase._display.values import counted
from tunebase._model.records import FAILURES
from tunebase_server.analysis.measured import MeasuredConfig, MeasuredProblem
from tunebase_server.analysis.shapes import shortest_texts, telling_texts
from tunebase_server.charts.slowdowns import TIMES, look_ups, rounded, titled
from tunebase_server.charts.theme import Spec, empty, label
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.reports.kernel_samples import sample

MOST_CONFIGS = 820
_MOST_CELLS = 30_000
_SUBJECT = "slowdown by shape and config"
# With the longest labels and the legend, this fits a window of 1,280 pixels.
_WIDTH = 830
_WORST_COLOURED = 4
_OTHER_CELLS = {"winner": "#ff2ea6", "failed": "#e8590c", "barred": "#8c564b", "no timing": "#8a939e"}
# What an empty cell means, by whether a source of its shape leaves out the configs that lost.
_EMPTY_CELLS = {False: ("untried", "#8888882e"), True: ("not in the log", "#4c8bd940")}
_HASH_CHARS = 12


def heatmap(connection: Connection, filters: Filters) -> Spec:
    """The connection must hold one snapshot."""
    read = sample(connection, filters)
    if read is None or not read.shapes:
        return empty(_SUBJECT, "No results match.")
    shapes = read.shapes
    ratios = [each.slowdowns() for each in read.compared]
    configs = {tried.config_hash: tried.config for shape in shapes for tried in shape.configs}
    order = _columns(shapes, ratios)
    notes = [f"the best {len(order)} of {len(configs):,} configs"] if len(order) < len(configs) else []
    columns = {config: place for place, config in enumerate(order)}
    keys = [shape.shape for shape in shapes]
    shape_texts = [label(text, 200) for text in telling_texts(keys)]
    row_texts = [label(text, 80) for text in shortest_texts(keys)]
    config_texts = [label(text, 400) for text in telling_texts([configs[each] for each in order])]
    rows = [
        _row(place, shape, ratios[place], columns, shape.problem_id in read.lacking_losers)
        for place, shape in enumerate(shapes)
    ]
    hashes = [config[:_HASH_CHARS] for config in order]
    empty_cells = dict(sorted({_EMPTY_CELLS[shape.problem_id in read.lacking_losers] for shape in shapes}))
    body = {
        "params": look_ups(rows=row_texts, shapes=shape_texts, configs=config_texts, hashes=hashes),
        "data": {"values": rows},
        "width": min(_WIDTH, max(240, 28 * len(order))),
        "height": len(shapes) * min(48, max(10, 400 // len(shapes))),
        **_drawing(len(shapes), len(order), _OTHER_CELLS | empty_cells),
    }
    winners = len({shape.winner.config_hash for shape in shapes if shape.winner})
    description = (
        f"Each cell is one config on one shape, against that shape's fastest. Shapes: {len(shapes)}. "
        f"Configs: {len(configs):,}. Configs that win a shape: {winners}."
    )
    if lacking := sum(shape.problem_id in read.lacking_losers for shape in shapes):
        description += (
            f" For {counted(lacking, 'shape')} a source lists only the fastest configs, "
            "so an empty cell there may have been tried."
        )
    return titled(read, _SUBJECT, notes, description, body)


def _columns(shapes: list[MeasuredProblem], ratios: list[dict[str, float]]) -> list[str]:
    """The config hashes to draw, the best over all shapes first. No timing counts as very slow."""
    gains: dict[str, float] = defaultdict(float)
    for shape, of_shape in zip(shapes, ratios, strict=True):
        for tried in shape.configs:
            ratio = of_shape.get(tried.config_hash)
            gains[tried.config_hash] += 0 if ratio is None else math.log1p(_WORST_COLOURED / ratio)
    ranked = sorted(gains, key=lambda config: (-gains[config], config))
    winners = {shape.winner.config_hash for shape in shapes if shape.winner}
    room = min(MOST_CONFIGS, _MOST_CELLS // len(shapes))
    kept = set(sorted(ranked, key=lambda config: config not in winners)[:room])
    return [config for config in ranked if config in kept]


def _row(
    place: int, shape: MeasuredProblem, ratios: dict[str, float], columns: dict[str, int], lacks_losers: bool
) -> dict[str, Any]:
    """A shape's cells as parallel lists, which take a third of the bytes of an object for each."""
    cells = [tried for tried in shape.configs if tried.config_hash in columns]
    winner = shape.winner.config_hash if shape.winner else None
    return {
        "row": place,
        "problem": str(shape.problem_id),
        "empty": _EMPTY_CELLS[lacks_losers][0],
        "winner": columns.get(winner or ""),
        "column": [columns[tried.config_hash] for tried in cells],
        "slowdown": [(ratio := ratios.get(tried.config_hash)) and rounded(ratio) for tried in cells],
        "ms": [(ms := tried.standing.latency_ms) and rounded(ms) for tried in cells],
        "status": [_status(tried) for tried in cells],
    }


def _status(tried: MeasuredConfig) -> str:
    standing = tried.standing
    if tried.baseline == "callable":
        return "baseline"
    return "banned" if standing.ruling == "ban" else standing.status


def _drawing(rows: int, columns: int, colours: dict[str, str]) -> dict[str, Any]:
    failures = sorted(FAILURES)
    kind = (
        f"indexof({failures}, datum.status) >= 0 ? 'failed' : "
        "indexof(['banned', 'baseline'], datum.status) >= 0 ? 'barred' : 'no timing'"
    )
    latency = (
        "!isValid(datum.ms) ? '' : "
        "datum.ms < 1 ? format(1000 * datum.ms, '.4~r') + ' \N{MICRO SIGN}s' : "
        "format(datum.ms, ',.4~r') + ' ms'"
    )
    cells = [
        {"flatten": ["column", "slowdown", "ms", "status"]},
        {"calculate": "shapes[datum.row]", "as": "shape"},
        {"calculate": "configs[datum.column]", "as": "config"},
        {"calculate": "hashes[datum.column]", "as": "config_hash"},
        {"calculate": latency, "as": "latency"},
    ]
    x = {
        "field": "column",
        "type": "ordinal",
        "scale": {"domain": list(range(columns))},
        "axis": {"labels": False, "ticks": False, "domain": False},
        "title": f"{counted(columns, 'config')}, best over all shapes first",
    }
    y = {
        "field": "row",
        "type": "ordinal",
        "scale": {"domain": list(range(rows))},
        "axis": {"labelExpr": "rows[datum.value]", "labelFontSize": 9, "labelLimit": 260, "ticks": False},
        "title": None,
    }
    kinds = {
        "field": "kind",
        "type": "nominal",
        "scale": {"domain": list(colours), "range": list(colours.values())},
        "legend": {"title": None, "symbolType": "square", "symbolOpacity": 1},
    }
    heat = {
        "field": "slowdown",
        "type": "quantitative",
        "scale": {
            "type": "log",
            "domain": [1, _WORST_COLOURED],
            "clamp": True,
            "scheme": "viridis",
            "reverse": True,
        },
        "legend": {
            "title": "Slowdown",
            "values": [1, 1.25, 1.5, 2, 3, _WORST_COLOURED],
            "labelExpr": f"datum.value + (datum.value < {_WORST_COLOURED} ? '{TIMES}' : '{TIMES} or more')",
            "gradientLength": 140,
        },
    }
    named = [{"field": name, "type": "nominal"} for name in ("shape", "config", "status")]
    timed = [{"field": "slowdown", "type": "quantitative"}, {"field": "latency", "type": "nominal"}]
    # A slight overlap hides the seams between cells that are a fraction of a pixel wide.
    cell = {"type": "rect", "aria": False, "width": {"band": 1.3 if columns > 100 else 1}}
    return {
        "layer": [
            {
                "mark": {"type": "rect", "aria": False},
                "encoding": {"y": y, "color": kinds | {"field": "empty", "legend": None}},
            },
            {
                "transform": [*cells, {"filter": "isValid(datum.slowdown)"}],
                "mark": cell,
                "encoding": {"x": x, "y": y, "color": heat, "tooltip": named + timed},
            },
            {
                "transform": [
                    *cells,
                    {"filter": "!isValid(datum.slowdown)"},
                    {"calculate": kind, "as": "kind"},
                ],
                "mark": cell,
                "encoding": {"x": x, "y": y, "color": kinds, "tooltip": named},
            },
            {
                "transform": [*cells, {"filter": "datum.column === datum.winner"}],
                "mark": {"type": "circle", "color": _OTHER_CELLS["winner"], "opacity": 1, "size": 36},
                "encoding": {"x": x, "y": y, "tooltip": named + timed},
            },
        ],
        "resolve": {"scale": {"color": "independent"}},
    }
