"""Tables as JSON lines: the project's own, and any other that flags describe."""

from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO

import msgspec

from tunebase.formats._csv_rows import folded
from tunebase.formats._reading import Entry
from tunebase.formats._selection import Selection
from tunebase.formats._source import Source
from tunebase.formats._table import flat_rows
from tunebase.formats._table_reading import TableReader, check_columns, flattened, is_table

_ROWS_SEARCHED = 1000


def detect(source: Source) -> bool:
    names = [folded(name) for name in flattened(source.first_object)]
    columns = source.flags.columns
    if columns.latency:
        rows = islice(source.quietly().json_lines(), _ROWS_SEARCHED if names else 0)
        return any(is_table([folded(name) for name in flattened(row.value)], columns) for row in rows)
    if {"kernel", "status"} <= set(names):  # A first row that failed may have no latency.
        return "latency_ms" in names or any(name.startswith("config.") for name in names)
    return is_table(names, columns)


def read(source: Source) -> Iterator[Entry]:
    columns = source.flags.columns
    check_columns(list(flattened(source.first_object)), columns)
    table = TableReader(columns)
    for item in source.json_lines():
        with source.guard(item):
            members = flattened(item.value)
            yield table.entry(tuple(members), list(members.values()), int(item.path[0]), item.number)


def write(selection: Selection, file: BinaryIO) -> None:
    file.writelines(msgspec.json.encode(row) + b"\n" for row in flat_rows(selection))
