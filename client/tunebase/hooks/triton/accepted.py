"""Makes a stored config into what a Triton kernel is launched with, as the sweep that checked it did.

A stored config is data. Each value is one of the kernel's own, or a number, truth value or word.
"""

import copy
import math
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from tunebase._model.records import JsonObject
from tunebase._model.storable import storable
from tunebase.hooks.triton.problem import LAUNCH_OPTIONS, described, values_of

_WORD = re.compile(r"\w{1,32}", re.ASCII)


class UnfitConfigError(Exception):
    """Its text completes "the config ..."."""


def plain_values(kernel: Any, constants: JsonObject, stored: JsonObject) -> dict[str, Any]:
    """The options and constants to replace in the launch of a kernel with no tuner."""
    own = {name: [storable(value)] for name, value in constants.items()}
    # A constant that stays as it is may be any object, of which only a description was stored.
    changed = {name: value for name, value in stored.items() if [value] != own.get(name)}
    return _accepted(changed, own, [name for name in LAUNCH_OPTIONS if name not in kernel.arg_names])


def config_like(configs: list[Any], stored: JsonObject) -> Any:
    """A `triton.Config`. The most similar of the kernel's lends its pre-hook, and what is never stored."""
    own: dict[str, list[Any]] = defaultdict(list)
    by_likeness: dict[int, list[Any]] = defaultdict(list)
    for config in configs:
        for name, value in config.kwargs.items():
            own[name].append(value)
        likeness = sum(stored.get(name) == value for name, value in storable(values_of(config)).items())
        by_likeness[likeness].append(config)
    nearest, *as_near = by_likeness[max(by_likeness)]
    if not all(_is_same_hook(nearest.pre_hook, each.pre_hook) for each in as_near):
        # The sweep checked only one.
        raise UnfitConfigError("does not say which of the kernel's pre-hooks it needs")
    values = dict.fromkeys(values_of(nearest)) | _accepted(stored, own, LAUNCH_OPTIONS)
    config = copy.copy(nearest)
    config.kwargs = {name: value for name, value in nearest.kwargs.items() if name not in values}
    for name, value in values.items():
        if name in LAUNCH_OPTIONS and hasattr(config, name):
            setattr(config, name, value)
        elif value is not None:
            config.kwargs[name] = value
    return config


def _is_same_hook(one: Any, other: Any) -> bool:
    """A comprehension makes a new lambda for each config, and those are all the same."""

    def parts(hook: Any) -> Any:
        if not hasattr(hook, "__closure__") or hasattr(hook, "__self__"):
            return hook
        cells = [id(cell.cell_contents) for cell in hook.__closure__ or ()]
        return hook.__code__, hook.__defaults__, hook.__kwdefaults__, cells

    return bool(one is other or parts(one) == parts(other))


def _accepted(stored: JsonObject, own: Mapping[str, list[Any]], options: Collection[str]) -> dict[str, Any]:
    values = {}
    for name, value in stored.items():
        if name not in own and name not in options:
            raise UnfitConfigError(f"names the unknown parameter {name[:40]!r}")
        known = own.get(name, [0])
        texts = [repr(storable(described(each))) for each in known]
        kinds = set(map(type, known))
        if repr(value) in texts:
            values[name] = known[texts.index(repr(value))]
        elif type(value) in kinds and _is_plain(value):
            values[name] = value
        elif type(value) is int and float in kinds:  # A bundle writes 1.0 as 1.
            values[name] = float(value)
        else:
            raise UnfitConfigError(f"has a value of another type for {name}")
    return values


def _is_plain(value: Any) -> bool:
    if isinstance(value, str):
        return _WORD.fullmatch(value) is not None
    return isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
