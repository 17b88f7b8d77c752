"""Hooks `triton.autotune`, and hands each search to a `TritonSearch`, which decides what it does.

A search begins when the tuner prunes its configs, and `_bench` then times each. `Autotuner.run` is left
alone unless the job saves launches or takes wider configs, so that a launch costs what it did.
"""

import sys
import threading
import weakref
from collections.abc import Iterator
from functools import partial
from types import FrameType, ModuleType
from typing import TYPE_CHECKING, Any

from tunebase.hooks.core import session
from tunebase.hooks.core.guard import guard
from tunebase.hooks.core.registry import Original, require, wrap
from tunebase.hooks.triton.wider import hook_run

if TYPE_CHECKING:
    from tunebase.hooks.triton.search import TritonSearch


class _Searches(threading.local):
    def __init__(self) -> None:
        self.by_tuner: weakref.WeakKeyDictionary[Any, TritonSearch] = weakref.WeakKeyDictionary()
        self.is_pruning = False


_searches = _Searches()


def install(module: ModuleType) -> None:
    if module.__name__ == "triton.runtime.interpreter":
        _hook_launches(module.InterpretedFunction)
    else:
        _hook_tuners(module)
        _hook_launches(module.JITFunction)


def _hook_launches(kernel_class: type) -> None:
    """For kernels with no tuner."""
    session.install_if_asked("save_plain", partial(_save_launches, "run_plain", kernel_class))
    session.install_if_asked("wider", partial(hook_run, kernel_class))


def _save_launches(wrapper: str, owner: type) -> None:
    from tunebase.hooks.triton import saving

    if "run" in vars(owner):
        wrap(owner, "run", getattr(saving, wrapper))


def _hook_tuners(autotuner: ModuleType) -> None:
    require(autotuner, "Autotuner")
    base = autotuner.Autotuner
    require(base, "_bench", "prune_configs")
    unhooked_bench = base._bench
    wrap(base, "_bench", _bench)
    if hasattr(base, "check_disk_cache"):
        wrap(base, "check_disk_cache", _check_disk_cache)

    def hook_class(tuner_class: Any) -> None:
        """A subclass may have its own `run`, or prune further: only its last word tells the candidates."""
        session.install_if_asked("save_launches", partial(_save_launches, "run_autotuned", tuner_class))
        if "prune_configs" in vars(tuner_class):
            wrap(tuner_class, "prune_configs", partial(_prune_configs, unhooked_bench))
        for subclass in tuner_class.__subclasses__():
            hook_class(subclass)

    def on_subclass(subclass: Any, /, **options: Any) -> None:
        super(base, subclass).__init_subclass__(**options)
        with guard("triton"):
            hook_class(subclass)

    hook_class(base)
    base.__init_subclass__ = classmethod(on_subclass)
    session.install_if_asked("wider", partial(hook_run, base))


def _begin_search(
    capture: session.Session, tuner: Any, keywords: dict[str, Any], candidates: list[Any] | None
) -> "TritonSearch":
    from tunebase.hooks.triton.search import TritonSearch

    if earlier := _searches.by_tuner.pop(tuner, None):
        earlier.finish()
    search = _searches.by_tuner[tuner] = TritonSearch(capture, tuner, keywords, candidates)
    return search


def _prune_configs(
    unhooked_bench: Original, original: Original, tuner: Any, /, *args: Any, **kwargs: Any
) -> Any:
    capture = session.current()
    if capture is None or _searches.is_pruning:
        return original(tuner, *args, **kwargs)
    _searches.is_pruning = True
    try:
        configs = original(tuner, *args, **kwargs)
    finally:
        _searches.is_pruning = False
    with guard("triton"):
        # Triton also prunes for `warmup`. Anything but a sequence might be used up by looking at it.
        if _is_launching(tuner) and isinstance(configs, list | tuple):
            keywords = args[0] if args else kwargs["kwargs"]
            search = _begin_search(capture, tuner, keywords, list(configs))
            bench = partial(_time_config, unhooked_bench, tuple(tuner.nargs.values()), keywords)
            left = search.narrow(tuner, keywords, bench)
            return configs if len(left) == len(configs) else left
    return configs


def _check_disk_cache(original: Original, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A winner that was not timed here must not reach the disk."""
    search_untimed = None
    with guard("triton"):
        if session.current() and (search := _searches.by_tuner.get(tuner)) and search.winner is not None:
            search_untimed = kwargs["bench_fn"] if "bench_fn" in kwargs else args[2]
    if search_untimed is None:
        return original(tuner, *args, **kwargs)
    search_untimed()
    return False


def _bench(original: Original, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    search = None
    if "config" in kwargs and (capture := session.current()):
        with guard("triton"):
            found = _searches.by_tuner.get(tuner)
            goes_on = found and found.goes_on_with(capture, tuner, kwargs)
            search = found if goes_on else _begin_search(capture, tuner, kwargs, None)
    if search is None:
        return original(tuner, *args, **kwargs)
    is_for_triton = next(_callers()).f_globals.get("__name__") == "triton.runtime.autotuner"
    bench = partial(_time_config, original, args, kwargs)
    return search.bench(tuner, kwargs["config"], bench, is_for_triton=is_for_triton)


def _time_config(bench: Original, args: Any, kwargs: Any, tuner: Any, config: Any, **changed: Any) -> Any:
    return bench(tuner, *args, **kwargs | changed | {"config": config})


def _callers() -> Iterator[FrameType]:
    """The frames that led to a wrapper, the nearest first."""
    frame: FrameType | None = sys._getframe()
    while frame := frame and frame.f_back:
        if not frame.f_globals.get("__name__", "").startswith("tunebase."):
            yield frame


def _is_launching(tuner: Any) -> bool:
    return any(frame.f_code.co_name == "run" and frame.f_locals.get("self") is tuner for frame in _callers())
