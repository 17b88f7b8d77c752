"""What came of one of Inductor's timings, and how it was taken."""

import math
import sys
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tunebase._host.error_status import error_text, status_of
from tunebase._model.records import MAX_SOURCE_BYTES, JsonObject, Status
from tunebase.hooks.core.environment import FLUSHED_MEDIAN, WARM_MEDIAN, Facts

PROFILED: Facts = FLUSHED_MEDIAN | {"statistic": "mean"}

_BENCHMARKERS = {
    "InductorBenchmarker": FLUSHED_MEDIAN | {"statistic": "min"},
    "TritonBenchmarker": FLUSHED_MEDIAN,
    "TorchProfilerBenchmarker": PROFILED,
}
# Inductor passes many errors on as the text of a RuntimeError.
_STATUS_BY_TEXT: dict[str, Status] = {
    "out of resource": "out_of_resources",
    "PTXASError": "compile_error",
    "CompilationError": "compile_error",
    "CompileError": "compile_error",
}


def timing_on(device: Any, *, in_graph: bool = False) -> Facts | None:
    """The method of the benchmarker that this process uses. That of someone's own is unknown."""
    if device.type == "cpu":
        return WARM_MEDIAN
    benchmarker = sys.modules["torch._inductor.runtime.benchmarking"].benchmarker
    timing = _BENCHMARKERS.get(type(benchmarker).__name__)
    return timing | {"launch": "graph"} if timing and in_graph else timing


def outcome(latency: Any) -> JsonObject:
    if 0 <= latency < math.inf:
        return {"status": "ok", "latency_ms": float(latency)}
    return {"status": "failed", "source_status": str(latency)}


def failure(error: BaseException, default: Status) -> JsonObject:
    text = error_text(error)
    default = next((status for words, status in _STATUS_BY_TEXT.items() if words in text), default)
    status = "timeout" if isinstance(error, TimeoutError) else status_of(error, default)
    return {"status": status, "source_status": type(error).__name__, "error": text}


def stamped(result: JsonObject, started: datetime) -> JsonObject:
    now = datetime.now(UTC)
    return result | {"measured_at": now, "elapsed_s": max(0, (now - started).total_seconds())}


def module_text(path: str | None) -> str | None:
    try:
        if path and Path(path).stat().st_size <= MAX_SOURCE_BYTES:
            return Path(path).read_text(encoding="utf-8")
    except (OSError, ValueError):
        pass  # A cached graph may name the file of another host.
    return None


def plain(members: Iterable[tuple[Any, Any]]) -> JsonObject:
    return {str(name): _plain(value) for name, value in members}


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if getattr(value, "is_Integer", False):  # SymPy's
        return int(value)
    return value if isinstance(value, float) and math.isfinite(value) else str(value)
