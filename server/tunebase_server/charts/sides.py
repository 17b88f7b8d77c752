"""Each problem's winner on one side against its winner on the other."""

import math
from collections.abc import Sequence
from statistics import geometric_mean

from tunebase._display.labels import environment_label, kernel_label, short_key
from tunebase._display.values import counted, latency
from tunebase_server.analysis.compare.changes import WinnerChange
from tunebase_server.charts.axes import latency_unit, log_axis
from tunebase_server.charts.theme import COLOURS, GREY, Spec, empty, figure, label

_MOST_POINTS = 1000
_TITLE = "Winner against winner"
_VERDICTS = {
    "broken": COLOURS[4],
    "slower": COLOURS[7],
    "unclear": COLOURS[5],
    "same": GREY,
    "faster": COLOURS[0],
}


def side_by_side(changes: Sequence[WinnerChange], old: str, new: str) -> Spec:
    timed = [(change, change.slowdown) for change in changes if change.slowdown]
    if not timed:
        return empty(_TITLE, "No problem has a timed winner on both sides.")
    shown = timed[:: math.ceil(len(timed) / _MOST_POINTS)]
    unit, per_ms = latency_unit([change.old_ms or 0 for change, _ in shown])
    rows = [
        {
            "problem": label(f"{kernel_label(change.kernel)} {short_key(change.shape, 120)}"),
            "old": (change.old_ms or 0) * per_ms,
            "old_latency": latency(change.old_ms),
            "new_latency": latency(change.new_ms),
            "ratio": ratio,
            "verdict": change.verdict,
        }
        for change, ratio in shown
    ]
    y: Spec = {"field": "ratio", "type": "quantitative", "title": "New ÷ old latency"}
    y |= log_axis([0.9, 1.1, *(ratio for _, ratio in shown)])
    verdict = {"field": "verdict", "type": "nominal", "legend": {"orient": "bottom", "title": None}}
    encoding = {
        "x": {"field": "old", "type": "quantitative", "title": f"Old latency ({unit})"}
        | log_axis([(change.old_ms or 1) * per_ms for change, _ in shown]),
        "y": y,
        "color": verdict | {"scale": {"domain": list(_VERDICTS), "range": list(_VERDICTS.values())}},
        "tooltip": [
            {"field": "problem", "title": "Problem"},
            {"field": "old_latency", "title": "Old"},
            {"field": "new_latency", "title": "New"},
            {"field": "ratio", "type": "quantitative", "title": "New ÷ old", "format": ".3f"},
        ],
    }
    level = {"mark": {"type": "rule", "strokeDash": [4, 4]}, "encoding": {"y": y}}
    points = {"mark": {"type": "circle", "size": 50, "opacity": 0.8, "aria": False}, "encoding": encoding}
    body = {"layer": [level | {"data": {"values": [{"ratio": 1}]}}, points | {"data": {"values": rows}}]}
    notes = [
        environment_label(f"Old: {old}. New: {new}."),
        f"A sample of {len(shown):,} problems." * (len(shown) < len(timed)),
    ]
    mean = geometric_mean(ratio for _, ratio in timed)
    problems = counted(len(timed), "problem")
    summary = f"The new side takes {mean:.2f} times as long, as a geometric mean of {problems}."
    return figure(_TITLE, notes, summary, body)
