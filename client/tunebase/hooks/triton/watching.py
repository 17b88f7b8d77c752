"""Watches Triton time one config."""

import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tunebase.hooks.core.guard import guard
from tunebase.hooks.core.registry import Original, wrap

if TYPE_CHECKING:
    from tunebase.hooks.triton.recording import ConfigTiming, TritonRecording


# Triton's own way to time a config, given the tuner, the config and any keywords to replace.
Bench = Callable[..., Any]


class _CurrentTiming(threading.local):
    timing: "ConfigTiming | None" = None


_current = _CurrentTiming()


def time_and_record(
    recording: "TritonRecording", tuner: Any, config: Any, bench: Bench, compile_s: float | None = None
) -> Any:
    timing, outer = None, _current.timing
    with guard("triton"):
        from tunebase.hooks.triton.recording import ConfigTiming

        _watch_samples()
        timing = ConfigTiming(recording, tuner.fn, config, compile_s)
    if timing is None:
        return bench(tuner, config)
    _current.timing = timing
    try:
        timing.timings = bench(tuner, config)
    except BaseException as error:
        timing.abort(error)
        raise
    finally:
        _current.timing = outer
        with guard("triton"):
            timing.end()
    return timing.timings


def saw_screen(median: float, samples: list[float]) -> None:
    """Our own benchmarker reports its samples here."""
    if timing := _current.timing:
        timing.saw_samples("screen", median, samples, return_mode="median")


def _watch_samples() -> None:
    """Each of Triton's benchmarkers ends in this function, even one that is inside a user's lambda."""
    testing: Any = sys.modules.get("triton.testing")
    summarize = getattr(testing, "_summarize_statistics", None)
    if summarize is not None and not hasattr(summarize, "__wrapped__"):
        wrap(testing, "_summarize_statistics", _summarize)


def _summarize(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    summary = original(*args, **kwargs)
    if timing := _current.timing:
        with guard("triton"):
            benchmarker = sys._getframe(2).f_code.co_name  # past the frame that `wrap` adds
            timing.saw_samples(benchmarker, summary, *args, **kwargs)
    return summary
