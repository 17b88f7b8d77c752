"""Prints rows as a table, JSON or CSV. Data goes to standard output, and notes to standard error."""

import csv
import json
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from tunebase._display.labels import distinct_labels, without_hashes
from tunebase._display.shapes import readable_shape
from tunebase._display.spreadsheets import guarded
from tunebase._display.values import latency, text, verbatim
from tunebase.cli.options import Format

Row = Mapping[str, Any]

_PIPED_WIDTH = 100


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


def latency_column(name: str, heading: str) -> TerminalColumn:
    return TerminalColumn(heading, lambda row: latency(row.get(name)), is_numeric=True)


def note(message: str) -> None:
    print(message, file=sys.stderr)


def print_rows(
    rows: Iterable[Row],
    output: Format,
    columns: Sequence[TerminalColumn],
    *,
    title: Callable[[Row], str] | None = None,
    if_empty: str = "No rows.",
    folds_when_piped: bool = False,
) -> None:
    """JSON and CSV stream every member of each row. A table shows `columns`, with rows grouped by `title`."""
    rows = iter(rows)
    if output is Format.json:
        print_json(rows)
    elif output is Format.csv:
        if (first := next(rows, None)) is not None:
            print_csv(list(first), ([row.get(name) for name in first] for row in chain([first], rows)))
    else:
        for part in titled_groups(rows, title or (lambda _: ""), if_empty):
            filled = [column for column in columns if any(map(column.cell, part))]
            print_table(part, filled, folds_when_piped=folds_when_piped)


def titled_groups(rows: Iterable[Row], title: Callable[[Row], str], if_empty: str) -> Iterator[list[Row]]:
    """Print each title, which may have several lines, and yield the rows that go under it."""
    groups: dict[str, list[Row]] = {}
    for row in map(_with_readable_key, rows):
        groups.setdefault(title(row), []).append(row)
    if not groups:
        note(if_empty)
    for number, (stored, shown) in enumerate(distinct_labels(groups, without_hashes).items()):
        print("\n" * bool(number), end="")
        for line in shown.split("\n") if shown else ():
            print_wrapped(line, indent=4 if line.startswith(" ") else 2)
        yield groups[stored]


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


def table_lines(
    rows: Sequence[Row], columns: Sequence[TerminalColumn], width: int | None = None
) -> list[str]:
    from tunebase.cli.render.layout import ColumnText, laid_out

    texts = [ColumnText(c.heading, list(map(c.cell, rows)), c.is_numeric, c.wraps) for c in columns]
    return list(laid_out(texts, width))


def print_table(
    rows: Sequence[Row], columns: Sequence[TerminalColumn], *, folds_when_piped: bool = False
) -> None:
    """Piped, each row is one line. On a terminal, columns that wrap are folded to its width."""
    width = page_width() if folds_when_piped or sys.stdout.isatty() else None
    print(*table_lines(rows, columns, width), sep="\n")


def _with_readable_key(row: Row) -> Row:
    return {**row, "key": readable_shape(row.get("kernel"), row["key"])} if row.get("key") else row


def _csv_cell(value: Any) -> str:
    return guarded(value) if isinstance(value, str) else verbatim(value)
