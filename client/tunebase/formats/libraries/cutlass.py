"""The CUTLASS profiler's CSV, as a file or at the end of its console output."""

import math
import re
from collections.abc import Iterator, Sequence

from tunebase._model.identity import canonical_json, text_hash
from tunebase._model.records import JsonObject, Result, Status, Timing
from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.io.csv_rows import CsvRow, folded
from tunebase.formats.io.numbers import NumberFormat
from tunebase.formats.io.source import InputFile
from tunebase.formats.io.text import FormatError
from tunebase.formats.libraries.cells import (
    check_spelling,
    is_left_to_column_flags,
    note_unused_column_flags,
    typed,
)

_OWN_COLUMNS = ("problem", "provider", "operationkind", "operation", "disposition", "status")
_CONSOLE = re.compile(r"^CSV Results:|^ *Provider: .*\n *OperationKind: ", re.M)
# These say that the output was not found wrong. Whether the kernel ran shows in its time.
_NO_VERDICT = ("passed", "not_verified", "not_run")
_FAILING_DISPOSITIONS = ("failed", "not_supported", "invalid_problem", "invalid")

# Any other argument is part of the problem, so a new one never makes unlike rows compete.
_is_config = re.compile(
    r"(split_k|cta|cluster|warps|inst|stagger|raster|swizzle)_\w+|stages|op_class|use_pdl"
    r"|iterator_algorithm|eq_gemm_provider|enable_sm90_mixed_dtype_shuffle_test"
).fullmatch
_is_fact = re.compile(r"m(in|ax)_cc|bytes|flops|flops/byte").fullmatch


def detect(source: InputFile) -> bool:
    if _CONSOLE.search(source.head):
        return True
    has_header = source.header(_is_header) is not None
    return has_header and not is_left_to_column_flags(source, _entries(source.quietly()))


def read(source: InputFile) -> Iterator[LogEntry]:
    check_spelling(source.header(_is_header), ("OperationKind",))
    note_unused_column_flags(source)
    return _entries(source)


def _is_header(names: Sequence[str]) -> bool:
    return {*_OWN_COLUMNS, "runtime"} <= set(names)


def _entries(source: InputFile) -> Iterator[LogEntry]:
    searches: dict[str, LoggedSearch] = {}
    is_console = _CONSOLE.search(source.head)
    for row in _console_rows(source) if is_console else source.rows(_is_header, "runtime"):
        with source.guard(row):
            start = row.names.index("problem")
            if row.names[start : start + len(_OWN_COLUMNS)] != _OWN_COLUMNS or "runtime" in row.names[:start]:
                raise FormatError(
                    "its columns were moved, so tags and arguments cannot be told apart. "
                    "Import the file as the CUTLASS profiler wrote it"
                )
            result = _result(row, start)
            tags = {name: text for name, text in zip(row.header[:start], row.values, strict=False) if name}
            if (label := canonical_json(tags)) not in searches:
                # Tags often tell GPUs apart, so rows with other tags are not known to share a device.
                origin = text_hash(canonical_json([tags, result.key, result.config, result.latency_ms]))
                searches[label] = LoggedSearch(
                    tuner="cutlass_profiler",
                    timing=Timing(statistic="mean"),
                    tags=tags or None,
                    origin=f"import-{origin[:16]}" if tags else None,
                )
            yield LogEntry(searches[label], result, row.number)


def _console_rows(source: InputFile) -> Iterator[CsvRow]:
    """The rows of each table. One follows the long reports of each kind of operation."""
    header: tuple[str, ...] = ()
    names = header
    numbers = NumberFormat((), ",")
    index = 0
    for line in source.lines():
        cells = [cell.strip() for cell in line.text.split(",")]
        if "OperationKind" in cells and _is_header([folded(cell) for cell in cells]):
            header, names = tuple(cells), tuple(map(folded, cells))
        elif (
            len(cells) > len(_OWN_COLUMNS)
            and dict(zip(names, cells, strict=False)).get("problem", "").isdigit()
        ):
            yield CsvRow(line.number, index, header, names, cells, numbers, line.may_be_cut)
            index += 1
    if not header:
        raise FormatError(
            "the CUTLASS profiler's output has no table under `CSV Results:`. Import the file that its "
            "--output named, or all that it printed"
        )


def _result(row: CsvRow, start: int) -> Result[JsonObject]:
    key: JsonObject = {}
    config: JsonObject = {"operation": row["operation"]}
    facts: JsonObject = {}
    measured = row.names[row.names.index("runtime") :]
    for title, name, text in list(zip(row.header, row.names, row.fitted(), strict=True))[start:]:
        if text and name not in (*_OWN_COLUMNS, "runtime"):
            part = config if _is_config(name) else facts if _is_fact(name) or name in measured else key
            part[title] = typed(text, row.numbers.parse)
    if not (row["provider"] and row["operationkind"]):
        raise ValueError("Provider or OperationKind is empty")
    if row["provider"].lower() != "cutlass":
        # The row repeats the name and tiles of the CUTLASS kernel that it was run beside.
        facts, config = facts | config, {}
    disposition, launch, runtime = folded(row["disposition"]), folded(row["status"]), row.real("runtime")
    runtime = runtime if runtime is not None and 0 < runtime < math.inf else None
    status = _status(disposition, launch, is_timed=runtime is not None)
    if status != "ok" and runtime:
        facts["runtime_ms"] = runtime
    return Result(
        seq=row.index,
        kernel=row["operationkind"],
        key=key,
        config={"provider": row["provider"]} | config,
        status=status,
        source_status=disposition,
        latency_ms=runtime if status == "ok" else None,
        checked={"passed": True, "incorrect": True, "not_verified": False}.get(disposition),
        error=None if status == "ok" else f"Disposition: {disposition}, Status: {launch}",
        facts=facts or None,
    )


def _status(disposition: str, launch: str, *, is_timed: bool) -> Status:
    """`Disposition` is the verdict on the output, and `Status` says only whether the launch worked."""
    if disposition == "incorrect":
        return "wrong_result"
    if disposition not in (*_NO_VERDICT, *_FAILING_DISPOSITIONS):
        known = ", ".join([*_NO_VERDICT, "incorrect", *_FAILING_DISPOSITIONS])
        raise ValueError(f"Disposition is one of {known}, not {disposition[:40]!r}")
    if launch.endswith("internal"):
        return "runtime_error"
    if disposition == "not_run" and not is_timed and launch in ("success", "invalid"):
        return "skipped"
    if disposition in _FAILING_DISPOSITIONS or launch != "success":
        return "failed"
    return "ok" if is_timed else "skipped"
