"""Formats values for terminal tables, pages and charts. An unknown value (None) gives empty text."""

import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def verbatim(value: Any) -> str:
    """A string as it is, and any other value as compact JSON."""
    if value is None:
        return ""
    if isinstance(value, bool | dict | list | tuple):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
    return str(value)


def text(value: Any) -> str:
    """A value on one line, with control characters escaped so that it cannot steer a terminal."""
    return _CONTROLS.sub(lambda match: repr(match[0])[1:-1], verbatim(value))


def pairs(members: Any) -> str:
    """A key or config, given as a mapping or as stored JSON, in the form `M=512 dtype=fp16`."""
    if members is not None and not isinstance(members, Mapping):
        members = json.loads(members if isinstance(members, str) else bytes(members))
    return " ".join(
        f"{text(name)}={text(value) or json.dumps(value)}" for name, value in (members or {}).items()
    )


def count(number: int | None) -> str:
    return "" if number is None else f"{number:,}"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Such as `1 config` or `3 searches`. Give `plural` for a phrase: `1 run has`, `2 runs have`."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {plural or noun + ('es' if noun.endswith(('s', 'x', 'ch', 'sh')) else 's')}"


def latency(ms: float | None) -> str:
    """Four significant digits and the unit, such as `12.30 µs` or `1.234 ms`."""
    if ms is None:
        return ""
    if abs(ms) < 0.99995:
        return f"{milliseconds(ms * 1000) if ms else 0} \N{MICRO SIGN}s"
    return f"{milliseconds(ms, thousands=',')} ms"


def milliseconds(value: float | None, thousands: str = "") -> str:
    """Four significant digits and no unit, with no exponent at any latency that a kernel has."""
    if value is None:
        return ""
    return f"{value:{thousands}.0f}" if 999.95 <= value < 1e15 else f"{value:#.4g}"


def duration(seconds: float | None) -> str:
    """Such as `0.04 s`, `12.3 s`, `3.6 min` or `1,204.5 h`."""
    if seconds is None:
        return ""
    if seconds >= 120:
        return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"
    return f"{seconds:.2f} s" if 0 < seconds < 0.995 else f"{seconds:.1f} s"


def percent(share: float | None) -> str:
    if share is None:
        return ""
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:,.2f}\N{MULTIPLICATION SIGN}"


def ago(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    for unit, length in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f} {unit} ago"
    return "just now"
