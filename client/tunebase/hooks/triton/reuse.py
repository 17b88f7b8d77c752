"""Narrows a `triton.autotune` search by what the fleet knows.

The tuner goes through its search as ever, with fewer configs, so its pre-hooks and cache stay its own.
"""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

from tunebase._model.records import JsonObject
from tunebase.hooks.reuse.lookup import Reuse, Shortlist
from tunebase.hooks.triton.problem import TritonProblem, values_of

# What a triton.Config has unless told otherwise. A sweep's config may leave these out.
_DEFAULTS = {"num_warps": 4, "num_stages": 3}


def shortlist(
    reuse: Reuse, problem: TritonProblem, candidates: list[Any], tuner: Any, bench: Callable[[Any, Any], Any]
) -> Shortlist[Any]:
    return reuse.shortlist(problem, candidates, _spellings, partial(_launch_once, tuner, bench)).take()


def _spellings(config: Any) -> list[JsonObject]:
    spellings = [values_of(config)]
    for name, default in _DEFAULTS.items():
        if spellings[0].get(name) == default:
            spellings += [{other: each[other] for other in each if other != name} for each in spellings]
    return spellings


def _launch_once(tuner: Any, bench: Callable[[Any, Any], Any], config: Any) -> None:
    """Goes through Triton's own `_bench`, which restores whatever a launch changes."""
    failures: list[Exception] = []

    def once(kernel_call: Callable[[], None], **_: Any) -> list[float]:
        try:
            kernel_call()
        except Exception as error:  # `_bench` would drop some kinds.
            failures.append(error)
        return [0.0] * 3

    double = copy.copy(tuner)
    double.do_bench = once
    bench(double, config)
    if failures:
        raise failures.pop()
