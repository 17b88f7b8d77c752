"""The project's own table as JSON lines."""

from typing import BinaryIO

import msgspec

from tunebase.formats._selection import Selection
from tunebase.formats._table import flat_rows


def write(selection: Selection, file: BinaryIO) -> None:
    file.writelines(msgspec.json.encode(row) + b"\n" for row in flat_rows(selection))
