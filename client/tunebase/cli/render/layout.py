"""Lays out a table so that its figures stay on the page, however long its names and keys are."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from rich.cells import cell_len, chop_cells

_GAP = "  "
# A column of text is given at least this much room, and only a longer word is ever split.
_LEAST_FOLDED = 28
_UNDER_ROW = " " * 4


class ColumnText(NamedTuple):
    heading: str
    cells: Sequence[str]
    is_numeric: bool
    wraps: bool


def laid_out(columns: Sequence[ColumnText], width: int | None) -> Iterator[str]:
    """With no width, a row is one line. Else text is folded, or goes under its row if it has no room."""
    beside, widths = _fitted(columns, width)
    under = [column for column in columns if not any(column is each for each in beside)]
    headings = [folded(column.heading, room) for column, room in zip(beside, widths, strict=True)]
    height = max(map(len, headings), default=0)
    yield from _lines([[""] * (height - len(each)) + each for each in headings], beside, widths)
    yield _GAP.join("-" * room for room in widths)
    for row in range(len(columns[0].cells) if columns else 0):
        cells = [folded(column.cells[row], room) for column, room in zip(beside, widths, strict=True)]
        yield from _lines(cells, beside, widths)
        named = [f"{column.heading}: {column.cells[row]}" for column in under if column.cells[row]]
        room = max((width or 0) - len(_UNDER_ROW), _LEAST_FOLDED)
        if named and cell_len(together := "; ".join(named)) <= room:
            named = [together]
        for first, *rest in (
            folded(each, room - len(_GAP)) if cell_len(each) > room else [each] for each in named
        ):
            yield _UNDER_ROW + first
            yield from (_UNDER_ROW + _GAP + line for line in rest)


def folded(text: str, width: int) -> list[str]:
    """Fold at spaces. A word that is wider than a line is split, after a comma or underscore if it can be."""
    if cell_len(text) <= width:
        return [text]
    lines = [""]
    for word in text.split():
        parts = [word] if cell_len(word) <= width else re.findall("[^,_/]*[,_/]|[^,_/]+", word)
        pieces = (chop_cells(part, width) if cell_len(part) > width else [part] for part in parts)
        for place, piece in enumerate(chain.from_iterable(pieces)):
            longer = lines[-1] + " " * (place == 0 and bool(lines[-1])) + piece
            if cell_len(longer) <= width:
                lines[-1] = longer
            else:
                lines.append(piece)
    return lines


def _fitted(columns: Sequence[ColumnText], width: int | None) -> tuple[list[ColumnText], list[int]]:
    """The columns that stand side by side, and their widths."""
    widest = [max(map(cell_len, column.cells), default=0) for column in columns]
    whole = [max(cells, cell_len(column.heading)) for cells, column in zip(widest, columns, strict=True)]
    if width is None or sum(whole) + len(_GAP) * (len(whole) - 1) <= width:
        return list(columns), whole
    least = [
        max(
            min(cells, _LEAST_FOLDED) if column.wraps else cells,
            *map(cell_len, f"{column.heading} -".split()),
        )
        for cells, column in zip(widest, columns, strict=True)
    ]
    rooms: dict[int, int] = {}

    def spare() -> int:
        return width - sum(rooms.values()) - len(_GAP) * (len(rooms) - 1)

    def is_secondary(place: int) -> bool:
        """Figures get their room first, and so does a short first column, which names the row."""
        return columns[place].wraps and not (place == 0 and least[place] < _LEAST_FOLDED)

    for place in sorted(range(len(columns)), key=is_secondary):
        if not rooms or spare() >= len(_GAP) + least[place]:
            rooms[place] = least[place]
    while spare() > 0 and (cramped := [place for place in rooms if rooms[place] < whole[place]]):
        rooms[min(cramped, key=rooms.__getitem__)] += 1
    return [columns[place] for place in sorted(rooms)], [rooms[place] for place in sorted(rooms)]


def _lines(cells: Sequence[list[str]], columns: Sequence[ColumnText], widths: Sequence[int]) -> Iterator[str]:
    for parts in zip_longest(*cells, fillvalue=""):
        padded = (
            " " * (room - cell_len(part)) + part
            if column.is_numeric
            else part + " " * (room - cell_len(part))
            for part, column, room in zip(parts, columns, widths, strict=True)
        )
        yield _GAP.join(padded).rstrip()
