"""Hooks `triton.autotune`.

`Autotuner._bench` times one config, and is not reached when a cache answers. `Autotuner.run` is left
alone, so that launching a tuned kernel costs what it did.
"""

import sys
import threading
import weakref
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

from tunebase.hooks.core import session as _session
from tunebase.hooks.core.guard import guard
from tunebase.hooks.core.registry import require, wrap
from tunebase.hooks.triton import reuse

if TYPE_CHECKING:
    from tunebase.hooks.triton.search import Search, Trial


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.candidates: weakref.WeakKeyDictionary[Any, list[Any]] = weakref.WeakKeyDictionary()
        self.searches: weakref.WeakKeyDictionary[Any, Search] = weakref.WeakKeyDictionary()
        self.trial: Trial | None = None


_state = _ThreadState()


def install(autotuner: ModuleType) -> None:
    require(autotuner, "Autotuner")
    require(autotuner.Autotuner, "_bench", "prune_configs")
    wrap(autotuner.Autotuner, "prune_configs", _prune_configs)
    wrap(autotuner.Autotuner, "_bench", _bench)
    reuse.install(autotuner.Autotuner)


def _prune_configs(original: Callable[..., Any], tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Comes before each search, and tells which config is its last."""
    configs = original(tuner, *args, **kwargs)
    if _session.current():
        with guard("triton"):
            _end_search(tuner)
            if isinstance(configs, list | tuple):  # Anything else might be used up by looking at it.
                _state.candidates[tuner] = list(configs)
    return configs


def _bench(original: Callable[..., Any], tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    trial, outer = None, _state.trial
    if session := _session.current():
        with guard("triton"):
            trial = _begin_trial(session, tuner, kwargs)
    if trial is None:
        return original(tuner, *args, **kwargs)
    _state.trial = trial
    try:
        trial.timings = timings = original(tuner, *args, **kwargs)
    except BaseException as error:
        trial.abort(error)
        raise
    finally:
        _state.trial = outer
        with guard("triton"):
            trial.end()
    return timings


def _begin_trial(session: _session.Session, tuner: Any, keywords: dict[str, Any]) -> "Trial":
    from tunebase.hooks.triton.search import Search

    _watch_samples()
    search = _state.searches.get(tuner)
    if search is None or not search.goes_on_with(session, tuner, keywords):
        _end_search(tuner)
        candidates = _state.candidates.pop(tuner, None)
        search = _state.searches[tuner] = Search(session, tuner, keywords, candidates)
    return search.begin_trial(tuner, keywords["config"])


def _end_search(tuner: Any) -> None:
    if search := _state.searches.pop(tuner, None):
        search.finish()


def _watch_samples() -> None:
    """Each of Triton's benchmarkers ends in this function, even one that is inside a user's lambda."""
    testing: Any = sys.modules.get("triton.testing")
    summarize = getattr(testing, "_summarize_statistics", None)
    if summarize is not None and not hasattr(summarize, "__wrapped__"):
        wrap(testing, "_summarize_statistics", _summarize)


def _summarize(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    summary = original(*args, **kwargs)
    if trial := _state.trial:
        with guard("triton"):
            benchmarker = sys._getframe(2).f_code.co_name  # past the frame that `wrap` adds
            trial.saw_samples(benchmarker, summary, *args, **kwargs)
    return summary
