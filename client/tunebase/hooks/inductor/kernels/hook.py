"""Hooks `CachingAutotuner`, and decides what each search does: take the fleet's winner, or time and record.

A generated kernel's key is known from its source, so only its winner is compiled. A user's kernel needs its
arguments, so it takes its winner at the first launch. This module also loads in compile workers.
"""

import math
from types import ModuleType
from typing import Any

from tunebase.hooks.core import session
from tunebase.hooks.core.guard import guard
from tunebase.hooks.core.registry import Original, named_arguments, require, wrap
from tunebase.hooks.inductor.kernels import watching
from tunebase.hooks.reuse import current_reuse


def install(heuristics: ModuleType) -> None:
    require(heuristics, "CachingAutotuner")
    tuner = heuristics.CachingAutotuner
    require(tuner, "precompile", "autotune_to_one_config", "_dynamic_scale_rblock")
    watching.install(heuristics)
    wrap(tuner, "precompile", _precompile)
    wrap(tuner, "bench", _bench)
    wrap(tuner, "autotune_to_one_config", _choose)
    wrap(tuner, "_dynamic_scale_rblock", _add_smaller_blocks)


def _precompile(original: Original, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    taken = None
    if session.current() and not tuner.launchers:
        with guard("inductor"):
            given = named_arguments(original, (tuner, *args), kwargs)
            if not given.get("warm_cache_only") and (reuse := current_reuse("inductor")):
                from tunebase.hooks.inductor.kernels.reuse import take_before_loading

                taken = take_before_loading(reuse, tuner, given.get("reload_kernel"))
    if taken is None:
        return original(tuner, *args, **kwargs)
    try:
        answer = original(tuner, *args, **kwargs)
    except Exception as error:  # A kernel that is too large for the GPU fails only as it is loaded.
        with guard("inductor"):
            taken.undo(error)
    else:
        with guard("inductor"):
            taken.keep()
        return answer
    return original(tuner, *args, **kwargs)


def _choose(original: Original, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    if reuse := current_reuse("inductor"):
        with guard("inductor"):
            from tunebase.hooks.inductor.kernels.reuse import take_among_launchers

            if take_among_launchers(reuse, tuner, args, kwargs):
                return None
    return original(tuner, *args, **kwargs)


def _bench(original: Original, tuner: Any, launcher: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Coordinate descent may come upon a config that the fleet bars, which must not win."""
    if current_reuse("inductor"):
        with guard("inductor"):
            from tunebase.hooks.inductor.kernels.reuse import is_barred

            if is_barred(tuner, launcher.config):
                return math.inf
    return watching.time_and_record(original, tuner, launcher, *args, **kwargs)


def _add_smaller_blocks(original: Original, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A rival to the winner would have to be timed against it."""
    if any(getattr(result.config, "found_by_tunebase", False) for result in tuner.compile_results):
        return None
    return original(tuner, *args, **kwargs)
