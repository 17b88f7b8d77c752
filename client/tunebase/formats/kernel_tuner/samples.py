"""The samples and timestamp of a measurement, for Kernel Tuner's caches and T4 files."""

from datetime import datetime
from statistics import quantiles


def count_and_spread(samples_ms: list[float] | None) -> tuple[int | None, float | None]:
    if not samples_ms or len(samples_ms) == 1:
        return (1 if samples_ms else None), None
    low, _, high = quantiles(samples_ms, n=4, method="inclusive")
    return len(samples_ms), high - low


def time_of_day(text: object) -> datetime | None:
    """None unless it is an ISO time with an offset: the zone of a local time is not known."""
    try:
        time = datetime.fromisoformat(str(text))
    except ValueError:
        return None
    return time if time.tzinfo else None
