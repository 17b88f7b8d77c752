"""Turns values that JSON or a database would refuse into ones they keep."""

import math
from collections.abc import Mapping
from enum import Enum
from typing import Any

from tunebase._model.records import MAX_ERROR_BYTES

_ALWAYS_STORABLE = frozenset({int, bool, type(None)})
_CUT_MARK = "\n[... cut ...]\n"


def storable_text(text: str) -> str:
    """Spell NUL and lone surrogates as backslash escapes."""
    if not text.isascii():
        text = text.encode(errors="backslashreplace").decode()
    return text.replace("\0", "\\x00")


def storable(value: Any) -> Any:
    """A plain JSON value: NaN and infinities become their names, and other objects (a dtype, say) text."""
    if (kind := type(value)) in _ALWAYS_STORABLE:
        return value
    if kind is str:
        return storable_text(value)
    if isinstance(value, Enum):
        return storable(value.value)
    if isinstance(value, str):
        return storable_text(str(value))
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        if math.isfinite(value):
            return float(value)
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if kind is dict or (kind is not list and isinstance(value, Mapping)):
        return {storable_text(str(name)): storable(member) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return [storable(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((storable(item) for item in value), key=repr)
    if hasattr(value, "tolist"):  # NumPy and torch scalars and arrays
        return storable(value.tolist())
    return storable_text(str(value))


def cut_error(text: str) -> str:
    """Fit error text into its limit. The start says what failed and the end why, so the middle goes."""
    encoded = text.encode()
    if len(encoded) <= MAX_ERROR_BYTES:
        return text
    head = MAX_ERROR_BYTES // 4
    tail = MAX_ERROR_BYTES - head - len(_CUT_MARK)
    return encoded[:head].decode(errors="ignore") + _CUT_MARK + encoded[-tail:].decode(errors="ignore")
