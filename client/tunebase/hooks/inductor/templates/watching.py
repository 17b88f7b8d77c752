"""Watches Inductor compile and time the choices of an op, in its own process and in others.

Feedback savers are of no use here, since they cannot tell a cached timing from a new one and see no
failure. The functions wrapped below are reached only to really time a choice.
"""

import sys
import threading
import weakref
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any

from tunebase.hooks.core import session
from tunebase.hooks.core.guard import guard
from tunebase.hooks.core.registry import Original, named_arguments, require, wrap, wrap_unbound

if TYPE_CHECKING:
    from tunebase.hooks.inductor.templates.recording import TemplateRecording

_SELECTION = "torch._inductor.select_algorithm"


class _CurrentOp(threading.local):
    search: "TemplateRecording | None" = None
    choice_in_subprocess: Any = None


_state = _CurrentOp()
# The threads that wait for subprocesses leave the causes of failures here, by choice.
_subprocess_failures: weakref.WeakKeyDictionary[Any, dict[str, Any]] = weakref.WeakKeyDictionary()
# Pipelined autotuning hands the same future to every op that is alike.
_seen_futures: weakref.WeakSet[Any] = weakref.WeakSet()
_newly_timed: weakref.WeakSet[Any] = weakref.WeakSet()


def install(selection: ModuleType) -> None:
    require(selection, "AlgorithmSelectorCache", "use_pipelined_autotuning", "_log_autotune_exceptions")
    selector, processes = selection.AlgorithmSelectorCache, sys.modules["torch._inductor.autotune_process"]
    require(selector, "do_autotuning", "benchmark_choice", "benchmark_collective_choice", "log_results")
    require(processes, "TuningProcessPool", "TuningProcess", "AsyncAutotuner")
    require(processes.TuningProcessPool, "benchmark", "target")
    require(processes.TuningProcess, "get")
    require(processes.AsyncAutotuner, "get_results", "get_choice_hash", "choice_hash_to_future")
    wrap(selection, "_log_autotune_exceptions", _compile_failures)
    wrap_unbound(selector, "benchmark_choice", partial(_benchmark, False))
    wrap_unbound(selector, "benchmark_collective_choice", partial(_benchmark, True))
    wrap(processes.TuningProcessPool, "benchmark", _benchmark_in_subprocesses)
    wrap(processes.TuningProcessPool, "target", _send_to_subprocess)
    wrap(processes.TuningProcess, "get", _answer_of_subprocess)
    wrap_unbound(processes.AsyncAutotuner, "get_results", _pipelined_timings)
    wrap_unbound(selector, "log_results", _end_pipelined_search)


def time_and_record(time_choices: Callable[[], Any], given: dict[str, Any]) -> Any:
    """`given` holds the arguments of `do_autotuning`, with every choice, since the key depends on all."""
    search, outer = None, _state.search
    if capture := session.current():
        with guard("inductor"):
            if not sys.modules[_SELECTION].use_pipelined_autotuning():
                from tunebase.hooks.inductor.templates.recording import TemplateRecording

                search = TemplateRecording(capture, given, given["choices"], given["layout"].device)
    _state.search = search
    try:
        return time_choices()
    finally:
        _state.search = outer
        if search:
            with guard("inductor"):
                search.finish()


def _compile_failures(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    if search := _state.search:
        with guard("inductor"):
            for choice, error in named_arguments(original, args, kwargs)["exceptions"]:
                search.failed_to_compile(choice, error)
    return original(*args, **kwargs)


def _benchmark(is_collective: bool, original: Original, /, *args: Any, **kwargs: Any) -> Any:
    if (search := _state.search) is None:
        return original(*args, **kwargs)
    try:
        latency = original(*args, **kwargs)
    except Exception as error:
        with guard("inductor"):
            search.tried(named_arguments(original, args, kwargs), error, is_collective=is_collective)
        raise
    with guard("inductor"):
        search.tried(named_arguments(original, args, kwargs), latency, is_collective=is_collective)
    return latency


def _benchmark_in_subprocesses(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    timings = original(*args, **kwargs)
    if search := _state.search:
        with guard("inductor"):
            for choice, latency in timings.items():
                search.tried_in_subprocess(choice, latency, _subprocess_failures.pop(choice, None))
    return timings


def _send_to_subprocess(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    if session.current():
        with guard("inductor"):
            _state.choice_in_subprocess = named_arguments(original, args, kwargs)["choice"]
    try:
        return original(*args, **kwargs)
    finally:
        _state.choice_in_subprocess = None


def _answer_of_subprocess(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return original(*args, **kwargs)
    except Exception as error:
        if (choice := _state.choice_in_subprocess) is not None:
            with guard("inductor"):
                from tunebase.hooks.inductor.outcome import failure

                has_died = isinstance(error, EOFError)
                _subprocess_failures[choice] = failure(error, "crashed" if has_died else "runtime_error")
        raise


def _pipelined_timings(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    timings = original(*args, **kwargs)
    with guard("inductor"):
        given = named_arguments(original, args, kwargs)
        tuner = given["cls"]
        for choice in timings:
            future = tuner.choice_hash_to_future[tuner.get_choice_hash(choice, given["inputs_key"])]
            if future not in _seen_futures:
                _seen_futures.add(future)
                _newly_timed.add(choice)
    return timings


def _end_pipelined_search(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    """Only here do those timings meet the name of their op. Inductor calls it whether or not it logs."""
    if _newly_timed and (capture := session.current()):
        with guard("inductor"):
            from tunebase.hooks.inductor.templates.recording import TemplateRecording

            given = named_arguments(original, args, kwargs)
            timings = given["timings"]
            search = TemplateRecording(capture, given, timings, given["input_nodes"][0].get_device())
            for choice in [choice for choice in timings if choice in _newly_timed]:
                _newly_timed.discard(choice)
                search.tried_in_subprocess(choice, timings[choice], None)
            search.finish()
    return original(*args, **kwargs)
