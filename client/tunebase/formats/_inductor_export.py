"""What the two exporters to Inductor's logs share."""

import math
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from tunebase._records import JsonObject
from tunebase.formats._selection import Selection

UNTIMED = "no timing of its own"


def logged_time(result: JsonObject) -> float | None:
    """The number that Inductor would log for a stored result; None if it would log nothing."""
    if result["status"] in ("selected", "unfinished") or result["stage"] == "copied":
        return None
    if result["status"] == "ok":
        return float(result["latency_ms"])
    return float(result["source_status"]) if result["source_status"] in ("0", "nan") else math.inf


@contextmanager
def counting_skips(selection: Selection) -> Iterator[Counter[str]]:
    """Results that the format cannot hold, by reason. They are reported, and not counted as exported."""
    skipped: Counter[str] = Counter()
    yield skipped
    selection.count -= skipped.total()
    for reason, count in skipped.items():
        sys.stderr.write(f"Skipped {count:,} result{'s' * (count != 1)}: {reason}.\n")
