"""The formats by name. A format's module is imported only when it is used."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, BinaryIO, cast

from tunebase._errors import TunebaseError

if TYPE_CHECKING:
    from tunebase.formats._reading import Reader
    from tunebase.formats._selection import Selection

# Each module has `detect(source)` and `read(source)`. Detection tries them in this order, and one command
# imports its files in this order too: of the side files of one search, list the fullest first.
READABLE = {
    "helion-csv": "_helion_csv",
    "helion-trace": "_helion_trace",
    "helion-meta": "_helion_meta",
    "helion-search-space": "_helion_search_space",
    "triton": "_triton_cache",
    "kernel-tuner": "_kernel_tuner",
    "t4": "_t4",
    "dejavu": "_dejavu",
    "vllm-moe": "_moe_configs",
    "inductor-csv": "_inductor_csv",
    "inductor-jsonl": "_inductor_jsonl",
    "inductor-mm": "_inductor_mm",
    "csv": "_table_csv",
    "jsonl": "_table_jsonl",
    "inductor-console": "_inductor_console",  # Last, since it looks through the whole file.
}

# Each module has `write(selection, file)`.
WRITABLE = {
    "parquet": "_parquet",
    "csv": "_table_csv",
    "jsonl": "_table_jsonl",
    "inductor-csv": "_inductor_csv",
    "inductor-jsonl": "_inductor_jsonl",
    "helion-csv": "_helion_export",
    "t4": "_t4_export",
    "bundle": "_bundle",
    "vllm-moe": "_moe_export",
}


def writer_for(name: str) -> Callable[["Selection", BinaryIO], None]:
    if name not in WRITABLE:
        raise TunebaseError(f"--to takes one of {', '.join(WRITABLE)}, not {name!r}.")
    write: Callable[[Selection, BinaryIO], None] = import_module(f"{__package__}.{WRITABLE[name]}").write
    return write


def reader_for(name: str) -> "Reader":
    if name not in READABLE:
        raise TunebaseError(f"--from takes one of {', '.join(READABLE)}, not {name!r}.")
    return cast("Reader", import_module(f"{__package__}.{READABLE[name]}"))
