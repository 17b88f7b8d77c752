"""The order in which configs are tried. A search knows nothing of processes, shards or the server."""

import importlib.util
import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Protocol

from tunebase._model.errors import TunebaseError
from tunebase.sweep.search.domain import SearchDomain
from tunebase.sweep.spec.space import Config

# Under a time budget generations are small, or the order of compiling would decide which configs are tried.
_TIMED_GENERATION = 32
_TIMED_HISTORY_GENERATION = 8
_TPE_FIRST_GENERATION = 16
_TPE_GENERATION = 8


@dataclass(frozen=True)
class SearchSetup:
    """What a search strategy starts from."""

    domain: SearchDomain
    seed: int
    budget: int | None  # in configs
    known: list[int]  # candidates that have a result already, which cost no time to propose
    suggested: Callable[[], list[Config]] = list  # asks the server, the most promising first


class SearchStrategy(Protocol):
    def propose(self, latencies: Mapping[int, float | None]) -> list[int]:
        """The next generation, or none. `latencies` are of those proposed so far, with None for a failure.

        No candidate may be proposed twice. The caller cuts the generation that passes the budget.
        """


@dataclass
class OrderedSearch:
    """Proposes candidates in a fixed order, `generation` at a time, or all at once if that is None."""

    order: Iterator[int]
    generation: int | None

    def propose(self, latencies: Mapping[int, float | None]) -> list[int]:
        return list(islice(self.order, self.generation))


class TpeSearch:
    """Optuna's sampler, which starts from all that is known, topped up with random configs.

    A suggestion that is ruled out or was tried is moved to a config near it, which the study learns of.
    """

    def __init__(self, setup: SearchSetup) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        with warnings.catch_warnings(action="ignore"):  # some versions call multivariate experimental
            sampler = optuna.samplers.TPESampler(seed=setup.seed, n_startup_trials=0, multivariate=True)
        self._study = optuna.create_study(sampler=sampler)
        self._domain, self._known = setup.domain, setup.known
        self._distributions: dict[str, Any] = {
            str(place): optuna.distributions.IntDistribution(0, axis.size - 1)
            if axis.is_ordered
            else optuna.distributions.CategoricalDistribution(range(axis.size))
            for place, axis in enumerate(setup.domain.axes())
        }
        self._taken: set[int] = set()
        self._told: set[int] = set()
        self._random: Iterator[int] = (
            each for each in setup.domain.shuffled(setup.seed) if each not in self._taken
        )
        budget = setup.budget or math.inf
        self._first_generation = int(min(_TPE_FIRST_GENERATION, max(2, budget / 3)))
        self._generation = int(min(_TPE_GENERATION, max(1, budget / 10)))

    def propose(self, latencies: Mapping[int, float | None]) -> list[int]:
        if not self._taken:
            self._taken.update(self._known)
            drawn = list(islice(self._random, max(0, self._first_generation - len(self._known))))
            self._taken.update(drawn)
            return self._known + drawn
        for candidate in sorted(latencies.keys() - self._told):
            self._tell(candidate, latencies[candidate])
        generation: list[int] = []
        while len(generation) < self._generation and (suggested := self._suggest()) is not None:
            self._taken.add(suggested)
            generation.append(suggested)
        return generation

    def _tell(self, candidate: int, latency_ms: float | None) -> None:
        from optuna.trial import create_trial

        self._told.add(candidate)
        params = dict(zip(self._distributions, self._domain.point(candidate), strict=True))
        value = math.inf if latency_ms is None else latency_ms
        self._study.add_trial(create_trial(params=params, distributions=self._distributions, value=value))

    def _suggest(self) -> int | None:
        from optuna.trial import TrialState

        trial = self._study.ask(self._distributions)
        self._study.tell(trial, state=TrialState.FAIL)  # the sampler then ignores it
        candidate = self._domain.near([trial.params[name] for name in self._distributions], self._taken)
        return next(self._random, None) if candidate is None else candidate


def _history_search(setup: SearchSetup) -> OrderedSearch:
    """All that is known, then the suggested configs that the domain has, then the others at random."""
    suggested = [each for each in setup.domain.find(setup.suggested()) if each is not None]
    first = dict.fromkeys(setup.known + suggested)
    others = (each for each in setup.domain.shuffled(setup.seed) if each not in first)
    return OrderedSearch(chain(first, others), setup.budget or _TIMED_HISTORY_GENERATION)


SEARCHES: dict[str, Callable[[SearchSetup], SearchStrategy]] = {
    "exhaustive": lambda setup: OrderedSearch(setup.domain.in_order(), None),
    "random": lambda setup: OrderedSearch(
        setup.domain.shuffled(setup.seed), setup.budget or _TIMED_GENERATION
    ),
    "tpe": TpeSearch,
    "history": _history_search,
}


def check_search(name: str) -> None:
    if name not in SEARCHES:
        raise TunebaseError(f"--search takes one of {', '.join(SEARCHES)}, not {name!r}.")
    if name == "tpe" and importlib.util.find_spec("optuna") is None:
        raise TunebaseError("--search tpe needs Optuna: pip install optuna")
