"""Each problem's winner on one side against its winner on the other."""

import math
from collections.abc import Sequence
from statistics import geometric_mean

from tunebase_server.analysis.compare.changes import WinnerChange
from tunebase_server.charts.axes import log_axis
from tunebase_server.charts.theme import COLOURS, GREY, Spec, empty, figure, label

_MOST_POINTS = 1000
_TITLE = "Winner against winner"
_VERDICTS = ["slower", "same", "faster"]


def side_by_side(changes: Sequence[WinnerChange], old: str, new: str) -> Spec:
    timed = [(change, change.slowdown) for change in changes if change.slowdown]
    if not timed:
        return empty(_TITLE, "No problem has a timed winner on both sides.")
    shown = timed[:: math.ceil(len(timed) / _MOST_POINTS)]
    rows = [
        {
            "problem": f"{label(change.kernel, 80)} {label(change.shape)}",
            "old": change.old_ms,
            "new": change.new_ms,
            "ratio": ratio,
            "verdict": change.verdict,
        }
        for change, ratio in shown
    ]
    y: Spec = {"field": "ratio", "type": "quantitative", "title": "New ÷ old latency"}
    y |= log_axis([0.9, 1.1, *(ratio for _, ratio in shown)])
    verdict = {"field": "verdict", "type": "nominal", "legend": {"orient": "bottom", "title": None}}
    encoding = {
        "x": {"field": "old", "type": "quantitative", "title": "Old latency (ms)"}
        | log_axis([change.old_ms or 1 for change, _ in shown]),
        "y": y,
        "color": verdict | {"scale": {"domain": _VERDICTS, "range": [COLOURS[7], GREY, COLOURS[0]]}},
        "tooltip": [
            {"field": "problem", "title": "Problem"},
            {"field": "old", "type": "quantitative", "title": "Old (ms)", "format": ".4r"},
            {"field": "new", "type": "quantitative", "title": "New (ms)", "format": ".4r"},
            {"field": "ratio", "type": "quantitative", "title": "New ÷ old", "format": ".3f"},
        ],
    }
    level = {"mark": {"type": "rule", "strokeDash": [4, 4]}, "encoding": {"y": y}}
    points = {"mark": {"type": "circle", "size": 50, "opacity": 0.8, "aria": False}, "encoding": encoding}
    body = {"layer": [level | {"data": {"values": [{"ratio": 1}]}}, points | {"data": {"values": rows}}]}
    notes = [f"Old: {old}. New: {new}.", f"A sample of {len(shown):,} problems." * (len(shown) < len(timed))]
    mean = geometric_mean(ratio for _, ratio in timed)
    summary = (
        f"The new side takes {mean:.2f} times as long, as a geometric mean of {len(timed):,} problem(s)."
    )
    return figure(_TITLE, notes, summary, body)
