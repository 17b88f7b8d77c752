"""Hooks the choice among templates, and decides what each does: reuse a winner, tune fast, or just record."""

import inspect
import sys
from contextlib import suppress
from types import ModuleType
from typing import Any

from tunebase.hooks.core import session
from tunebase.hooks.core.compiler import current_compiler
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
    if session.current():
        with guard("inductor"):
            given = named_arguments(original, args, kwargs)
            stand_ins, given["choices"] = _planned(given["choices"])
            if stand_ins:
                return dict
            args, kwargs = (), given
            if compiler := current_compiler("inductor"):
                from tunebase.hooks.inductor.templates import fast

                return fast.precompile(compiler, given, lambda some: original(**given | {"choices": some}))
    return original(*args, **kwargs)


def _search(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    given = None
    with guard("inductor"):
        if session.current() or _REUSE in sys.modules:
            named = named_arguments(original, args, kwargs)
            stand_ins, remaining = _planned(named["choices"])
            given = named
    if given is None:
        return original(*args, **kwargs)
    if stand_ins:
        return stand_ins

    def time_choices() -> Any:
        if len(remaining) < len(given["choices"]):
            with suppress(sys.modules[_SELECTION].NoValidChoicesError):  # None of them runs here.
                timings = original(**given | {"choices": remaining})
                return sys.modules[_REUSE].with_libraries(timings, given["choices"])
        return original(*args, **kwargs)

    return watching.time_and_record(time_choices, given)


def _planned(choices: list[Any]) -> tuple[Any, list[Any]]:
    """The timings that stand in for a decided search, and the choices that remain in any other."""
    if reuse := sys.modules.get(_REUSE):  # Until it is imported, no search has been narrowed.
        return reuse.stand_in_timings(choices), reuse.remaining(choices)
    return None, choices
