"""Hooks `triton.autotune`, and decides what each search does: take the fleet's winner, or time and record.

`Autotuner._bench` times one config, and is not reached when a cache answers. `Autotuner.run` is left
alone, so that launching a tuned kernel costs what it did.
"""

import threading
import weakref
from collections.abc import Callable
from types import ModuleType
from typing import Any

from tunebase.hooks.core import session
from tunebase.hooks.core.guard import guard
from tunebase.hooks.core.registry import Original, require, wrap
from tunebase.hooks.triton import watching


class TritonSearch:
    """One search. It holds neither the tuner nor its tensors, which must be freed when they would have been.

    `candidates` is None if the tuner did not say which configs it will time.
    """

    def __init__(
        self, capture: session.Session, tuner: Any, keywords: dict[str, Any], candidates: list[Any] | None
    ) -> None:
        from tunebase.hooks.reuse.lookup import reuse_of
        from tunebase.hooks.triton.problem import problem_of
        from tunebase.hooks.triton.recording import TritonRecording
        from tunebase.hooks.triton.reuse import TritonWinner

        self._capture = capture
        self._problem = problem_of(tuner, keywords)
        self._left = len(candidates) if candidates else float("inf")
        self._recording = TritonRecording(capture, self._problem, tuner.configs, candidates)
        reuse = reuse_of(capture)
        self._winner = TritonWinner(reuse, self._problem, candidates) if reuse and candidates else None

    def has_winner(self) -> bool:
        return self._winner is not None and self._winner.exists()

    def goes_on_with(self, capture: session.Session, tuner: Any, keywords: dict[str, Any]) -> bool:
        from tunebase.hooks.triton.problem import arguments_of, key_of

        is_same = self._problem.key == key_of(tuner, arguments_of(tuner, keywords))
        return is_same and self._left > 0 and capture is self._capture

    def bench(self, tuner: Any, config: Any, bench: Callable[[Any, Any], Any]) -> Any:
        """Answers for one config. `bench(tuner, config)` is Triton's own way to time it."""
        self._left -= 1
        try:
            with guard("triton"):
                if self._winner and (timings := self._winner.timings_of(tuner, config, bench)):
                    return timings
            return watching.time_and_record(self._recording, tuner, config, bench)
        except BaseException:
            self._left = 0
            raise
        finally:
            if self._left == 0:
                self.finish()

    def finish(self) -> None:
        self._left = 0
        with guard("triton"):
            self._recording.finish()


class _Searches(threading.local):
    def __init__(self) -> None:
        self.by_tuner: weakref.WeakKeyDictionary[Any, TritonSearch] = weakref.WeakKeyDictionary()


_searches = _Searches()


def install(autotuner: ModuleType) -> None:
    require(autotuner, "Autotuner")
    require(autotuner.Autotuner, "_bench", "prune_configs")
    wrap(autotuner.Autotuner, "prune_configs", _prune_configs)
    wrap(autotuner.Autotuner, "_bench", _bench)
    if hasattr(autotuner.Autotuner, "check_disk_cache"):
        wrap(autotuner.Autotuner, "check_disk_cache", _check_disk_cache)


def _begin_search(
    capture: session.Session, tuner: Any, keywords: dict[str, Any], candidates: list[Any] | None
) -> TritonSearch:
    if earlier := _searches.by_tuner.pop(tuner, None):
        earlier.finish()
    search = _searches.by_tuner[tuner] = TritonSearch(capture, tuner, keywords, candidates)
    return search


def _prune_configs(original: Original, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Triton calls this before each search, so it tells which configs will be timed."""
    configs = original(tuner, *args, **kwargs)
    if capture := session.current():
        with guard("triton"):
            # Anything but a sequence might be used up by looking at it.
            candidates = list(configs) if isinstance(configs, list | tuple) else None
            _begin_search(capture, tuner, args[0] if args else kwargs["kwargs"], candidates)
    return configs


def _check_disk_cache(original: Original, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The fleet's winner comes before this host's, and stand-ins for timings must not reach the disk."""
    search_untimed = None
    with guard("triton"):
        if session.current() and (search := _searches.by_tuner.get(tuner)) and search.has_winner():
            search_untimed = kwargs["bench_fn"] if "bench_fn" in kwargs else args[2]
    if search_untimed is None:
        return original(tuner, *args, **kwargs)
    search_untimed()
    return False


def _bench(original: Original, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    def bench(tuner: Any, config: Any) -> Any:
        return original(tuner, *args, **kwargs | {"config": config})

    search = None
    if "config" in kwargs and (capture := session.current()):
        with guard("triton"):
            found = _searches.by_tuner.get(tuner)
            goes_on = found and found.goes_on_with(capture, tuner, kwargs)
            search = found if goes_on else _begin_search(capture, tuner, kwargs, None)
    if search is None:
        return original(tuner, *args, **kwargs)
    return search.bench(tuner, kwargs["config"], bench)
