"""What all figures share.

Users' text goes only into data values and the title, through `label`. Vega-Lite compiles field names, the
titles of fields, `sort` lists and predicates into expressions, so those are always our own constants.
"""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from tunebase._display.values import pairs, text

Spec = dict[str, Any]

WIDTH = 720
HEIGHT = 300
# These keep their contrast on both backgrounds.
COLOURS = (
    *("#3b82d6", "#e07b28", "#2a9d6f", "#d4548a", "#8d6fd1"),
    *("#b0960f", "#1fa2b8", "#d6493f", "#9c755f", "#7d8793"),
)
GREY = "#8a939e"
_TITLE_CHARS = 90
_SUBTITLE_CHARS = 95


def label(value: Any, most: int = 200) -> str:
    """A name, value, key or config on one line, without the characters that SVG cannot hold."""
    spelled = pairs(value) if isinstance(value, Mapping) else text(value)
    spelled = spelled.replace("\ufffe", "\\ufffe").replace("\uffff", "\\uffff")
    return spelled if len(spelled) <= most else spelled[: most - 1] + "…"


def figure(title: str, subtitle: Sequence[str], description: str, body: Spec) -> Spec:
    """A whole spec. `description` is the text alternative: what a reader would learn from looking.

    A body without a `width`, facets or concatenation is as wide as the page lets it be.
    """
    lines = [
        line for part in subtitle for line in textwrap.wrap(label(part, 400), _SUBTITLE_CHARS) if part.strip()
    ]
    is_fluid = not body.keys() & {"width", "facet", "concat", "hconcat", "vconcat", "repeat"}
    return {
        "$schema": "https://vega.github.io/schema/vega-lite/v6.json",
        "title": {"text": label(title, _TITLE_CHARS), "subtitle": lines},
        "description": label(description, 2000),
        **({"width": WIDTH, "height": HEIGHT} if is_fluid else {}),
        **body,
        "config": _LIGHT,
        "usermeta": {"fluid": is_fluid, "dark": _DARK},
    }


def empty(title: str, reason: str) -> Spec:
    """For a figure with nothing to draw. A page shows the reason, and `tunebase plot` fails with it."""
    spec = figure(title, [reason], reason, {"height": 1, "data": {"values": []}, "mark": "point"})
    spec["usermeta"]["empty"] = True
    return spec


def _config(background: str, ink: str, faint: str, grid: str) -> Spec:
    guide = {"labelColor": faint, "titleColor": ink, "labelFontSize": 11, "titleFontSize": 12}
    return {
        "background": background,
        "font": "system-ui, Liberation Sans, DejaVu Sans, sans-serif",
        "padding": 8,
        "view": {"stroke": None},
        "title": {"anchor": "start", "color": ink, "subtitleColor": faint, "fontSize": 14, "offset": 12},
        "axis": guide | {"gridColor": grid, "domainColor": faint, "tickColor": faint, "titleFontWeight": 500},
        "legend": guide | {"labelLimit": 420, "titleFontWeight": 500},
        "header": guide | {"labelColor": ink, "labelFontSize": 12},
        "text": {"color": ink},
        "rule": {"color": faint},
        "mark": {"color": COLOURS[0]},
        "range": {"category": list(COLOURS)},
    }


_LIGHT = _config("#ffffff", "#1c2128", "#57606a", "#e6e9ed")
_DARK = _config("transparent", "#e6edf3", "#9da7b3", "#2d333b")
