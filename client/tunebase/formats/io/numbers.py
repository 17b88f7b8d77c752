"""Numbers in the cells of a CSV file, whose decimal mark may be a point or a comma."""

import re
from collections.abc import Iterable, Sequence

_PLAIN = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity|nan)", re.I | re.A)
_INTEGER = re.compile(r"[+-]?\d{1,4000}", re.A)
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.A)
_SPACES = "'\u2019 \u00a0\u202f"
_LIST = re.compile(r"\d+(?:[, ]\d+)+")
_LEADING_ZERO = re.compile(r"^0,|[, ]0\d")
_NARROWED = str.maketrans({ord(char) + 0xFEE0: char for char in "0123456789+-.,"} | {0x2212: "-"})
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


def narrowed(text: str) -> str:
    """With ASCII in place of full-width digits and signs."""
    return text if text.isascii() else text.translate(_NARROWED)


class NumberFormat:
    """Parses a file's numbers with the decimal mark of its latencies. `rows` are its first rows."""

    def __init__(self, latencies: Iterable[str], delimiter: str, rows: Sequence[dict[str, str]] = ()) -> None:
        cells = [narrowed(cell).strip(" munµμs") for cell in latencies]  # A latency may carry its unit.
        marks = {
            mark
            for cell in cells
            for mark in ".,"
            if mark in cell and _SPELLINGS[mark].fullmatch(cell) and not _AMBIGUOUS.fullmatch(cell)
        }
        self._mark = min(marks) if len(marks) == 1 else None
        # Spreadsheets that write decimal commas put semicolons between cells.
        self._possible_marks = self._mark or (".," if marks or delimiter == ";" else ".")
        self._rows = rows
        self._holds_lists: dict[str, bool | None] = {}

    def is_list(self, column: str, text: str) -> bool:
        """Whether a cell such as `64,128` is several numbers. Raises ValueError if that is unclear."""
        if not _LIST.fullmatch(text):
            return False
        if column not in self._holds_lists:
            shown = {self._shows_a_list(row.get(column, "").strip()) for row in self._rows}
            self._holds_lists[column] = True if True in shown else False if False in shown else None
        for answer in self._holds_lists[column], self._shows_a_list(text):
            if answer is not None:
                return answer
        raise ValueError(
            f"{text} in {column} may be one number or several. Write it like 1024, 0.5 or [64,32]"
        )

    def _shows_a_list(self, text: str) -> bool | None:
        if not _LIST.fullmatch(text):
            return None
        if not any(_SPELLINGS[mark].fullmatch(text) for mark in self._possible_marks):
            return True
        return False if _LEADING_ZERO.search(text) else None

    def parse(self, text: str) -> int | float | None:
        """The number that the text spells, if it does. Raises ValueError if it could be either of two."""
        text = narrowed(text)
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
        for mark in self._possible_marks:
            if _SPELLINGS[mark].fullmatch(text):
                plain = text.translate(_UNGROUPED[mark])
                return int(plain) if _INTEGER.fullmatch(plain) else float(plain)
        return None
