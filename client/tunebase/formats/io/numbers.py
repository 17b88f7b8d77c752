"""Numbers in the cells of a CSV file, whose decimal mark may be a point or a comma."""

import re
from collections.abc import Iterable
from statistics import mode

_PLAIN = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity|nan)", re.I | re.A)
_INTEGER = re.compile(r"[+-]?\d{1,4000}", re.A)
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.A)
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
    """Parses a file's numbers with the decimal mark of its latencies."""

    def __init__(self, latencies: Iterable[str], delimiter: str) -> None:
        cells = [cell.strip(" munµμs") for cell in latencies]  # A latency may carry its unit.
        marks = [
            mark
            for cell in cells
            for mark in ".,"
            if mark in cell and _SPELLINGS[mark].fullmatch(cell) and not _AMBIGUOUS.fullmatch(cell)
        ]
        self._mark = mode(marks) if marks else None
        # Spreadsheets that write decimal commas put semicolons between cells.
        self._possible_marks = self._mark or (".," if delimiter == ";" else ".")

    def parse(self, text: str) -> int | float | None:
        """The number that the text spells, if it does. Raises ValueError if it could be either of two."""
        if _INTEGER.fullmatch(text):
            return int(text)
        if not _AMBIGUOUS.fullmatch(text):
            if _PLAIN.fullmatch(text):
                return float(text)
        elif self._mark is None and ("," in text or "," in self._possible_marks):
            raise ValueError(
                f"{text} is ambiguous: the latencies do not show whether {text[-4]!r} marks decimals "
                "or thousands. Save it with commas between cells, decimal points and no thousands marks"
            )
        if text.startswith("\u2212"):
            return self.parse(f"-{text[1:]}")
        for mark in self._possible_marks:
            if _SPELLINGS[mark].fullmatch(text):
                plain = text.translate(_UNGROUPED[mark])
                return int(plain) if _INTEGER.fullmatch(plain) else float(plain)
        return None
