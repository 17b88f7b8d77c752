"""Tables as JSON lines or one JSON array: the project's own, and any other that flags describe."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from tunebase.formats.importing.entries import LogEntry
from tunebase.formats.io.csv_rows import folded
from tunebase.formats.io.json_items import JsonItem
from tunebase.formats.io.source import InputFile
from tunebase.formats.io.text import FormatError
from tunebase.formats.table.reading import TableReader, check_columns, flattened, is_table, roles_of

_ROWS_SEARCHED = 100
_ARRAY_OF_OBJECTS = re.compile(r"\s*\[\s*\{")
_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][+-]?\d+)?")


def detect(source: InputFile) -> bool:
    names = [folded(name) for name in _first_names(source)]
    if {"kernel", "status", "config"} <= {name.partition(".")[0] for name in names}:
        names.append("latency_ms")  # Rows that failed may have none.
    return is_table(names, source.flags.columns)


def read(source: InputFile) -> Iterator[LogEntry]:
    columns = source.flags.columns
    check_columns(_first_names(source), columns)
    table = TableReader(columns)
    latency = columns.latency or "latency_ms"
    for item in _rows(source):
        with source.guard(item):
            members = flattened(item.value)
            values = list(members.values())
            if isinstance(members.get(latency), str):  # It was made from CSV, with every number as text.
                roles = roles_of(tuple(members), columns)
                values = [
                    v if role.kind is str else _unquoted(v) for v, role in zip(values, roles, strict=True)
                ]
            yield table.entry(tuple(members), values, int(item.path[0]), item.number)


def _rows(source: InputFile) -> Iterator[JsonItem]:
    return source.json_items() if _ARRAY_OF_OBJECTS.match(source.head) else source.json_lines()


def _first_names(source: InputFile) -> list[str]:
    names: dict[str, Any] = {}
    if source.first_object or _ARRAY_OF_OBJECTS.match(source.head):
        with suppress(FormatError):
            for row in islice(_rows(source.quietly()), _ROWS_SEARCHED):
                names |= flattened(row.value) if isinstance(row.value, dict) else {}
    return list({folded(name): name for name in names}.values())


def _unquoted(value: Any) -> Any:
    if isinstance(value, str) and (number := _NUMBER.fullmatch(value)):
        return float(value) if any(number.groups()) else int(value)
    return value
