"""The rows of a CSV file, as spreadsheets and people save them."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain, count, islice
from typing import NamedTuple

from tunebase.formats.io.numbers import NumberFormat
from tunebase.formats.io.text import (
    LONGEST_LINE,
    FormatError,
    TextLine,
    cleaned,
    split_prefix,
    without_colours,
)

# Given the folded names of a row's cells, says whether that row is a header.
IsHeader = Callable[[Sequence[str]], bool]

# Earlier releases gave no index to a row that may be a spreadsheet's totals. Such rows count from here, so
# that all others keep their `seq`.
FIRST_INDEX_APART = 2**30

_TOTALS = re.compile(r"(?:(?i:totals?|subtotal|grand total|average)|Sum|Mean):*")
_MOST_TITLE_LINES = 50
_SNIFFED_CHARS = 500
_SAMPLED_ROWS = 1000
_MOST_LINES_IN_A_ROW = 20_000

_is_numeric = re.compile(r"[\d.,]+").fullmatch

_sniffer = csv.Sniffer()
# Where a header has several of these, the first separates its cells: a column's name may hold a comma.
_sniffer.preferred = ["\t", ";", ",", "|"]

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))


def folded(name: str) -> str:
    """A column's name without its case, so that `Latency ms` is `latency_ms`."""
    return name.strip().lower().replace(" ", "_")


class CsvHeader(NamedTuple):
    number: int
    delimiter: str
    names: tuple[str, ...]
    has_prefix: bool


@dataclass
class CsvRow:
    """`number` is its first line. `index` counts data rows from 0, without titles and empty rows."""

    number: int
    index: int
    header: tuple[str, ...]
    names: tuple[str, ...]
    values: list[str]
    numbers: NumberFormat
    may_be_cut: bool

    @cached_property
    def cells(self) -> dict[str, str]:
        """The cells by the `folded` names of their columns."""
        return dict(zip(self.names, self.fitted(), strict=True))

    def fitted(self) -> list[str]:
        """A cell for each name. Raises ValueError if the row does not fit its header."""
        width = len(self.names)
        if len(self.values) < width or any(self.values[width:]):
            hint = " (a decimal comma needs quotes, or semicolons between cells)" * (len(self.values) > width)
            raise ValueError(f"{len(self.values)} cells under a header of {width}{hint}")
        return self.values[:width]

    def __getitem__(self, name: str) -> str:
        return self.cells[name]

    def get(self, name: str) -> str:
        return self.cells.get(name, "")

    def real(self, name: str) -> float | None:
        """A cell's number, which may be infinite or NaN; None if it is empty or the column is absent."""
        if not (text := self.get(name)):
            return None
        if (number := self.numbers.parse(text)) is None:
            raise ValueError(f"{name} is not a number: {text[:80]!r}")
        return float(number)

    def integer(self, name: str) -> int | None:
        number = self.real(name)
        if number is not None and not number.is_integer():
            raise ValueError(f"{name} is not a whole number: {self[name]!r}")
        return None if number is None else int(number)

    def under(self, names: Sequence[str]) -> "CsvRow":
        """The same cells under another header, for a writer that changed its columns in mid-file."""
        return replace(self, header=tuple(names), names=tuple(map(folded, names)))


def find_header(lines: Iterable[TextLine], is_header: IsHeader) -> CsvHeader | None:
    for line in islice(lines, _MOST_TITLE_LINES):
        if delimiter := _delimiter_of(line.text[:_SNIFFED_CHARS]):
            names = _column_names(_split(line.text, delimiter))
            if names and is_header([folded(name) for name in names]):
                return CsvHeader(line.number, delimiter, names, bool(line.prefix))
    return None


@lru_cache(maxsize=_MOST_TITLE_LINES)
def _delimiter_of(line: str) -> str | None:
    try:
        return _sniffer.sniff(line, "".join(_sniffer.preferred)).delimiter
    except csv.Error:
        return None


def rows_of(
    raw_lines: Iterable[tuple[int, str]],
    first: CsvHeader,
    is_header: IsHeader,
    latency: str,
    on_bad: Callable[[TextLine, str], None],
    *,
    verbatim: bool,
) -> Iterator[CsvRow]:
    lines = (
        (n, raw if verbatim else _without_decoration(raw, first)) for n, raw in raw_lines if n > first.number
    )
    records = _records(lines, first.delimiter, verbatim)
    header, names = first.names, _folded_names(first.names, first.number)
    sample = list(islice(records, _SAMPLED_ROWS))
    sampled = [dict(zip(names, cells or (), strict=False)) for _, cells in sample]
    numbers = NumberFormat((row.get(folded(latency), "") for row in sampled), first.delimiter, sampled)
    indices, indices_apart = count(), count(FIRST_INDEX_APART)
    for line, cells in chain(sample, records):
        values = cells or [] if verbatim else [cell.strip() for cell in cells or ()]
        if cells is not None and (not any(values) or (not verbatim and _is_comment(values))):
            continue
        if values and not any(map(_is_numeric, values)) and is_header([folded(cell) for cell in values]):
            header = _column_names(values)
            names = _folded_names(header, line.number)
            continue
        is_apart = not verbatim and "" in values[1:-1] and _TOTALS.fullmatch(values[0])
        index = next(indices_apart if is_apart else indices)
        if cells is None:
            on_bad(line, "a quoted cell is not closed")
        elif is_apart and not any(cell[:1].isalpha() for cell in values[1:]):
            on_bad(line, f"{values[0]} may be a row of totals. Delete it, or give it a status")
        else:
            yield CsvRow(line.number, index, header, names, values, numbers, line.may_be_cut)


def _is_comment(values: list[str]) -> bool:
    return values[0].startswith(("# ", "```")) or (values[0].startswith("#") and not any(values[1:]))


def _without_decoration(raw: str, header: CsvHeader) -> str:
    """The line without colour codes, and without a timestamp or rank if the header had one too."""
    text = without_colours(raw).lstrip("\ufeff")
    return split_prefix(text)[1] if header.has_prefix else text


def _split(text: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def _column_names(cells: list[str]) -> tuple[str, ...]:
    names = [cell.strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    return tuple(names)


def _folded_names(header: tuple[str, ...], line: int) -> tuple[str, ...]:
    if twice := [name for place, name in enumerate(header) if name and name in header[:place]]:
        raise FormatError(f"the header names {twice[0]} twice, so its cells are ambiguous", line)
    return tuple(map(folded, header))


def _records(
    lines: Iterator[tuple[int, str]], delimiter: str, verbatim: bool
) -> Iterator[tuple[TextLine, list[str] | None]]:
    """Each record's cells, or None for a line with an unclosed quote. Reading resumes on the next line."""
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def feed() -> Iterator[str]:
        while len(taken) < _MOST_LINES_IN_A_ROW and (line := again.popleft() if again else next(lines, None)):
            taken.append(line)
            yield line[1]

    while True:
        try:
            for cells in csv.reader(feed(), delimiter=delimiter, skipinitialspace=not verbatim, strict=True):
                yield TextLine(taken[0][0], "", "", not taken[-1][1].endswith(("\n", "\r"))), cells
                taken.clear()
            return
        except csv.Error:
            (number, raw), *rest = taken
            again.extendleft(reversed(rest))
            taken.clear()
            # The strict reader also refuses a space after a closing quote, which is harmless.
            is_padded = raw.count('"') % 2 == 0 and re.search(rf'"[ \t]+(?:[{delimiter}]|\r?$)', raw)
            yield cleaned(number, raw), _split(raw, delimiter) if is_padded else None
