"""Prints rows as a table, JSON or CSV. Data goes to standard output, and notes to standard error."""

import csv
import json
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from tunebase._display.spreadsheets import guarded
from tunebase._display.values import text, verbatim
from tunebase.cli.options import Format

Row = Mapping[str, Any]

_PIPED_WIDTH = 100
_UNLIMITED = 10**9
# A Rich box with no borders, and dashes under the headings.
_HEADING_RULE = "    \n    \n -  \n" + "    \n" * 5


@dataclass(frozen=True)
class TerminalColumn:
    """A column of a table. One that `wraps` may be folded to fit a terminal; no cell is ever cut."""

    heading: str
    cell: Callable[[Row], str]
    is_numeric: bool = False
    wraps: bool = False


def member_column(
    name: str, heading: str = "", *, is_numeric: bool = False, wraps: bool = False
) -> TerminalColumn:
    """A column that shows one member of each row as it is."""
    return TerminalColumn(heading or name, lambda row: text(row.get(name)), is_numeric, wraps)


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
    """JSON and CSV stream every member of each row. A table shows `columns`, with rows grouped by `title`."""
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
    """Fold a line at spaces, and an overlong list at commas. Later lines start under the label's end."""
    margin, width = " " * (len(label) or indent), page_width()
    words = (word.replace(",", ", ") if len(margin + word) > width else word for word in line.split(" "))
    wrapper = textwrap.TextWrapper(width, label, margin, break_long_words=False, break_on_hyphens=False)
    print(wrapper.fill(" ".join(words)))


def table_lines(rows: Sequence[Row], columns: Sequence[TerminalColumn], width: int = _UNLIMITED) -> list[str]:
    """A table as text. Columns that wrap are folded at spaces to fit `width`, and no word is cut or split."""
    from rich.box import Box
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=Box(_HEADING_RULE, ascii=True), show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    cells = [[column.cell(row) for row in rows] for column in columns]
    for column, values in zip(columns, cells, strict=True):
        unbroken = chain.from_iterable(map(str.split, values)) if column.wraps else values
        table.add_column(
            Text(column.heading),
            justify="right" if column.is_numeric else "left",
            no_wrap=not column.wraps,
            min_width=max(map(cell_len, (column.heading, *unbroken))),
        )
    # Rich cuts cells to fit its console, so that is never narrower than the words need.
    needed = sum((column.min_width or 0) + 2 for column in table.columns) - 2
    # Rich shares the room equally, so a column whose longest word needs more is fixed at that word's width.
    folding = {place: each.min_width or 0 for place, each in enumerate(table.columns) if not each.no_wrap}
    for place, least in folding.items():
        if least * len(folding) > width - needed + sum(folding.values()):
            table.columns[place].width = least
    if rows and width == _UNLIMITED:  # Rich is slow for each cell, so a column that never folds is one cell.
        cells = [["\n".join(values)] for values in cells]
    for row_cells in zip(*cells, strict=True):
        table.add_row(*map(Text, row_cells))
    console = Console(width=max(width, needed), height=1)
    return [line.rstrip() for line in "".join(part.text for part in console.render(table)).split("\n")[:-1]]


def print_table(
    rows: Sequence[Row], columns: Sequence[TerminalColumn], *, folds_when_piped: bool = False
) -> None:
    """Piped, each row is one line. On a terminal, columns that wrap are folded to its width."""
    width = page_width() if folds_when_piped or sys.stdout.isatty() else _UNLIMITED
    print(*table_lines(rows, columns, width), sep="\n")


def _csv_cell(value: Any) -> str:
    return guarded(value) if isinstance(value, str) else verbatim(value)
