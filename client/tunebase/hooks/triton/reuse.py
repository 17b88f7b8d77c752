"""Matches the configs of a `triton.autotune` search with what the fleet has stored, and tries one out.

The tuner goes through its search as ever, with fewer configs, so its pre-hooks and cache stay its own.
"""

import copy
from collections.abc import Callable
from typing import Any

from tunebase._model.records import JsonObject
from tunebase.hooks.triton.problem import values_of

# What a triton.Config has unless told otherwise. A sweep's config may leave these out.
_DEFAULTS = {"num_warps": 4, "num_stages": 3}


def spellings_of(config: Any) -> list[JsonObject]:
    spellings = [values_of(config)]
    for name, default in _DEFAULTS.items():
        if spellings[0].get(name) == default:
            spellings += [{other: each[other] for other in each if other != name} for each in spellings]
    return spellings


def launch_once(tuner: Any, bench: Callable[[Any, Any], Any], config: Any, keywords: dict[str, Any]) -> None:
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
    # Triton zeroes after a search. There is none if its disk cache answers or, in 3.9, one config is left.
    tuner.pre_hook({**tuner.nargs, **keywords, **config.all_kwargs()}, reset_only=True)
    if failures:
        raise failures.pop()
