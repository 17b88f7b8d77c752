"""Makes Helion take the fleet's winner, ahead of its own cache and its search."""

from collections.abc import Callable
from contextvars import ContextVar
from importlib import import_module
from types import ModuleType
from typing import Any

from tunebase.hooks.core import session as _session
from tunebase.hooks.core.guard import guard
from tunebase.hooks.core.registry import require, wrap

# A cache calls a search, and a search may call others. Only the outermost asks.
_is_tuning = ContextVar("is_tuning", default=False)


def install(module: ModuleType) -> None:
    """For the module of the searches, and for that of the caches."""
    owner = "AutotuneCacheBase" if module.__name__.endswith(".base_cache") else "BaseSearch"
    require(module, owner)
    wrap(getattr(module, owner), "autotune", _autotune)


def _autotune(original: Callable[..., Any], tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    if _is_tuning.get() or (session := _session.current()) is None:
        return original(tuner, *args, **kwargs)
    if not kwargs.get("skip_cache"):  # That is how a search is forced.
        with guard("helion"):
            if (config := _winner_for(session, getattr(tuner, "autotuner", tuner))) is not None:
                return config
    token = _is_tuning.set(True)
    try:
        return original(tuner, *args, **kwargs)
    finally:
        _is_tuning.reset(token)


def _winner_for(session: _session.Session, search: Any) -> Any:
    from tunebase.hooks.reuse.lookup import reuse_of

    if (reuse := reuse_of(session)) is None:
        return None
    from tunebase.hooks.helion.accepted import accepted_config
    from tunebase.hooks.helion.problem import environment_on
    from tunebase.hooks.helion.specialization import question_of

    # Ranks that search together would wait for ever for one to which the server gave another answer.
    may_split_ranks = search.kernel.env.process_group_name is not None and not reuse.is_from_a_bundle
    question = None if may_split_ranks else question_of(search)
    if question is None:
        reuse.count("missed")
        return None
    if (offer := reuse.find(**question, environment=environment_on(search.kernel.env.device))) is None:
        return None
    if (config := accepted_config(search, offer.config)) is None:
        offer.refuse("is not among its configs")
        return None
    try:
        _launch_on_copies(search, config)
    except Exception as error:
        offer.refuse(f"fails here with {type(error).__name__}")
        return None
    offer.take()
    return config


def _launch_on_copies(search: Any, config: Any) -> None:
    """Triton compiles only at the first launch, and the kernel may write to its arguments."""
    clone = import_module("helion.autotuner.benchmark_provider")._clone_args
    launch = search.kernel.compile_config(config, allow_print=False)
    launch(*clone(search.args, search.kernel.env.process_group_name))
