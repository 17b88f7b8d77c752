"""Finds the wider config that was checked on a launch of a Triton kernel, and launches with it."""

import copy
import math
import re
from collections.abc import Callable, Hashable
from typing import Any

from tunebase._model.bundle import Winner
from tunebase._model.lookup import Winners
from tunebase._model.records import JsonObject
from tunebase._tuning.launches.signature import launch_form, launch_signature
from tunebase.hooks.core.guard import guard
from tunebase.hooks.core.registry import Original
from tunebase.hooks.reuse.lookup import Reuse, of_problem
from tunebase.hooks.reuse.offer import Offer
from tunebase.hooks.triton.problem import (
    LAUNCH_OPTIONS,
    TritonProblem,
    described,
    plain_constants,
    plain_problem,
    problem_of,
    values_of,
)

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]

# A program whose sizes never repeat must not fill the memory.
_MOST_FORMS = 4096
_WORD = re.compile(r"\w{1,32}", re.ASCII)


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
                    return Offer(self._reuse.settings, problem, None, frozenset(), Winners([])).widened(
                        winner, config
                    )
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
    if not hasattr(kernel, "configs"):
        return plain_problem(kernel, args, kwargs)
    launching = copy.copy(kernel)
    launching.nargs = dict(zip(kernel.arg_names, args, strict=False))
    return problem_of(launching, kwargs)


def _launcher(
    offer: Offer, kernel: Any, args: Arguments, kwargs: Keywords
) -> _PlainLauncher | _TunedLauncher | None:
    (stored,) = offer.configs
    try:
        if hasattr(kernel, "configs"):
            return _TunedLauncher(kernel, _config_like(kernel.configs, stored))
        own = {name: [value] for name, value in plain_constants(kernel, args, kwargs).items()}
        options = [name for name in LAUNCH_OPTIONS if name not in kernel.arg_names]
        # A constant that stays as it is may be any object, of which only a description was stored.
        changed = {name: value for name, value in stored.items() if [value] != own.get(name)}
        return _PlainLauncher(kernel, _accepted(changed, own, options))
    except ValueError as error:
        offer.refuse(str(error))
        return None


def _config_like(configs: list[Any], stored: JsonObject) -> Any:
    """A copy of the kernel's most similar config, with its pre-hook, and the stored values."""
    own: dict[str, list[Any]] = {}
    for config in configs:
        for name, value in config.kwargs.items():
            own.setdefault(name, []).append(value)
    config = copy.copy(
        max(configs, key=lambda each: sum(stored.get(n) == v for n, v in values_of(each).items()))
    )
    config.kwargs = dict(config.kwargs)
    config.num_ctas, config.maxnreg = 1, None  # A stored config leaves out these defaults.
    for name, value in _accepted(stored, own, list(LAUNCH_OPTIONS)).items():
        if name in own or not hasattr(config, name):
            config.kwargs[name] = value
        if name in LAUNCH_OPTIONS and hasattr(config, name):
            setattr(config, name, value)
    return config


def _accepted(stored: JsonObject, own: dict[str, list[Any]], options: list[str]) -> Keywords:
    """A stored config is data: each value is one of the kernel's own, a number, a truth value or a word."""
    values = {}
    for name, value in stored.items():
        if name not in own and name not in options:
            raise ValueError(f"names the unknown parameter {name[:40]!r}")
        known = own.get(name, [0])
        kinds = {type(described(each)) for each in known}
        if same := [each for each in known if described(each) == value and type(value) in kinds]:
            values[name] = same[0]
        elif type(value) is int and float in kinds:  # JSON does not tell 1.0 from 1.
            values[name] = float(value)
        elif type(value) in kinds and _is_plain(value, known):
            values[name] = value
        else:
            raise ValueError(f"has a value of another kind for {name}")
    return values


def _is_plain(value: Any, known: list[Any]) -> bool:
    if isinstance(value, str):  # A function is described by its name, which cannot stand in for it.
        return all(isinstance(each, str) for each in known) and _WORD.fullmatch(value) is not None
    return isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
