"""Hooks Helion's autotuner, and decides what each search does: reuse a winner, or time and record."""

from contextlib import ExitStack
from contextvars import ContextVar
from functools import partial
from types import ModuleType
from typing import Any

from tunebase.hooks.core.guard import guard
from tunebase.hooks.core.registry import Original, require, wrap
from tunebase.hooks.helion import watching
from tunebase.hooks.reuse import current_reuse

# A cache calls a search, and a search may call others. Only the outermost asks the fleet.
_is_tuning = ContextVar("is_tuning", default=False)


def install(module: ModuleType) -> None:
    """Takes the module of the searches, and that of the caches: the fleet's winner comes before both."""
    is_cache = module.__name__.endswith(".base_cache")
    owner = "AutotuneCacheBase" if is_cache else "BaseSearch"
    require(module, owner)
    require(getattr(module, owner), "autotune")
    if not is_cache:
        watching.install(module)
    wrap(getattr(module, owner), "autotune", partial(_autotune, is_cache))


def _autotune(is_cache: bool, original: Original, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    is_forced, during_search = kwargs.get("skip_cache"), ExitStack()
    if not (_is_tuning.get() or is_forced) and (reuse := current_reuse("helion")):
        with guard("helion"):
            from tunebase.hooks.helion.reuse import winner_for

            if (
                config := winner_for(reuse, tuner.autotuner if is_cache else tuner, during_search)
            ) is not None:
                return config
    token, selected = _is_tuning.set(True), None
    try:
        with during_search:
            selected = original(tuner, *args, **kwargs)
    finally:
        _is_tuning.reset(token)
        if not is_cache:
            watching.finish(tuner, selected)
    return selected
