"""What a rule sees of a kernel that Inductor generated, and how a config is cut down to its sizes.

All below the imports is copied into the files that are written for such kernels.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

SIZE_HINTS = ("x", "y", "z", "r0_", "r1_")
TRAITS = ("reduction_hint", "num_load", "num_reduction")


def described(kernel: Mapping[str, Any]) -> dict[str, Any]:
    """From size hints, `dtypes` and traits. The order of pointers means nothing in another kernel."""
    shape = {name: kernel[name] for name in (*SIZE_HINTS, *TRAITS) if kernel.get(name) is not None}
    for axis in SIZE_HINTS:
        if axis in shape:
            # A hint is rounded up to a power of two. A dynamic size has nothing better.
            size = kernel.get(f"{axis}numel")
            shape[f"{axis}numel"] = size if type(size) is int else shape[axis]
            # Triton loads whole vectors only where it knows this.
            shape[f"{axis}aligned"] = type(size) is not int or size % 16 == 0
    given = kernel.get("dtypes")
    dtypes = [str(each) for each in given] if isinstance(given, (list, tuple)) else []
    if floats := [int(found[1]) for each in dtypes if (found := re.match(r"(?:fp|bf)(\d\d?)", each))]:
        shape["float_bits"] = min(floats)
    if kernel.get("persistent"):
        shape["persistent"] = True
    return shape


def clamped(config: Mapping[str, Any], hints: Mapping[str, Any]) -> dict[str, Any]:
    """The config with no block larger than its size hint, as Inductor makes its own."""
    result = dict(config)
    for axis in SIZE_HINTS:
        block, hint = f"{axis.upper()}BLOCK", hints.get(axis)
        if type(hint) is int and type(result.get(block)) is int:
            result[block] = min(result[block], max(hint, 1))
    return result
