"""The configs to try on a saved launch: the kernel's own, then those that `--space` names or ones nearby."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tunebase._model.identity import canonical_config
from tunebase._tuners.triton_text import without_defaults
from tunebase._tuning.launches.folder import SavedLaunch
from tunebase.sweep.spec.space import Config

NamedValues = Mapping[str, Sequence[Any]]

_LAUNCH_OPTIONS = frozenset({"num_warps", "num_stages", "num_ctas", "maxnreg"})
_MOST_CONFIGS = 100
_FEWEST_WIDER = 24  # for a kernel whose own list is long
# Only the name tells a block size from a constant that changes what is computed.
_BLOCK_SIZE = re.compile(r"(?i:.*(block|tile).*)|B_?[A-Z]{1,2}\d?|GROUP(_SIZE)?_M")
_SMALLEST_DOT = 16
_WARPS = (1, 2, 4, 8, 16)
_STAGES = (1, 2, 3, 4, 5)

_LOOPED_ROWS = (1, 2, 4, 8, 16, 32, 64, 128)
# The warps for each number of elements in a tile, which give a thread 2 to 16 of them.
_LOOPED_WARPS = {256: (4,), 512: (2, 4, 8), 1024: (2, 4, 8, 16), 2048: (4, 8, 16), 4096: (8, 16)}
_PERSISTENT_ROWS = (1, 2, 4, 8, 16, 32, 64, 128, 256)
_MOST_PER_WARP = 2048  # elements of a persistent tile; more spill, and take minutes to compile


def parameters_of(saved: SavedLaunch) -> set[str]:
    """The names that `--space` may give values for."""
    return {*_LAUNCH_OPTIONS, *saved.constants, *(name for config in _own(saved) for name in config)}


def configs_for(saved: SavedLaunch, named: NamedValues) -> list[Config]:
    """The kernel's own come first, so that they are the last to be cut by a budget."""
    own = _own(saved)
    wider: Iterable[Config]
    if named:
        wider = _with_values(saved, named)
    elif _has_common_space(saved):
        wider = _common_space(saved)
    else:
        wider = _nearby(saved)
    return _distinct([*own, *wider])


def is_own(saved: SavedLaunch, config: Config) -> bool:
    return canonical_config(config) in map(canonical_config, saved.configs)


def is_generated(saved: SavedLaunch) -> bool:
    """Whether Inductor wrote the kernel, which is then right for any config within its limits."""
    return bool(saved.inductor and saved.inductor.get("size_hints"))


def is_within_limits(saved: SavedLaunch, config: Config) -> bool:
    """Whether Inductor could have given its kernel this config."""
    limits = _limits(saved)

    def allows(name: str, own: Config) -> bool:
        value = config.get(name)
        if value == own.get(name):
            return True
        if name not in limits or type(value) is not int:
            return False
        is_size = name.endswith("BLOCK") or name == "num_warps"
        return limits[name][0] <= value <= limits[name][1] and (value.bit_count() == 1 or not is_size)

    return any(all(allows(name, own) for name in config | own) for own in _own(saved))


def _own(saved: SavedLaunch) -> list[Config]:
    """The choice is not in the list if coordinate descent found it."""
    return _distinct([*saved.configs, saved.choice])


def _distinct(configs: list[Config]) -> list[Config]:
    first: dict[str, Config] = {}
    for config in configs:
        first.setdefault(canonical_config(config), config)
    return list(first.values())


def _limits(saved: SavedLaunch) -> Mapping[str, Sequence[int]]:
    limits: Mapping[str, Sequence[int]] = (saved.inductor or {}).get("limits") or {}
    return limits


def _with_values(saved: SavedLaunch, named: NamedValues) -> Iterator[Config]:
    names = sorted(named.keys() & parameters_of(saved))
    bases = _distinct([own | dict.fromkeys(names) for own in _own(saved)])
    for base, values in itertools.product(bases, itertools.product(*(named[name] for name in names))):
        config = without_defaults(base | dict(zip(names, values, strict=True)))
        # A constant that keeps its value is no override.
        yield {name: value for name, value in config.items() if (name, value) not in saved.constants.items()}


def _has_common_space(saved: SavedLaunch) -> bool:
    """Whether this is a reduction of Inductor's with one dimension of rows, and no further tunable."""
    hints = (saved.inductor or {}).get("size_hints") or {}
    tunables = saved.choice.keys() - _LAUNCH_OPTIONS
    return set(hints) == {"x", "r0_"} and tunables in ({"XBLOCK"}, {"XBLOCK", "R0_BLOCK"})


def _common_space(saved: SavedLaunch) -> Iterator[Config]:
    """The same for every reduction, with each value cut down to the kernel's limit, as Inductor would."""
    limits = _limits(saved)
    if "R0_BLOCK" in saved.choice:
        points = [
            {"XBLOCK": rows, "R0_BLOCK": tile // rows, "num_warps": warps}
            for rows in _LOOPED_ROWS
            for tile, all_warps in _LOOPED_WARPS.items()
            for warps in all_warps
        ]
    else:
        width = (saved.inductor or {})["size_hints"]["r0_"]
        points = [
            {"XBLOCK": rows, "num_warps": warps}
            for rows in _PERSISTENT_ROWS
            for warps in _WARPS
            if rows * width <= warps * _MOST_PER_WARP
        ]
    for point in points:
        yield saved.choice | {
            name: max(limits[name][0], min(value, limits[name][1]))
            for name, value in point.items()
            if name in limits
        }


def _nearby(saved: SavedLaunch) -> list[Config]:
    """The configs that are the fewest steps from the kernel's choice."""
    own = _own(saved)
    room = max(_MOST_CONFIGS - len(own), _FEWEST_WIDER)
    nearest: list[tuple[float, Config]] = [(0, saved.choice)]
    for name, start in saved.choice.items():
        if values := _wider_values(saved, name, [config[name] for config in own if name in config]):
            scale = float if name == "num_stages" else math.log2
            moved = [
                (steps + abs(scale(value) - scale(start)), config | {name: value})
                for steps, config in nearest
                for value in values
            ]
            nearest = sorted(moved, key=lambda each: each[0])[: room + len(own)]
    known = set(map(canonical_config, own))
    return [config for _, config in nearest if canonical_config(config) not in known][:room]


def _wider_values(saved: SavedLaunch, name: str, own: list[Any]) -> list[int]:
    """Empty for a parameter that must keep its value."""
    source = saved.kernel_source or ""
    if not all(type(value) is int and value > 0 for value in own):
        return []
    if name == "num_warps":
        values = [*_WARPS]
    elif name == "num_stages":  # Only a loop is pipelined.
        values = [*_STAGES] if re.search(r"^\s+for ", source, re.MULTILINE) else []
    elif is_generated(saved) and name.endswith("BLOCK"):
        values = [2**power for power in range(min(own).bit_length() - 3, max(own).bit_length() + 2)]
    elif _BLOCK_SIZE.fullmatch(name) and max(own) > 1 and all(value.bit_count() == 1 for value in own):
        least = _SMALLEST_DOT if "dot(" in source and min(own) >= _SMALLEST_DOT else 1
        powers = range(min(own).bit_length() - 2, max(own).bit_length() + 1)
        values = [2**power for power in powers if 2**power >= least]
    else:
        return []
    if is_generated(saved):
        least, greatest = _limits(saved).get(name, (1, 0))
        values = [value for value in values if least <= value <= greatest]
    return sorted({*own, *values})
