"""Logarithmic axes that read well over a few percent as over several decades."""

import json
import math
from collections.abc import Sequence

from tunebase._display.values import latency
from tunebase_server.charts.theme import Spec

_MOST_TICKS = 9
_STEPS = ((1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8), (1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3))


def log_axis(values: Sequence[float]) -> Spec:
    """The `scale` and `axis` of a channel that holds these positive values."""
    low, high = max(min(values) / 1.03, 1e-300), min(max(values) * 1.05, 1e300)
    scale = {"type": "log", "nice": False, "domain": [low, high]}
    return {"scale": scale, "axis": {"values": _ticks(low, high), "format": ".4~r"}}


def latency_unit(latencies_ms: Sequence[float]) -> tuple[str, int]:
    """The unit for an axis of these latencies, and how many of it make a millisecond."""
    return ("\N{MICRO SIGN}s", 1000) if min(latencies_ms) < 1 else ("ms", 1)


def gap_axis(gaps: Sequence[float], floor_ms: float | None, in_percent: bool = True) -> Spec:
    """For percentages above a floor: linear up to 1% and logarithmic beyond, so that the last few show.

    A label gives the latency too, if the floor has one.
    """
    low, high = min(*gaps, 0) * 1.1 - 0.1, max(*gaps, 2) * 1.1
    rising = [0, *(step * 10**decade for decade in range(16) for step in (1, 2, 5))]
    ticks: list[int] = []
    least = math.log1p(high) / (1.5 * _MOST_TICKS)
    for tick in rising:
        if tick <= high and (not ticks or math.log1p(tick) - math.log1p(ticks[-1]) >= least):
            ticks.append(tick)
    ticks = [-tick for tick in reversed(ticks[1:]) if -tick >= low] + ticks

    def spelled(gap: int) -> str:
        words = [latency(floor_ms * (1 + gap / 100))] if floor_ms else []
        return "  ".join(words + [f"{gap:+,}%" if gap else "best"] * in_percent)

    labels = f"{json.dumps([spelled(tick) for tick in ticks])}[indexof({ticks}, datum.value)]"
    return {
        "scale": {"type": "symlog", "constant": 1, "nice": False, "domain": [low, high]},
        "axis": {"values": ticks, "labelExpr": labels, "labelOverlap": False},
    }


def _ticks(low: float, high: float) -> list[float]:
    if low < high < 2.5 * low:
        unit = 10.0 ** math.floor(math.log10((high - low) / _MOST_TICKS))
        step = next(unit * times for times in (2, 5, 10) if (high - low) / (unit * times) <= _MOST_TICKS)
        return [step * count for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
    decades = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
    for steps in _STEPS:
        ticks = [tick for decade in decades for step in steps if low <= (tick := step * 10.0**decade) <= high]
        if len(ticks) <= _MOST_TICKS:
            return ticks
    return [10.0**decade for decade in decades[1 :: math.ceil(len(decades) / _MOST_TICKS)]]
