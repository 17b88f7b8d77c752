"""Hands the fleet's winner to Inductor's choice among templates and libraries.

Inductor keeps all its choices and is told that the winner is the fastest. Left with one choice, it would fuse
into it whatever it can, untried, and have no library to fall back on when the template's layout does not fit.
"""

import functools
import math
import weakref
from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any

from tunebase.hooks.core.environment import environment
from tunebase.hooks.core.guard import guard
from tunebase.hooks.core.problem import TunerProblem
from tunebase.hooks.core.registry import Original, wrap
from tunebase.hooks.inductor.templates.problem import (
    key_and_configs,
    key_of,
    revision_of,
    selection,
    specialization_of,
    timing_of,
)
from tunebase.hooks.reuse.lookup import Reuse
from tunebase.hooks.reuse.offer import hashes_of

_UNKNOWN_MS = 1.0  # A bundle has no latencies, and Inductor needs one to rank it first.

# The choices that have won, with the fleet's latency.
_winners: weakref.WeakKeyDictionary[Any, float] = weakref.WeakKeyDictionary()
# The choices that are barred, or have lost before.
_dropped: weakref.WeakSet[Any] = weakref.WeakSet()


def narrow(reuse: Reuse, given: Mapping[str, Any]) -> bool:
    """Whether any choice was dropped. `given` holds the arguments of Inductor's selector."""

    op, device, choices = given["name"], given["layout"].device, given["choices"]
    if not _is_won_by_speed_alone(given):
        return False
    for preprocess in given["self"].preprocessing_fns:
        choices = preprocess(choices)
    choices = list(dict.fromkeys(choices))
    if len(choices) < 2:
        return False
    if given.get("benchmark_with_cudagraphs"):
        choices[0]._benchmark_with_cudagraphs = True  # as Inductor is about to
    in_subprocess = selection().config.autotune_in_subproc
    where = environment(device, timing_of(choices[0], device, in_subprocess=in_subprocess))
    key, described = key_and_configs(op, key_of(op, given["input_nodes"]), choices)
    _decide_fusions_untimed()
    problem = TunerProblem(op, revision_of(op), key, specialization_of(op, key), where)
    configs = {choice: [each.config] for choice, each in zip(choices, described, strict=True)}
    # Under a budget, waiting for a compilation here would keep the ops from compiling side by side.
    is_checked_later = reuse.settings.options.fast and reuse.settings.options.budget
    offer = reuse.find(problem, [each[0] for each in hashes_of(choices, configs.__getitem__)])
    left = offer.shortlist(
        choices, configs.__getitem__, None if is_checked_later and not offer.winner else _compile
    )
    if not left.is_decided and selection().use_pipelined_autotuning():  # It waits for every choice's timing.
        if left.offer:
            offer.refuse(
                "has rivals that were never tried, and Inductor's pipelined tuning must time all choices "
                "or none"
            )
        return False
    if left.take().is_decided:
        _winners[left.candidates[0]] = left.latency_ms or _UNKNOWN_MS
    _dropped.update(configs.keys() - left.candidates)
    return len(left.candidates) < len(choices)


def remaining(choices: Iterable[Any]) -> list[Any]:
    return [choice for choice in choices if choice not in _dropped]


def _compile(choice: Any) -> None:
    if hasattr(choice, "precompile"):
        choice.precompile()


def _is_won_by_speed_alone(given: Mapping[str, Any]) -> bool:
    """Ranks time a collective together, so none may skip it. Size hints each need a winner of their own."""
    config = selection().config
    has_rule = config.deterministic or given.get("min_speedup_threshold", 1) > 1
    return not (has_rule or given.get("is_collective") or config.multi_kernel_hints)


def winner_among(choices: Iterable[Any]) -> Any:
    return next((choice for choice in choices if choice in _winners), None)


def stand_in_timings(choices: Iterable[Any]) -> dict[Any, float] | None:
    """The winner's stored latency, and the libraries to fall back on. None if no choice has won."""
    if (winner := winner_among(choices)) is None:
        return None
    return with_libraries({winner: _winners[winner]}, choices)


def with_libraries(timings: dict[Any, float], choices: Iterable[Any]) -> dict[Any, float]:
    """Inductor needs a library among the timings, in case the best template's layout does not fit."""
    libraries = [choice for choice in choices if isinstance(choice, selection().ExternKernelCaller)]
    return timings | {choice: math.inf for choice in libraries if choice not in timings}


@functools.cache
def _decide_fusions_untimed() -> None:
    wrap(import_module("torch._inductor.scheduler").Scheduler, "speedup_by_fusion", _fusion)


def _fusion(original: Original, scheduler: Any, /, *nodes: Any, **kwargs: Any) -> Any:
    """Inductor's other way to decide compiles the fused kernel, and judges it by its registers."""
    has_winner = False
    with guard("inductor"):
        for template in [node.get_template_node() for node in nodes]:
            if winner_among(getattr(template, "choices", ())) is not None:
                template._choice_timings.clear()  # After one such fusion, torch 2.11 keeps an empty table.
                has_winner = True
    if not has_winner:
        return original(scheduler, *nodes, **kwargs)
    with selection().config.patch(benchmark_epilogue_fusion=False):
        return original(scheduler, *nodes, **kwargs)
