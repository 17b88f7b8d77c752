"""What the two exporters to Inductor's logs share."""

import math

from tunebase._model.records import JsonObject

UNTIMED = "no timing of its own"


def logged_time(result: JsonObject) -> float | None:
    """The number that Inductor would log for a stored result; None if it would log nothing."""
    if result["status"] in ("selected", "unfinished") or result["stage"] == "copied":
        return None
    if result["status"] == "ok":
        return float(result["latency_ms"])
    return float(result["source_status"]) if result["source_status"] in ("0", "nan") else math.inf
