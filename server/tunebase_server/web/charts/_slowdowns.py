"""What the figures of one kernel have in common."""

import math
from typing import Any

from tunebase_server.analysis.measured import Measured, Tried
from tunebase_server.storage.kernel_slices import Sample

SCHEMA = "https://vega.github.io/schema/vega-lite/v5.json"
TITLE = {"text": {"expr": "heading"}, "subtitle": {"expr": "caption"}, "anchor": "start"}
_LARGEST_SLOWDOWN = 1e6


def is_ranked(tried: Tried) -> bool:
    return tried.standing.latency_ms is not None and not tried.standing.barred


def slowdowns(shape: Measured) -> dict[str, float]:
    """By config hash, against the fastest config of the shape that is not barred."""
    timed = {t.config_hash: t.standing.latency_ms or math.ulp(0) for t in shape.configs if is_ranked(t)}
    fastest = min(timed.values(), default=1)
    return {config: min(latency_ms / fastest, _LARGEST_SLOWDOWN) for config, latency_ms in timed.items()}


def texts(sample: Sample, notes: list[str], **labels: list[str]) -> list[dict[str, Any]]:
    """Users' text as the values of parameters. Marks carry only numbers, which expressions look up here."""
    of = sample.of
    heading = shortened(of.kernel, 60) + (f" @ {of.kernel_hash[:8]}" if of.kernel_hash else "")
    caption = [shortened(of.environment, 140), *(f"Shown: {note}." for note in [*sample.notes, *notes])]
    values = {"heading": heading, "caption": caption, **labels}
    return [{"name": name, "value": value} for name, value in values.items()]


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def rounded(number: float) -> float:
    return float(f"{number:.4g}")
