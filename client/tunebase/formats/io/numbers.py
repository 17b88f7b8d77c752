"""Numbers in the cells of a CSV file, whose decimal mark may be a point or a comma."""

import re
from collections.abc import Iterable

_PLAIN = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity|nan)", re.I | re.A)
_INTEGER = re.compile(r"[+-]?\d{1,4000}", re.A)
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.A)
_SPACES = "'\u2019 \u00a0\u202f"
_SPELLINGS = {
    mark: re.compile(
        rf"[+-]?(?:\d+|[1-9]\d{{0,2}}(?:[{other}{_SPACES}]\d{{3}})+)(?:[{mark}]\d+)?(?:e[+-]?\d+)?",
        re.I | re.A,
    )
    for mark, other in (".,", ",.")
}
_UNGROUPED = {
    ".": str.maketrans("", "", "," + _SPACES),
    ",": str.maketrans(",", ".", "." + _SPACES),
}


class NumberFormat:
    """`mark` is the file's decimal mark, or None if its cells do not show it."""

    def __init__(self, cells: Iterable[str], delimiter: str) -> None:
        votes = {".": 0, ",": 0}
        for cell in cells:
            for mark in votes:
                if mark in cell and _SPELLINGS[mark].fullmatch(cell) and not _EITHER_WAY.fullmatch(cell):
                    votes[mark] += 1
        # Between commas, a cell such as "64,32" is more likely a pair than a number.
        prefers_point = votes["."] > (0 if delimiter == "," else votes[","])
        self.mark = "." if prefers_point else "," if votes[","] else None
        self._delimiter = delimiter

    def parse(self, text: str) -> int | float | None:
        """The number that the text spells, if it does."""
        if _INTEGER.fullmatch(text):
            return int(text)
        if _EITHER_WAY.fullmatch(text):
            is_unsure = self.mark is None and ("," in text or self._delimiter == ";")
            if is_unsure or (self.mark == self._delimiter and "." in text):
                raise ValueError(
                    f"{text} is ambiguous: the file does not show whether {text[-4]!r} marks decimals "
                    "or thousands. Save it with commas between cells, decimal points and no thousands marks"
                )
        elif _PLAIN.fullmatch(text):
            return float(text)
        if text.startswith("\u2212"):
            return self.parse(f"-{text[1:]}")
        for mark in self.mark or ("." if self._delimiter == "," else ".,"):
            if _SPELLINGS[mark].fullmatch(text):
                plain = text.translate(_UNGROUPED[mark])
                return int(plain) if _INTEGER.fullmatch(plain) else float(plain)
        return None
