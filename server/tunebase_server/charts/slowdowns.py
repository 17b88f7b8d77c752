"""What the figures of one kernel have in common."""

import math

from tunebase_server.analysis.measured import Measured, Tried
from tunebase_server.charts.theme import Spec, figure, label
from tunebase_server.storage.reports.kernel_slices import Sample

TIMES = "\N{MULTIPLICATION SIGN}"
_LARGEST_SLOWDOWN = 1e6


def is_ranked(tried: Tried) -> bool:
    return tried.standing.latency_ms is not None and not tried.standing.barred


def slowdowns(shape: Measured) -> dict[str, float]:
    """By config hash, against the fastest config of the shape that is not barred."""
    timed = {t.config_hash: t.standing.latency_ms or math.ulp(0) for t in shape.configs if is_ranked(t)}
    fastest = min(timed.values(), default=1)
    return {config: min(latency_ms / fastest, _LARGEST_SLOWDOWN) for config, latency_ms in timed.items()}


def titled(sample: Sample, subject: str, notes: list[str], description: str, body: Spec) -> Spec:
    of = sample.of
    revision = f", revision {of.kernel_hash[:8]}" if of.kernel_hash else ""
    subtitle = [of.environment + revision, *(f"Shown: {note}." for note in [*sample.notes, *notes])]
    return figure(f"{label(of.kernel, 50)}: {subject}", subtitle, description, body)


def look_ups(**labels: list[str]) -> list[Spec]:
    """Users' text as the values of parameters. Marks carry only numbers, which expressions look up here."""
    return [{"name": name, "value": texts} for name, texts in labels.items()]


def rounded(number: float) -> float:
    return float(f"{number:.4g}")
