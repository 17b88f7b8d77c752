"""Prints rows as a table, JSON or CSV. Data goes to standard output, and notes to standard error."""

import csv
import json
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from tunebase._display.spreadsheets import guarded
from tunebase._display.values import verbatim
from tunebase.cli.options import Format

Row = Mapping[str, Any]

_GAP = "  "
_PIPED_WIDTH = 100


@dataclass(frozen=True)
class TerminalColumn:
    """A column of a table. One that `wraps` may be folded to fit a terminal; no cell is ever cut."""

    heading: str
    cell: Callable[[Row], str]
    is_numeric: bool = False
    wraps: bool = False


def note(message: str) -> None:
    print(message, file=sys.stderr)


def print_rows(
    rows: Iterable[Row],
    output: Format,
    columns: Sequence[TerminalColumn],
    *,
    title: Callable[[Row], str] | None = None,
    if_empty: str = "No rows.",
) -> None:
    """JSON and CSV stream every member of each row. A table shows `columns`, in one part per `title`."""
    rows = iter(rows)
    if output is Format.json:
        print_json(rows)
    elif output is Format.csv:
        if (first := next(rows, None)) is not None:
            print_csv(list(first), ([row.get(name) for name in first] for row in chain([first], rows)))
    else:
        parts: dict[str, list[Row]] = {}
        for row in rows:
            parts.setdefault(title(row) if title else "", []).append(row)
        if not parts:
            note(if_empty)
        for number, (heading, part) in enumerate(parts.items()):
            if number:
                print()
            if heading:
                print(heading)
            print_table(part, [column for column in columns if any(map(column.cell, part))])


def print_json(rows: Iterable[Row]) -> None:
    opening = "["
    for row in rows:
        sys.stdout.write(f"{opening}\n{json.dumps(row)}")
        opening = ","
    print("[]" if opening == "[" else "\n]")


def print_csv(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerows(map(_csv_cell, row) for row in chain([names], rows))


def page_width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else _PIPED_WIDTH


def print_wrapped(line: str, *, label: str = "", indent: int = 2) -> None:
    """Fold at spaces, and an overlong list at its commas. Later lines start under the label's end."""
    margin = " " * (len(label) or indent)
    width = page_width() - len(margin)
    lines = [""]
    for word in line.split(" "):
        for number, piece in enumerate(re.split("(?<=,)", word) if len(word) > width else [word]):
            joined = lines[-1] + " " * (not number and bool(lines[-1])) + piece
            if len(joined) <= width or not lines[-1]:
                lines[-1] = joined
            else:
                lines.append(piece)
    print(label + f"\n{margin}".join(lines))


def table_width(rows: Sequence[Row], columns: Sequence[TerminalColumn]) -> int:
    """With nothing folded."""
    from rich.cells import cell_len

    widths = (max(map(cell_len, (column.heading, *map(column.cell, rows)))) for column in columns)
    return sum(widths) + len(_GAP) * (len(columns) - 1)


def print_table(
    rows: Sequence[Row], columns: Sequence[TerminalColumn], *, folds_when_piped: bool = False
) -> None:
    """Piped, each row is one line. On a terminal, columns that wrap are folded to its width."""
    from rich.cells import cell_len

    lines = [[column.heading for column in columns], *([c.cell(row) for c in columns] for row in rows)]
    widths = [max(map(cell_len, cells)) for cells in zip(*lines, strict=True)]
    if folds_when_piped or sys.stdout.isatty():
        widths = _fitted(widths, columns, lines)
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        folded = [_folded(cell, width) for cell, width in zip(line, widths, strict=True)]
        for depth in range(max(map(len, folded), default=0)):
            padded = []
            for column, pieces, width in zip(columns, folded, widths, strict=True):
                piece = pieces[depth] if depth < len(pieces) else ""
                padding = " " * (width - cell_len(piece))
                padded.append(padding + piece if column.is_numeric else piece + padding)
            print(_GAP.join(padded).rstrip())


def _fitted(widths: list[int], columns: Sequence[TerminalColumn], lines: list[list[str]]) -> list[int]:
    """Narrow the widest wrapping columns until the table fits, but never below their longest word."""
    from rich.cells import cell_len

    floors = {
        index: max(cell_len(word) for line in lines for word in line[index].split(" "))
        for index, column in enumerate(columns)
        if column.wraps
    }
    for _ in range(sum(widths) + len(_GAP) * (len(widths) - 1) - page_width()):
        narrowable = [index for index, floor in floors.items() if widths[index] > floor]
        if not narrowable:
            break
        widths[max(narrowable, key=widths.__getitem__)] -= 1
    return widths


def _folded(cell: str, width: int) -> list[str]:
    from rich.cells import cell_len

    first, *words = cell.split(" ") if cell_len(cell) > width else [cell]
    pieces = [first]
    for word in words:
        if cell_len(pieces[-1]) + 1 + cell_len(word) <= width:
            pieces[-1] += f" {word}"
        else:
            pieces.append(word)
    return pieces


def _csv_cell(value: Any) -> str:
    return guarded(value) if isinstance(value, str) else verbatim(value)
