"""What to say of a name that nothing stored has."""

import difflib
import re
from collections.abc import Iterable, Sequence

_MOST_NAMED = 5
_LONGEST = 200


def no_such(what: str, name: str, stored: Iterable[str | None], kernels: Sequence[str] = ()) -> str:
    """`stored` are the names that there are, for `kernels` if any are given."""
    names = sorted({each for each in stored if each})
    scope = f" for {' or '.join(kernels)[:_LONGEST]}" if kernels else ""
    missing = f"There is no {what} {name[:_LONGEST]!r}{scope}."
    if close := _close_to(name, names):
        return f"{missing} Close to it: {_listed(close)}."
    return f"{missing} There are: {_listed(names)}." if names else f"{missing} None is stored."


def _close_to(name: str, names: list[str]) -> list[str]:
    """Those that contain it, such as a GPU's full name or a whole hash, and else those spelled alike."""
    wanted, folded = _folded(name), {each: _folded(each) for each in names}
    if containing := [each for each in names if wanted and wanted in folded[each]]:
        return sorted(containing, key=len)
    alike = difflib.get_close_matches(wanted, set(folded.values()), _MOST_NAMED)
    return [each for match in alike for each in names if folded[each] == match]


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name[:_LONGEST]).casefold()


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(map(repr, names[:_MOST_NAMED])) + (f" and {more:,} more" if more > 0 else "")
