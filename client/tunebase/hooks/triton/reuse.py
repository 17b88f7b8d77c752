"""Makes `triton.autotune` take the fleet's winner.

The tuner goes through its search as ever, so its pruning, pre-hooks and cache stay its own. But where it
would time each config, the winner is launched once, to see that it runs, and is then called the fastest.
"""

import copy
import math
from collections.abc import Callable
from typing import Any

from tunebase._model.identity import canonical_config
from tunebase._model.storable import storable
from tunebase.hooks.reuse.lookup import Offer, Reuse
from tunebase.hooks.triton.problem import TritonProblem, values_of

# What a triton.Config has unless told otherwise. A sweep's config may leave these out.
_DEFAULTS = {"num_warps": 4, "num_stages": 3}


class TritonWinner:
    """Triton also prunes for `warmup`, so the fleet is not asked until a timing is due."""

    def __init__(self, reuse: Reuse, problem: TritonProblem, candidates: list[Any]) -> None:
        self._reuse: Reuse | None = reuse
        self._problem = problem
        self._candidates = candidates
        self._untried: Offer | None = None
        self._latency_ms = 0.0
        self._config: Any = None

    def exists(self) -> bool:
        reuse, self._reuse, problem = self._reuse, None, self._problem
        if reuse and (
            offer := reuse.find(problem.kernel, problem.revision.hash, problem.key, problem.environment)
        ):
            self._config = _candidate_for(offer.config, self._candidates)
            if self._config is None:
                offer.refuse("is not among its configs")
            else:
                self._untried, self._latency_ms = offer, offer.winner.latency_ms or 0.0
        return self._config is not None

    def timings_of(self, tuner: Any, config: Any, bench: Callable[[Any, Any], Any]) -> list[float] | None:
        """What stands in for a timing, or None if the search has to take a real one."""
        if self.exists() and (offer := self._untried):
            winner, self._config, self._untried = self._config, None, None
            try:
                _launch_once(tuner, winner, bench)
            except Exception as error:
                offer.refuse(f"fails here with {type(error).__name__}")
            else:
                self._config = winner
                offer.take()
        if self._config is None:
            return None
        return [self._latency_ms if config is self._config else math.inf] * 3


def _launch_once(tuner: Any, config: Any, bench: Callable[[Any, Any], Any]) -> None:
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


def _candidate_for(config: dict[str, Any], candidates: list[Any]) -> Any:
    """The tuner's own object, so that nothing of the fleet's reaches the compiler."""
    by_text = {canonical_config(storable(values_of(each))): each for each in reversed(candidates)}
    return by_text.get(canonical_config(config)) or by_text.get(canonical_config(_DEFAULTS | config))
