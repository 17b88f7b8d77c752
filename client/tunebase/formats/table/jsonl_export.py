"""Writes the project's own table as JSON lines."""

from collections.abc import Iterable
from typing import BinaryIO

import msgspec

from tunebase._api.table.pages import ResultColumn, with_text_times
from tunebase.formats.exporting.selection import Selection


def write(selection: Selection, file: BinaryIO) -> None:
    for page in selection.table_pages():
        columns = with_text_times(page, "measured_at")
        rows = zip(*(_members(name, column) for name, column in columns.items()), strict=True)
        file.writelines(b"{%b}\n" % b",".join(filter(None, row)) for row in rows)


def _members(name: str, column: ResultColumn) -> Iterable[bytes]:
    """What the column adds to each row's object, as JSON without the braces."""
    encode = msgspec.json.encode
    if name.endswith("."):
        objects = ({name + member: each[member] for member in each or ()} for each in column.values)
        return column.spread([encode(each)[1:-1] for each in objects])
    start = encode(name) + b":"
    return column.spread([start + encode(value) for value in column.values])
