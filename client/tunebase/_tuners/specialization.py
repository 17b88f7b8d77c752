"""What changes a kernel's best config, though its tuner leaves it out of the key."""

from collections.abc import Mapping
from typing import Any

from tunebase._model.identity import canonical_json
from tunebase._model.records import JsonObject


def of_arguments(key: Mapping[str, Any], arguments: Mapping[str, Any]) -> JsonObject:
    """A Triton kernel's arguments that its key lacks, with sizes rounded up to a power of two.

    A tensor is given as its shape. Fractions are left out, since a scale or a rate does not change the work.
    """
    return {
        name: _rounded(value)
        for name, value in arguments.items()
        if name not in key and not isinstance(value, float)
    }


def of_helion(digest: str) -> JsonObject:
    """`digest` stands for the strides, constants, config space and settings of a Helion search."""
    return {"helion": digest}


def serves(stored: Mapping[str, Any] | None, wanted: Mapping[str, Any] | None) -> bool:
    """Whether all that is known of a stored specialisation is true of the wanted one."""
    stored, wanted = stored or {}, wanted or {}
    return canonical_json(stored) == canonical_json({name: wanted[name] for name in stored if name in wanted})


def _rounded(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_rounded(item) for item in value if not isinstance(item, float)]
    return 1 << (value - 1).bit_length() if type(value) is int and value > 1 else value
