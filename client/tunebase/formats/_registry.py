"""The formats by name. A format's module is imported only when it is used."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, BinaryIO

from tunebase._errors import TunebaseError

if TYPE_CHECKING:
    from tunebase.formats._selection import Selection

# Each module has `write(selection, file)`.
WRITABLE = {"parquet": "_parquet", "csv": "_table_csv", "jsonl": "_table_jsonl"}


def writer_for(name: str) -> Callable[["Selection", BinaryIO], None]:
    if name not in WRITABLE:
        raise TunebaseError(f"--to takes one of {', '.join(WRITABLE)}, not {name!r}.")
    write: Callable[[Selection, BinaryIO], None] = import_module(f"{__package__}.{WRITABLE[name]}").write
    return write
