"""Watches Helion's autotuner, with none of its log switches on.

Helion makes a log entry for each trial once its logger hands out config ids, so the logger is made to.
The entries leave out the causes of failures and the re-timings, which are taken where they arise.
"""

import weakref
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

from tunebase.hooks.core import session
from tunebase.hooks.core.guard import guard
from tunebase.hooks.core.registry import Original, require, wrap

if TYPE_CHECKING:
    from tunebase.hooks.helion.recording import HelionRecording


# By Helion's logger, which is all that a search and its benchmark provider both hold.
_searches: "weakref.WeakKeyDictionary[Any, HelionRecording]" = weakref.WeakKeyDictionary()


def install(base_search: ModuleType) -> None:
    wrappers: dict[str, dict[str, Callable[..., Any]]] = {
        "BaseSearch": {"_prepare": _prepare, "benchmark_batch": _benchmark_batch},
        "PopulationBasedSearch": {"_apply_rebenchmark_timings": _apply_rebenchmark_timings},
        "AutotuningLogger": {"register_config": _register_config, "record_autotune_entry": _record_entry},
        "LocalBenchmarkProvider": {
            "_record_compile_failure": _record_compile_failure,
            "_record_accuracy_failure": _record_accuracy_failure,
        },
    }
    require(base_search, *wrappers)
    for owner, methods in wrappers.items():
        require(getattr(base_search, owner), *methods)
    for owner, methods in wrappers.items():
        for name, wrapper in methods.items():
            wrap(getattr(base_search, owner), name, wrapper)


def finish(tuner: Any, selected: Any) -> None:
    _tell(tuner, "finish", tuner, selected)
    with guard("helion"):
        _searches.pop(tuner.log, None)


def _tell(holder: Any, event: str, /, *args: Any, **kwargs: Any) -> None:
    """Call a method of the search that `holder` works for, if that is being recorded."""
    with guard("helion"):
        if search := _searches.get(getattr(holder, "log", holder)):
            getattr(search, event)(*args, **kwargs)


def _prepare(original: Original, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Comes before any timing, also where `autotune` is bypassed, and never when a cache answers."""
    prepared = original(tuner, *args, **kwargs)
    if capture := session.current():
        with guard("helion"):
            from tunebase.hooks.helion.recording import HelionRecording

            if tuner.log not in _searches:
                _searches[tuner.log] = HelionRecording(capture, tuner)
    return prepared


def _benchmark_batch(original: Original, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    try:
        results = original(tuner, *args, **kwargs)
    except BaseException as error:
        _tell(tuner, "abort_batch", error)
        raise
    _tell(tuner, "end_batch", results)
    return results


def _apply_rebenchmark_timings(original: Original, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    _tell(tuner, "saw_retimings", *args, **kwargs)
    return original(tuner, *args, **kwargs)


def _register_config(original: Original, log: Any, /, *args: Any, **kwargs: Any) -> Any:
    config_id = original(log, *args, **kwargs)
    # The id goes to no file: there is none while the original gives no id.
    return "" if config_id is None and log in _searches else config_id


def _record_entry(original: Original, log: Any, /, *args: Any, **kwargs: Any) -> Any:
    _tell(log, "saw_entry", *args, **kwargs)
    return original(log, *args, **kwargs)


def _record_compile_failure(original: Original, provider: Any, /, *args: Any, **kwargs: Any) -> Any:
    _tell(provider, "saw_error", *args, **kwargs)
    return original(provider, *args, **kwargs)


def _record_accuracy_failure(original: Original, provider: Any, /, *args: Any, **kwargs: Any) -> Any:
    _tell(provider, "saw_wrong_output", *args, **kwargs)
    return original(provider, *args, **kwargs)
