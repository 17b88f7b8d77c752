"""Results over time."""

from tunebase_server.charts.theme import COLOURS, Spec, empty, figure
from tunebase_server.storage.reports.fleet import FleetActivity

_TITLE = "Results over time"
_FEWEST_PERIODS = 30


def arrivals(fleet: FleetActivity) -> Spec:
    if not fleet.periods:
        return empty(_TITLE, "No results match.")
    period_ms = fleet.period_s * 1000
    values = [
        {"start": start, "end": start + period_ms * 0.9, "outcome": name, "low": low, "high": low + n, "n": n}
        for start, ok, failed in ((each.start_us // 1000, each.ok, each.failed) for each in fleet.periods)
        for name, low, n in (("ok", 0, ok), ("failed", ok, failed))
    ]
    end = fleet.periods[-1].start_us // 1000 + period_ms
    start = min(fleet.periods[0].start_us // 1000, end - _FEWEST_PERIODS * period_ms)
    clock = "%b %d" if fleet.period_s > 3600 else "%b %d %H:%M"
    body = {
        "data": {"values": values},
        "mark": "rect",
        "encoding": {
            "x": {
                "field": "start",
                "type": "temporal",
                "title": "Received (UTC)",
                # Vega-Lite would read a plain number here as a year.
                "scale": {"type": "utc", "domain": {"expr": f"[{start}, {end}]"}},
                "axis": {"format": clock, "grid": False, "tickCount": 8},
            },
            "x2": {"field": "end"},
            "y": {"field": "high", "type": "quantitative", "title": f"Results per {fleet.period}"},
            "y2": {"field": "low"},
            "color": {
                "field": "outcome",
                "title": None,
                "scale": {"domain": ["ok", "failed"], "range": list(COLOURS[:2])},
            },
            "tooltip": [{"field": "outcome"}, {"field": "n", "title": "results", "format": ","}],
        },
    }
    description = "A run's results on one problem are counted when the last of them arrived."
    return figure(_TITLE, [], description, body) | {"height": 170}
