"""Tables as CSV: the project's own, and any other that flags describe."""

import ast
import json
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from tunebase._display.spreadsheets import unguarded
from tunebase._model.storable import storable
from tunebase.formats.importing.entries import LogEntry
from tunebase.formats.io.csv_rows import folded
from tunebase.formats.io.flags import ColumnFlags
from tunebase.formats.io.numbers import NumberFormat, narrowed
from tunebase.formats.io.source import InputFile
from tunebase.formats.table.reading import (
    ABSENT,
    ColumnRole,
    TableReader,
    check_columns,
    is_table,
    roles_of,
    without_unit,
)

_WORDS = {"true": True, "false": False, "null": None, "none": None}
_IDENTIFYING = ("key", "config", "specialization")
_NO_NUMBER = ("na", "n/a", "#n/a", "-", "null", "none")


def detect(source: InputFile) -> bool:
    is_header = partial(is_table, columns=source.flags.columns)
    return not source.first_object and source.header(is_header) is not None


def read(source: InputFile) -> Iterator[LogEntry]:
    columns = source.flags.columns
    is_header = partial(is_table, columns=columns)
    header = source.header(is_header)
    if header:
        check_columns(header.names, columns)
    # In an export, spaces and colour codes belong to the text of an error.
    is_export = (
        header is not None and "config_hash" in header.names and _has_exported_header(source, header.names)
    )
    table = TableReader(columns)
    for row in source.rows(is_header, columns.latency or "latency_ms", verbatim=is_export):
        roles = roles_of(row.header, columns)
        with source.guard(row):
            values = [
                _value(cell, name, role, row.numbers, columns) if cell else ABSENT
                for cell, name, role in zip(row.fitted(), row.names, roles, strict=True)
            ]
            yield table.entry(row.header, values, row.index, row.number)


def _has_exported_header(source: InputFile, names: tuple[str, ...]) -> bool:
    return source.first_raw_line().rstrip("\r\n") == ",".join(names)


def _value(cell: str, name: str, role: ColumnRole, numbers: NumberFormat, columns: ColumnFlags) -> Any:
    if role.kind is str or (role.group in _IDENTIFYING and numbers.is_list(name, cell)):
        return unguarded(cell)
    if role.group == "result" and role.member == "latency_ms":
        cell = without_unit(cell, columns)
    value = _parsed_once(cell, numbers) if len(cell) <= 64 else _parsed(cell, numbers)
    if role.kind in (int, float):
        if folded(cell) in _NO_NUMBER:
            return ABSENT
        if isinstance(value, str):
            value = numbers.parse(cell)
        if type(value) not in (int, float):
            raise ValueError(f"{role.member} is not a number: {cell[:80]!r}")
        return int(value) if role.kind is int and float(value).is_integer() else value
    return bool(value) if role.kind is bool and value in (0, 1) else value


def _parsed(cell: str, numbers: NumberFormat) -> Any:
    if cell[0] in '[{"':
        with suppress(ValueError):
            return json.loads(cell)
    if cell[0] in "[{(":
        with suppress(ValueError, SyntaxError, TypeError, MemoryError):
            return storable(ast.literal_eval(narrowed(cell)))
    if cell[0].isalpha():
        return _WORDS.get(cell.lower(), cell)
    number = numbers.parse(cell)
    return unguarded(cell) if number is None else number


_parsed_once = lru_cache(maxsize=4096)(_parsed)
