"""Compiles a `CachingAutotuner`'s configs in the job's pool, before Inductor asks for each in turn.

Inductor's search stays its own, with its timings. Coordinate descent cannot say what it will try next, so the
neighbours of each config that leads, or may come to lead, are compiled on a guess.
"""

import copy
import inspect
import itertools
import weakref
from collections.abc import Iterable
from functools import partial
from typing import Any

from torch._inductor.runtime.coordinate_descent_tuner import get_field, set_field

from tunebase._tuning.live.client import Compilation, CompileClient, compilation_in
from tunebase.hooks.inductor.kernels.accepted import DESCENDING
from tunebase.hooks.inductor.kernels.problem import load_function

# Guesses for the kernel that is descending come first. Then kernels follow in the order of their loading.
_later_priorities = itertools.count(10)
_MOST_GUESSES = 32

_kernels: "weakref.WeakKeyDictionary[Any, KernelCompilations]" = weakref.WeakKeyDictionary()


class KernelCompilations:
    def __init__(self, compiler: CompileClient) -> None:
        self._compiler = compiler
        self._by_config: dict[str, Compilation | None] = {}
        self._leader: str | None = None

    def start(self, tuner: Any, configs: Iterable[Any], priority: float = 0) -> None:
        compile_unwatched = inspect.unwrap(type(tuner)._precompile_config)
        load_function(tuner)
        for config in configs:
            if str(config) not in self._by_config:
                self._by_config[str(config)] = compilation_in(partial(compile_unwatched, tuner, config))
            if compilation := self._by_config[str(config)]:
                self._compiler.submit(compilation, priority)

    def wait_for(self, config: Any) -> float | None:
        """The seconds that a worker took, if one did."""
        if (compilation := self._by_config.get(str(config))) is None:
            return None
        self._compiler.wait([compilation])
        return compilation.result.seconds if compilation.result else None

    def expect_descent(self, tuner: Any) -> None:
        """Any of the kernel's configs may win its first search, and so be where the descent starts."""
        starts = [
            each.config for each in tuner.launchers if not getattr(each.config, "found_by_coordesc", False)
        ]
        if starts and tuner.inductor_meta.get("coordinate_descent_tuning") and _may_descend(tuner):
            self.start(tuner, _neighbours(tuner, starts), next(_later_priorities))

    def descend_from(self, tuner: Any, config: Any) -> None:
        if str(config) == self._leader:
            return
        self._leader = str(config)
        self.drop_guesses()
        near = _neighbours(tuner, [config])
        self.start(tuner, near, 1)
        self.start(tuner, _neighbours(tuner, near), 2)

    def drop_guesses(self) -> None:
        self._compiler.withdraw([each for each in self._by_config.values() if each])


def compilations_of(compiler: CompileClient, tuner: Any) -> KernelCompilations:
    return _kernels.setdefault(tuner, KernelCompilations(compiler))


def _may_descend(tuner: Any) -> bool:
    return tuner.heuristic_type.name in DESCENDING and not tuner.deterministic_mode


def _neighbours(tuner: Any, configs: list[Any]) -> list[Any]:
    """The configs that are one step from any of these, and that Inductor has not compiled already."""
    descent, known = tuner.coordesc_tuner, {str(each.config) for each in tuner.compile_results}
    found = {}
    for config, name in itertools.product(configs, descent.tunable_fields):
        if (own := get_field(config, name)) is not None:
            for value in descent.get_neighbour_values(name, own):
                neighbour = copy.deepcopy(config)
                set_field(neighbour, name, value)
                if descent.is_valid_config(neighbour) and str(neighbour) not in known:
                    found[str(neighbour)] = neighbour
    return list(found.values())[:_MOST_GUESSES]
