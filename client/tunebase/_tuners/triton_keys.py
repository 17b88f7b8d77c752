"""Triton's tuning key, as caches keep it: the key arguments' values, then each tensor's dtype."""

from collections.abc import Sequence
from typing import Any

from tunebase._model.records import JsonObject


def key_from_values(values: Sequence[Any], names: Sequence[str] = ()) -> JsonObject:
    """Where the names are not known, or do not match the values, they are `arg0`, `arg1` and so on."""
    count = len(values)
    while count > len(names) and str(values[count - 1]).startswith("torch."):
        count -= 1
    if count != len(names):
        names = [f"arg{place}" for place in range(count)]
    key = dict(zip(names, values, strict=False))
    return key | {"dtypes": list(values[count:])} if count < len(values) else key
