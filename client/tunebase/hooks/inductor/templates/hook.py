"""Hooks the choice among templates, and decides what each does: reuse a winner, or time and record."""

import inspect
import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

from tunebase.hooks.core.guard import guard
from tunebase.hooks.core.registry import Original, named_arguments, require, wrap
from tunebase.hooks.inductor.templates import watching
from tunebase.hooks.reuse import current_reuse

_SELECTION = "torch._inductor.select_algorithm"
_REUSE = "tunebase.hooks.inductor.templates.reuse"


def install(selection: ModuleType) -> None:
    require(selection, "AlgorithmSelectorCache")
    selector = selection.AlgorithmSelectorCache
    require(selector, "make_precompile_fn", "do_autotuning")
    watching.install(selection)
    wrap(selector, "__call__", _select)
    wrap(selector, "make_precompile_fn", _precompile)
    wrap(selector, "do_autotuning", _search)


def _select(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    """Inductor calls this as it lowers an op. It may compile and time the choices much later."""
    if reuse := current_reuse("inductor"):
        with guard("inductor"):
            from tunebase.hooks.inductor.templates.reuse import narrow

            call = inspect.signature(original).bind(*args, **kwargs)
            # The pipeline would time the libraries by itself.
            if narrow(reuse, call.arguments) and sys.modules[_SELECTION].use_pipelined_autotuning():
                call.arguments["return_multi_template"] = False
                args, kwargs = call.args, call.kwargs
    return original(*args, **kwargs)


def _precompile(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    """Returns the function that waits for the compilations. With a winner there are none."""
    stand_ins, search = _planned(original, args, kwargs)
    return dict if stand_ins else search()


def _search(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    stand_ins, search = _planned(original, args, kwargs)
    return stand_ins or watching.time_and_record(search, partial(named_arguments, original, args, kwargs))


def _planned(original: Original, args: Any, kwargs: Any) -> tuple[Any, Callable[[], Any]]:
    """The timings that stand in for a decided search, and Inductor's call with the choices that remain."""
    stand_ins = None
    if reuse := sys.modules.get(_REUSE):  # Until it is imported, no search has been narrowed.
        with guard("inductor"):
            call = inspect.signature(original).bind(*args, **kwargs)
            stand_ins = reuse.stand_in_timings(call.arguments["choices"])
            call.arguments["choices"] = reuse.remaining(call.arguments["choices"])
            args, kwargs = call.args, call.kwargs
    return stand_ins, partial(original, *args, **kwargs)
