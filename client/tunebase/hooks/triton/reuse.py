"""Makes `triton.autotune` take the fleet's winner.

The tuner goes through its search as ever, so its pruning, pre-hooks and cache stay its own. But where it
would time each config, the winner is launched once, to see that it runs, and is then called the fastest.
"""

import copy
import math
import threading
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tunebase.hooks.core import session as _session
from tunebase.hooks.core.guard import guard
from tunebase.hooks.core.registry import wrap

if TYPE_CHECKING:
    from tunebase.hooks.reuse.lookup import Offer, Reuse

Original = Callable[..., Any]

# What a triton.Config has unless told otherwise. A sweep's config may leave these out.
_DEFAULTS = {"num_warps": 4, "num_stages": 3}


class _Choice:
    """Of one search. Pruning also serves `warmup`, so nothing is asked until a timing is due."""

    def __init__(self, reuse: "Reuse", tuner: Any, keywords: dict[str, Any], candidates: list[Any]) -> None:
        from tunebase.hooks.triton.problem import arguments_of, environment_of, key_of, revision_of
        from tunebase.hooks.triton.search import timing_of

        arguments = arguments_of(tuner, keywords)
        self.left = len(candidates)
        self._reuse: Reuse | None = reuse
        self._problem = tuner.base_fn.__name__, revision_of(tuner).hash, key_of(tuner, arguments)
        self._environment = environment_of(tuner, arguments, timing_of(tuner))
        self._candidates = candidates
        self._untried: Offer | None = None
        self._latency_ms = 0.0
        self._config: Any = None

    def has_winner(self) -> bool:
        reuse, self._reuse = self._reuse, None
        if reuse and (offer := reuse.find(*self._problem, self._environment)):
            self._config = _candidate_for(offer.config, self._candidates)
            if self._config is None:
                offer.refuse("is not among its configs")
            else:
                self._untried, self._latency_ms = offer, offer.winner.latency_ms or 0.0
        return self._config is not None

    def timings_of(self, config: Any, launch: Callable[[Any], None]) -> list[float] | None:
        """What stands in for a timing, or None if the search has to take a real one."""
        if self.has_winner() and (offer := self._untried):
            winner, self._config, self._untried = self._config, None, None
            try:
                launch(winner)
            except Exception as error:
                offer.refuse(f"fails here with {type(error).__name__}")
            else:
                self._config = winner
                offer.take()
        if self._config is None:
            return None
        return [self._latency_ms if config is self._config else math.inf] * 3


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.choices: weakref.WeakKeyDictionary[Any, _Choice] = weakref.WeakKeyDictionary()


_state = _ThreadState()


def install(autotuner: Any) -> None:
    """Right after the recording wrappers, and so outside them: a reused winner adds no samples."""
    wrap(autotuner, "prune_configs", _prune_configs)
    wrap(autotuner, "_bench", _bench)
    if hasattr(autotuner, "check_disk_cache"):
        wrap(autotuner, "check_disk_cache", _check_disk_cache)


def _prune_configs(original: Original, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    configs = original(tuner, *args, **kwargs)
    with guard("triton"):
        _state.choices.pop(tuner, None)
        if (session := _session.current()) and isinstance(configs, list | tuple):
            from tunebase.hooks.reuse.lookup import reuse_of

            if reuse := reuse_of(session):
                keywords = args[0] if args else kwargs["kwargs"]
                _state.choices[tuner] = _Choice(reuse, tuner, keywords, list(configs))
    return configs


def _check_disk_cache(original: Original, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The fleet's winner comes before this host's, and stand-ins for timings must not reach the disk."""
    search = None
    with guard("triton"):
        if (choice := _state.choices.get(tuner)) and choice.has_winner():
            search = kwargs["bench_fn"] if "bench_fn" in kwargs else args[2]
    if search is None:
        return original(tuner, *args, **kwargs)
    search()
    return False


def _bench(recording: Any, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    def launch(config: Any) -> None:
        """Through Triton's own `_bench`, which restores whatever a launch changes."""
        failures: list[Exception] = []

        def once(kernel_call: Callable[[], None], **_: Any) -> list[float]:
            try:
                kernel_call()
            except Exception as error:  # `_bench` would drop some kinds.
                failures.append(error)
            return [0.0] * 3

        double = copy.copy(tuner)
        double.do_bench = once
        recording.__wrapped__(double, *args, **kwargs | {"config": config})
        if failures:
            raise failures.pop()

    with guard("triton"):
        if choice := _state.choices.get(tuner):
            choice.left -= 1
            if choice.left == 0:
                del _state.choices[tuner]
            if timings := choice.timings_of(kwargs["config"], launch):
                return timings
    return recording(tuner, *args, **kwargs)


def _candidate_for(config: dict[str, Any], candidates: list[Any]) -> Any:
    """The tuner's own object, so that nothing of the fleet's reaches the compiler."""
    from tunebase._model.identity import canonical_config
    from tunebase._model.storable import storable
    from tunebase.hooks.triton.search import values_of

    by_text = {canonical_config(storable(values_of(each))): each for each in reversed(candidates)}
    return by_text.get(canonical_config(config)) or by_text.get(canonical_config(_DEFAULTS | config))
