"""The formats by name. A format's module is imported only when it is used."""

from collections.abc import Callable, Iterator
from importlib import import_module
from typing import TYPE_CHECKING, BinaryIO, Protocol, cast

from tunebase._model.errors import TunebaseError

if TYPE_CHECKING:
    from tunebase.formats.exporting.selection import Selection
    from tunebase.formats.importing.entries import LogEntry
    from tunebase.formats.io.source import InputFile

# Each module is a `FormatReader`. Detection tries them in this order, and a command imports its files in this
# order. So where several formats log the same search, the one with the most detail comes first.
READABLE = {
    "helion-csv": "helion.csv",
    "helion-trace": "helion.trace",
    "helion-meta": "helion.meta",
    "helion-search-space": "helion.search_space",
    "triton": "triton.cache",
    "kernel-tuner": "kernel_tuner.cache",
    "t4": "kernel_tuner.t4",
    "dejavu": "triton.dejavu",
    "lightllm": "serving.lightllm",
    "vllm-gemm": "serving.gemm_configs",
    "vllm-moe": "serving.moe_configs",
    "tunableop": "libraries.tunableop",
    "aiter": "libraries.aiter",
    "cutlass": "libraries.cutlass",
    "inductor-csv": "inductor.csv",
    "inductor-jsonl": "inductor.jsonl",
    "inductor-mm": "inductor.mm",
    "autoheuristic": "inductor.autoheuristic",
    "helion-aot": "helion.aot",
    "csv": "table.csv",
    "jsonl": "table.jsonl",
    # These are last, since they look through the whole file.
    "job-output": "job_output",
    "inductor-console": "inductor.console",
    "inductor-debug": "inductor.debug_log",
    "triton-print": "triton.printed",
}

# Each module has `write(selection, file)`, but the archive's, which takes a folder in place of the file.
WRITABLE = {
    "parquet": "table.parquet",
    "archive": "exporting.archive.update",
    "csv": "table.csv_export",
    "jsonl": "table.jsonl_export",
    "inductor-csv": "inductor.csv",
    "inductor-jsonl": "inductor.jsonl",
    "helion-csv": "helion.csv",
    "t4": "kernel_tuner.t4",
    "tunableop": "libraries.tunableop_export",
    "bundle": "bundle",
    "inductor-table": "inductor.lookup_table",
    "vllm-moe": "serving.moe_export",
    "sglang-moe": "serving.sglang_moe_export",
    "vllm-gemm": "serving.gemm_export",
    "sglang-gemm": "serving.sglang_gemm_export",
}


class FormatReader(Protocol):
    """The module of a format that can be imported."""

    def detect(self, source: "InputFile") -> bool: ...

    def read(self, source: "InputFile") -> Iterator["LogEntry"]: ...


def writer_for(name: str) -> Callable[["Selection", BinaryIO], None]:
    if name not in WRITABLE:
        raise TunebaseError(f"--to takes one of {', '.join(WRITABLE)}, not {name!r}.")
    write: Callable[[Selection, BinaryIO], None] = import_module(f"{__package__}.{WRITABLE[name]}").write
    return write


def reader_for(name: str) -> FormatReader:
    if name not in READABLE:
        raise TunebaseError(f"--from takes one of {', '.join(READABLE)}, not {name!r}.")
    return cast(FormatReader, import_module(f"{__package__}.{READABLE[name]}"))
