"""Values as people read them: the templates' filters. Each gives plain text, and a dash for the unknown."""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import msgspec

UNKNOWN = "\N{EN DASH}"


def count(number: int | None) -> str:
    return UNKNOWN if number is None else f"{number:,}"


def ms(latency_ms: float | None) -> str:
    """Four significant digits, with no unit."""
    if latency_ms is None:
        return UNKNOWN
    return f"{latency_ms:,.0f}" if 999.9 < latency_ms < 1e12 else f"{latency_ms:#.4g}"


def percent(share: float | None) -> str:
    if share is None:
        return UNKNOWN
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def times(ratio: float | None) -> str:
    return UNKNOWN if ratio is None else f"{ratio:,.2f}\N{MULTIPLICATION SIGN}"


def ago(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    for unit, length in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f} {unit} ago"
    return "just now"


def members(value: Any) -> str:
    """A key or config, as a dict or as stored JSON, in the form `M=512 dtype=fp16`."""
    if isinstance(value, msgspec.Raw | str):
        value = json.loads(bytes(value) if isinstance(value, msgspec.Raw) else value)
    return " ".join(f"{name}={text(each)}" for name, each in value.items()) if value else UNKNOWN


def text(value: Any) -> str:
    if value is None:
        return UNKNOWN
    if isinstance(value, bool | dict | list):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
    return str(value)


FILTERS: dict[str, Callable[[Any], str]] = {
    each.__name__: each for each in (count, ms, percent, times, ago, members, text)
}
