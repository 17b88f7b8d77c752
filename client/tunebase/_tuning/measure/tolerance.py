"""The type of an output check's tolerance. It stands apart so that importing it needs no torch."""

from collections.abc import Mapping
from typing import Any

# One number, a number for each dtype, or None for the defaults.
Tolerance = float | Mapping[Any, float] | None
