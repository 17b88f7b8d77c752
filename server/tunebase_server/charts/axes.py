"""Logarithmic axes that read well over a few percent as over several decades."""

import math
from collections.abc import Sequence

from tunebase_server.charts.theme import Spec

_MOST_TICKS = 9
_STEPS = ((1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8), (1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3))


def log_axis(values: Sequence[float]) -> Spec:
    """The `scale` and `axis` of a channel that holds these positive values."""
    low, high = max(min(values) / 1.03, 1e-300), min(max(values) * 1.05, 1e300)
    scale = {"type": "log", "nice": False, "domain": [low, high]}
    return {"scale": scale, "axis": {"values": _ticks(low, high), "format": ".4~r"}}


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
