"""Kernel patterns: `*` stands for any text and `?` for one character. All else, and case, must match.

Where a kernel has that very name, the pattern means that kernel alone.
"""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

# No name is longer, and databases limit the length of a pattern.
_LONGEST = 1024


def is_pattern(name: str) -> bool:
    return len(name) <= _LONGEST and ("*" in name or "?" in name)


def as_glob(pattern: str) -> str:
    """The pattern for `fnmatch` and SQLite's GLOB, to which a bracket would open a set."""
    return pattern.replace("[", "[[]")


def matching_kernels(wanted: Iterable[str], names: Collection[str]) -> set[str]:
    """Those of `names` that any of the wanted names or patterns means."""
    found = set()
    for each in wanted:
        if each in names:
            found.add(each)
        elif is_pattern(each):
            found.update(name for name in names if fnmatchcase(name, as_glob(each)))
    return found
