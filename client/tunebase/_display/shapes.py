"""A problem's key and specialisation as one object, which names it among the problems of its kernel."""

from collections.abc import Mapping
from typing import Any


def shape_of(key: Mapping[str, Any], specialization: Mapping[str, Any] | None) -> dict[str, Any]:
    more = specialization or {}
    return {**key, **{f"specialization.{name}" if name in key else name: more[name] for name in more}}
