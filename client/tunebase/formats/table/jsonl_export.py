"""Writes the project's own table as JSON lines."""

from typing import BinaryIO

import msgspec

from tunebase.formats.exporting.selection import Selection


def write(selection: Selection, file: BinaryIO) -> None:
    file.writelines(msgspec.json.encode(row) + b"\n" for row in selection.flat_rows())
