"""Hands the fleet's winners to Inductor's `CachingAutotuner`.

A generated kernel's key is known from its source, so only its winner is compiled. A user's kernel needs its
arguments, so it takes its winner at the first launch. This module also loads in compile workers.
"""

import inspect
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any

from tunebase.hooks.core import session as _session
from tunebase.hooks.core.guard import guard
from tunebase.hooks.core.registry import require, wrap

if TYPE_CHECKING:
    from tunebase.hooks.reuse.lookup import Reuse


def install(heuristics: ModuleType) -> None:
    tuner = heuristics.CachingAutotuner
    require(tuner, "precompile", "autotune_to_one_config", "_dynamic_scale_rblock")
    wrap(tuner, "precompile", _precompile)
    wrap(tuner, "autotune_to_one_config", _choose)
    wrap(tuner, "_dynamic_scale_rblock", _add_smaller_blocks)


def install_in_pool(pool: ModuleType) -> None:
    wrap(pool.SubprocPool, "submit", _submit)


def current_reuse() -> "Reuse | None":
    if session := _session.current():
        with guard("inductor"):
            from tunebase.hooks.reuse.lookup import reuse_of

            return reuse_of(session)
    return None


def _precompile(original: Callable[..., Any], tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    taken = None
    if _session.current() and not tuner.launchers:
        with guard("inductor"):
            given = inspect.signature(original).bind(tuner, *args, **kwargs).arguments
            if not given.get("warm_cache_only") and (reuse := current_reuse()):
                from tunebase.hooks.inductor.kernel_winner import take_before_loading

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
            taken.offer.take()
        return answer
    return original(tuner, *args, **kwargs)


def _choose(original: Callable[..., Any], tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    if reuse := current_reuse():
        with guard("inductor"):
            from tunebase.hooks.inductor.kernel_winner import take_among_launchers

            if take_among_launchers(reuse, tuner, args, kwargs):
                return None
    return original(tuner, *args, **kwargs)


def _add_smaller_blocks(original: Callable[..., Any], tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A rival to the winner would have to be timed against it."""
    if any(getattr(result.config, "found_by_tunebase", False) for result in tuner.compile_results):
        return None
    return original(tuner, *args, **kwargs)


def _submit(original: Callable[..., Any], pool: Any, job: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A worker has no GPU and so does not know the environment. Its job brings the winner along."""
    if getattr(job, "__name__", None) == "_worker_compile_triton" and (reuse := current_reuse()):
        with guard("inductor"):
            from tunebase.hooks.inductor.kernel_winner import load_in_worker, winner_of_source

            load, *rest = args
            if config := winner_of_source(reuse, *load.args):
                args = (partial(load_in_worker, load, config), *rest)
    return original(pool, job, *args, **kwargs)
