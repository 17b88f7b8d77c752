"""Reads the `window` of a comparison of GPUs."""

import re

from tunebase._model.storable import storable_text
from tunebase_server.errors import HttpError
from tunebase_server.storage.reports.compare.hosts import DEFAULT_WINDOW, RecentWindow

WINDOW_PATTERN = "([1-9][0-9]{0,4})([mhd])"
_UNITS = {"m": ("minute", 60), "h": ("hour", 3600), "d": ("day", 86_400)}


def read_window(text: str | None) -> RecentWindow:
    if not text:
        return DEFAULT_WINDOW
    if not (found := re.fullmatch(WINDOW_PATTERN, text)):
        given = storable_text(text[:100])
        raise HttpError(422, f"window is minutes, hours or days, such as 30m, 12h or 7d, not {given!r}.")
    count, (unit, seconds) = int(found[1]), _UNITS[found[2]]
    return RecentWindow(unit if count == 1 else f"{count:,} {unit}s", count * seconds)
