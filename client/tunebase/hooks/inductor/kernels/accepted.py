"""Whether a kernel of Inductor's accepts a config that came from outside.

Inductor pastes a config's values into the source of its launcher. So the result is always a copy of a config
that Inductor offered, in which at most some whole numbers differ.
"""

import copy
from collections.abc import Iterable, Mapping
from typing import Any

from tunebase._model.identity import canonical_config
from tunebase._tuners.triton_text import parse_config

# The kinds of kernel that coordinate descent may lead away from the configs that were offered.
DESCENDING = frozenset({"POINTWISE", "REDUCTION", "PERSISTENT_REDUCTION", "SPLIT_SCAN"})
_COUNTS = {"num_stages": range(1, 17), "NUM_STAGES": range(1, 17), "waves_per_eu": range(9)}


def is_same(config: Any, winner: Mapping[str, Any]) -> bool:
    return canonical_config(parse_config(str(config))) == canonical_config(winner)


def accepted(tuner: Any, offered: Iterable[Any], winner: Mapping[str, Any]) -> Any:
    """The winner as a `triton.Config`, or None unless it was offered or descent could have reached it."""
    offered = list(offered)
    for config in offered:
        if is_same(config, winner):
            return copy.deepcopy(config)
    if tuner.heuristic_type.name in DESCENDING:
        for start in offered:
            if config := _descended(tuner, start, winner):
                return config
    return None


def _descended(tuner: Any, start: Any, winner: Mapping[str, Any]) -> Any:
    config = copy.deepcopy(start)
    for name, own in parse_config(str(start)).items():
        value = winner.get(name)
        if value == own or name not in tuner.coordesc_tuner.tunable_fields:
            continue
        if type(value) is not int or not _is_within_limits(tuner, name, value, own):
            return None
        if name in config.kwargs:
            config.kwargs[name] = value
        if name in ("num_warps", "num_stages"):
            setattr(config, name, value)
    # What is left over is a name that the kernel lacks, or a change to a value that is fixed.
    return config if is_same(config, winner) and tuner.coordesc_tuner.is_valid_config(config) else None


def _is_within_limits(tuner: Any, name: str, value: int, own: int) -> bool:
    if name in _COUNTS:
        return value in _COUNTS[name]
    meta, descent = tuner.inductor_meta, tuner.coordesc_tuner
    least = meta.get("tma_min_block_sizes", {}).get(name, 1)
    if tuner.heuristic_type.name == "SPLIT_SCAN" and name.startswith("R"):
        least = max(least, meta.get("min_split_scan_rblock", 256))  # Its workspace is sized for this.
    is_too_large = value > own and descent.value_too_large(name, value)
    is_too_small = value < least or descent.value_too_small(name, value)
    return value.bit_count() == 1 and not (is_too_large or is_too_small)
