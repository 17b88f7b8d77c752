"""What a rule learns from, about a kernel that Inductor generated. It is no part of its identity."""

import re
from collections.abc import Mapping
from typing import Any

from tunebase._model.records import JsonObject

# The member of a result's facts that holds them.
TRAITS_FACT = "traits"

_COUNTS = ("num_load", "num_store", "num_reduction")
_FIXED_SIZE = re.compile(r"^    ([xyz]numel|r\d_numel) = (\d{1,18})$", re.MULTILINE)
_LOOP_BLOCK = re.compile(r"\s*def [^(]+\([^)]*\bR(\d_)?BLOCK\b")


def traits(key: JsonObject, function_source: str, meta: Mapping[str, Any]) -> JsonObject:
    """From the kernel's key, its function's text and its `inductor_meta`.

    A user's kernel has no size hints, and so no traits. What Inductor does not state is left out.
    """
    hints = {axis: hint for axis, hint in key.items() if type(hint) is int}
    if not hints:
        return {}
    found: JsonObject = dict(hints)
    # A hint is rounded up to a power of two. The true size is in the source, unless it is dynamic.
    found |= {name: int(size) for name, size in _FIXED_SIZE.findall(function_source)}
    if any(axis.startswith("r") for axis in hints):
        found["persistent"] = not _LOOP_BLOCK.match(function_source)
    if hint := getattr(meta.get("reduction_hint"), "name", meta.get("reduction_hint")):
        found["reduction_hint"] = str(hint)
    found |= {name: meta[name] for name in _COUNTS if type(meta.get(name)) is int}
    if "dtypes" in key:
        found["dtypes"] = key["dtypes"]
    return found
