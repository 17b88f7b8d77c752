"""Finds the filter that matches nothing, and names the stored values that are close to it.

The command line and the server share this rule. Each supplies its own way to look names up.
"""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from tunebase._model.patterns import is_pattern

_MOST_NAMED = 5
_LONGEST = 200
_NAME_FILTERS = ("kernel_hash", "group", "device", "environment", "host", "tuner", "algorithm", "model")


class CloseName(NamedTuple):
    """A stored name to try in place of the value that a filter was given."""

    filter: str
    given: str
    name: str


class Hint(str):
    """A message that offers names, each written as its `repr`. Pages turn them into links."""

    offers: tuple[CloseName, ...] = ()

    def offering(self, filter_name: str, given: str, names: Iterable[str | None]) -> "Hint":
        offered = {each for each in names if each and each != given and repr(each) in self}
        self.offers = tuple(CloseName(filter_name, given, each) for each in sorted(offered))
        return self


def joined(lines: Sequence[str]) -> Hint:
    hint = Hint(" ".join(lines))
    hint.offers = tuple(offer for line in lines if isinstance(line, Hint) for offer in line.offers)
    return hint


class NameLookup(Protocol):
    """Questions about the filter `name`, among the runs of `kernels`, or among all runs if that is empty."""

    def matches(self, name: str, value: str, kernels: Sequence[str]) -> bool: ...

    def stored(self, name: str, kernels: Sequence[str]) -> Iterable[str | None]: ...


def unmatched_names(lookup: NameLookup, filters: Mapping[str, Sequence[str]]) -> list[str]:
    """A message for each filter value that no run has. If a kernel is unknown, only that is reported."""

    def of(name: str, kernels: Sequence[str]) -> list[str]:
        what = "revision" if name == "kernel_hash" else name
        missing = [value for value in filters.get(name, ()) if not lookup.matches(name, value, kernels)]
        stored = list(lookup.stored(name, kernels)) if missing else []
        return [Hint(no_such(what, each, stored, kernels)).offering(name, each, stored) for each in missing]

    return of("kernel", ()) or [
        line for name in _NAME_FILTERS for line in of(name, filters.get("kernel", ()))
    ]


def unmatched_sides(lookup: NameLookup, sides: Sequence[str], notes: Sequence[str]) -> list[str]:
    """A message for each side of a comparison that matched nothing: the close devices, or else its note."""
    lines = []
    for side, note in zip(sides, notes, strict=False):
        is_a_device = not set(side) & set("=,")
        lines += (is_a_device and unmatched_names(lookup, {"device": [side]})) or [note]
    return lines


def no_such(what: str, name: str, stored: Iterable[str | None], kernels: Sequence[str] = ()) -> str:
    """Say that `name` does not exist. `stored` are the names that do, for `kernels` if any are given."""
    names = sorted({each for each in stored if each})
    scope = f" for {' or '.join(kernels)[:_LONGEST]}" if kernels else ""
    missing = f"There is no {what} {name[:_LONGEST]!r}{scope}."
    if what == "kernel" and is_pattern(name):
        missing, name = f"No kernel matches {name[:_LONGEST]!r}.", re.sub(r"[*?]", "", name)
    if close := _close_to(name, names):
        return f"{missing} Close to it: {listed(close)}."
    return f"{missing} There are: {listed(names)}." if names else f"{missing} None is stored."


def _close_to(name: str, names: list[str]) -> list[str]:
    """The names that contain `name`, as a GPU's full name does, or else those that are spelled alike."""
    wanted, folded = _folded(name), {each: _folded(each) for each in names}
    if containing := [each for each in names if wanted and wanted in folded[each]]:
        return sorted(containing, key=len)
    alike = difflib.get_close_matches(wanted, set(folded.values()), _MOST_NAMED)
    return [each for match in alike for each in names if folded[each] == match]


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name[:_LONGEST]).casefold()


def listed(names: Sequence[str], most: int = _MOST_NAMED) -> str:
    more = len(names) - most
    return ", ".join(map(repr, names[:most])) + (f" and {more:,} more" if more > 0 else "")
