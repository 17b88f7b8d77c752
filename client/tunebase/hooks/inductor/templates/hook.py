"""Hooks the choice among templates, and decides what each does: reuse a winner, or time and record."""

import inspect
import sys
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
            from tunebase.hooks.inductor.templates.reuse import take_winner

            call = inspect.signature(original).bind(*args, **kwargs)
            # The pipeline would time the libraries by itself.
            if take_winner(reuse, call.arguments) and sys.modules[_SELECTION].use_pipelined_autotuning():
                call.arguments["return_multi_template"] = False
                args, kwargs = call.args, call.kwargs
    return original(*args, **kwargs)


def _precompile(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    """Returns the function that waits for the compilations. With a winner there are none."""
    return dict if _stand_ins(original, args, kwargs) else original(*args, **kwargs)


def _search(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    return _stand_ins(original, args, kwargs) or watching.time_and_record(original, *args, **kwargs)


def _stand_ins(original: Original, args: Any, kwargs: Any) -> Any:
    if reuse := sys.modules.get(_REUSE):  # Until it is imported, no choice has won.
        with guard("inductor"):
            return reuse.stand_in_timings(named_arguments(original, args, kwargs)["choices"])
    return None
