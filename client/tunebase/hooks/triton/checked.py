"""Finds the wider config that was checked on a launch of a Triton kernel, and launches with it."""

import copy
from collections.abc import Callable, Hashable
from typing import Any

from tunebase._model.bundle import Winner
from tunebase._model.lookup import Winners
from tunebase._tuning.launches.signature import launch_form, launch_signature
from tunebase.hooks.core.guard import guard
from tunebase.hooks.core.registry import Original
from tunebase.hooks.reuse.lookup import Reuse, of_problem
from tunebase.hooks.reuse.offer import Offer
from tunebase.hooks.triton.accepted import UnfitConfigError, config_like, plain_values
from tunebase.hooks.triton.problem import (
    LAUNCH_OPTIONS,
    TritonProblem,
    plain_constants,
    plain_problem,
    problem_of,
)

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]

# A program whose sizes never repeat must not fill the memory.
_MOST_FORMS = 4096


class CheckedLaunches:
    """One kernel's launches. It holds no tensor. `on_none` is called if none of them has a wider config."""

    def __init__(self, reuse: Reuse, on_none: Callable[[], None]) -> None:
        self._reuse = reuse
        self._on_none = on_none
        self._first: TritonProblem | None = None
        self._winners: list[Winner] | None = None
        self._signatures: set[str] = set()
        self._launchers: dict[Hashable, _PlainLauncher | _TunedLauncher | None] = {}

    def launch(self, original: Original, kernel: Any, args: Arguments, kwargs: Keywords) -> Any:
        try:
            # A plain kernel's problem includes the options that its caller passes.
            form = launch_form(kernel, args, kwargs), *map(kwargs.get, LAUNCH_OPTIONS)
            launcher = self._launchers[form]
        except Exception:  # The form is new, or it fails again below, where that is reported.
            pass
        else:
            return (
                launcher.launch(original, kernel, args, kwargs)
                if launcher
                else original(kernel, *args, **kwargs)
            )
        return self._launch_new(original, kernel, args, kwargs)

    def _launch_new(self, original: Original, kernel: Any, args: Arguments, kwargs: Keywords) -> Any:
        launcher = None
        with guard("triton"):
            if self._is_answered(kernel, args, kwargs):
                if len(self._launchers) >= _MOST_FORMS:
                    self._launchers = {form: each for form, each in self._launchers.items() if each}
                form = launch_form(kernel, args, kwargs), *map(kwargs.get, LAUNCH_OPTIONS)
                self._launchers[form] = None
                if offer := self._offer(kernel, args, kwargs):
                    launcher = _launcher(offer, kernel, args, kwargs)
        if launcher and offer:
            try:
                compiled = launcher.launch_first(original, kernel, args, kwargs)
            except Exception as error:  # If it is not the config's fault, the launch below raises it again.
                with guard("triton"):
                    offer.refuse(f"fails here with {type(error).__name__}")
            else:
                self._launchers[form] = launcher
                with guard("triton"):
                    offer.take()
                return compiled
        return original(kernel, *args, **kwargs)

    def _is_answered(self, kernel: Any, args: Arguments, kwargs: Keywords) -> bool:
        if self._winners is None:
            self._winners = []  # So it stays if asking raises.
            first = self._first = self._first or _problem(kernel, args, kwargs)
            self._winners = self._reuse.wider_winners(first.kernel, first.kernel_hash, first.environment)
            self._signatures = {signature for each in self._winners or () for signature in each.wider}
        if self._winners == []:
            self._on_none()
        return bool(self._winners)

    def _offer(self, kernel: Any, args: Arguments, kwargs: Keywords) -> Offer | None:
        if (signature := launch_signature(kernel, args, kwargs)) in self._signatures:
            problem = _problem(kernel, args, kwargs)
            for winner in of_problem(self._winners or [], problem):
                if config := winner.wider.get(signature):
                    empty = Offer(self._reuse.settings, "triton", problem, None, frozenset(), Winners([]), 0)
                    return empty.widened(winner, config)
        return None


class _PlainLauncher:
    """Replaces launch options and constants, however the caller passes those."""

    def __init__(self, kernel: Any, values: Keywords) -> None:
        self._values = values
        self._places = [(place, name) for place, name in enumerate(kernel.arg_names) if name in values]

    def launch(self, original: Original, kernel: Any, args: Arguments, kwargs: Keywords) -> Any:
        changed = kwargs | self._values
        for place, name in self._places:
            if place < len(args):
                args = (*args[:place], changed.pop(name), *args[place + 1 :])
        return original(kernel, *args, **changed)

    launch_first = launch


class _TunedLauncher:
    """Launches through a copy of the tuner that has just this config, so Triton calls its pre-hook."""

    def __init__(self, tuner: Any, config: Any) -> None:
        self._config = config
        self._double = copy.copy(tuner)
        self._double.configs = [config]

    def launch(self, original: Original, tuner: Any, args: Arguments, kwargs: Keywords) -> Any:
        tuner.best_config = self._config
        return original(self._double, *args, **kwargs)

    def launch_first(self, original: Original, tuner: Any, args: Arguments, kwargs: Keywords) -> Any:
        """Triton zeroes arguments once, after a key's search. So such a tuner still holds its search."""
        if len(tuner.configs) == 1 or not (tuner.reset_to_zero or tuner.user_defined_pre_hook):
            return self.launch(original, tuner, args, kwargs)
        searching = copy.copy(tuner)
        searching.cache = _CacheWithOneAnswer(tuner.cache, self._config)
        tuner.best_config = self._config
        return original(searching, *args, **kwargs)


class _CacheWithOneAnswer:
    """A tuner's cache, which keeps what a search finds and always answers with another config."""

    def __init__(self, cache: dict[Any, Any], config: Any) -> None:
        self._cache, self._config = cache, config

    def __contains__(self, key: Any) -> bool:
        return key in self._cache

    def __setitem__(self, key: Any, config: Any) -> None:
        self._cache[key] = config

    def __getitem__(self, key: Any) -> Any:
        return self._config


def _problem(kernel: Any, args: Arguments, kwargs: Keywords) -> TritonProblem:
    if hasattr(kernel, "configs"):
        return problem_of(_launching(kernel, args), kwargs)
    return plain_problem(kernel, args, kwargs)


def _launching(tuner: Any, args: Arguments) -> Any:
    """A copy, as the tuner is during a launch. Pruning it begins no search."""
    double = copy.copy(tuner)
    double.nargs = dict(zip(tuner.arg_names, args, strict=False))
    return double


def _launcher(
    offer: Offer, kernel: Any, args: Arguments, kwargs: Keywords
) -> _PlainLauncher | _TunedLauncher | None:
    (stored,) = offer.configs
    try:
        if not hasattr(kernel, "configs"):
            return _PlainLauncher(kernel, plain_values(kernel, plain_constants(kernel, args, kwargs), stored))
        is_pruned = len(kernel.configs) > 1
        configs = _launching(kernel, args).prune_configs(dict(kwargs)) if is_pruned else kernel.configs
        return _TunedLauncher(kernel, config_like(list(configs), stored))
    except UnfitConfigError as error:
        offer.refuse(str(error))
        return None
