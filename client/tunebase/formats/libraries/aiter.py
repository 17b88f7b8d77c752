"""AITER's tuned CSVs: GEMMs, batched GEMMs, fused MoE layers and its other ops.

Every kind has the columns of the GPU and of the problem first, then those of the config and the time.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from tunebase._model.identity import canonical_json
from tunebase._model.records import Device, JsonObject, Result
from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.io.csv_rows import CsvRow, folded
from tunebase.formats.io.source import InputFile
from tunebase.formats.io.text import FormatError
from tunebase.formats.libraries.cells import (
    check_spelling,
    is_left_to_column_flags,
    note_unused_column_flags,
    typed,
)
from tunebase.formats.libraries.row_order import in_any_order, seq_of

_TUNER = "aiter"
_GPU = ("gfx", "cu_num")
_TIMES = ("us", "total_us")
_ERROR_RATIOS = ("errratio", "err_ratio")
# The tuner's default for the share of output values that may be wrong.
_MOST_ERROR_RATIO = 0.05
_MOE = {"token", "model_dim", "inter_dim"}
# Early files do not record the GPU. Anyone's table may have `gfx` and `us`, so those prove nothing.
_OWN_COLUMNS = (
    {"cu_num"},
    {"gfx", "libtype"},
    {"kernelid", "splitk", "kernelname"},
    {"m", "n", "k", "outdtype", "splitk"},
    _MOE,
)
_NO_VALUE = ("", "none", "nan")

_is_config = re.compile(
    r"libtype|kernel_?(id|name)\d?|solidx|split_?k\d?|ksplit|block_m|tile_[mnk]|bv|run_1stage|xbf16|flat|tag"
).fullmatch
_is_fact = re.compile(r"us\d|us_\w+|err\w*|tflops|bw|_.*|unnamed:.*").fullmatch
# A merge of files puts the columns that one of them lacked at the end.
_is_key = re.compile(
    r"[bmnk]|token|\w+_dim|expert|topk|\w+_type|\w*dtype\w*|use_\w+|doweight_stage1|bias|scaleab|bpreshuffle"
).fullmatch
# Files for one model have its name before or after this.
_OP_IN_NAME = re.compile(r"(?:\w*_)?((?:a\d+w\d+|bf16)\w*?)_tuned(_(?:batched_)?(?:gemm|bmm|conv\dd))")


def detect(source: InputFile) -> bool:
    if source.header(_is_header) is None:
        if "untuned" in source.name and source.header(_lists_shapes):
            raise FormatError("it lists shapes that AITER has not tuned. Import the tuned file instead")
        return False
    return not is_left_to_column_flags(source, _entries(source.quietly(), {}, Counter()))


def read(source: InputFile) -> Iterator[LogEntry]:
    check_spelling(source.header(_is_header), (*_GPU, *_TIMES, *_MOE))
    note_unused_column_flags(source)
    searches: dict[str, LoggedSearch] = {}
    entries = _entries(source.quietly(), searches, Counter())
    rows = Counter(_problem(entry.search, entry.result) for entry in entries if entry.result)
    return in_any_order(source, _TUNER, lambda file: _entries(file, searches, rows))


def _is_header(names: Sequence[str]) -> bool:
    has = set(names)
    is_aiter = any(has >= own for own in _OWN_COLUMNS)
    # People write MoE files with no times, to choose kernels by hand.
    is_tuned = not has.isdisjoint(_TIMES) or has >= {*_MOE, "kernelname1"}
    return is_aiter and is_tuned and any(map(_is_config, names))


def _lists_shapes(names: Sequence[str]) -> bool:
    is_of_shapes = set(names) >= {"m", "n", "k"} or set(names) >= _MOE
    return is_of_shapes and not any(map(_is_config, names)) and not any(map(_is_fact, names))


def _entries(source: InputFile, searches: dict[str, LoggedSearch], rows: Counter[str]) -> Iterator[LogEntry]:
    """`rows` says how many rows each problem has."""
    header = source.header(_is_header)
    names = [folded(name) for name in header.names] if header else []
    for row in source.rows(_is_header, _time_column(names)):
        with source.guard(row):
            device = _device(row)
            gpu = device.name or "" if device else ""
            result = _result(row, gpu)
            if gpu not in searches:
                kernel = _kernel(source.name, row.names)
                searches[gpu] = LoggedSearch(tuner=_TUNER, device=device, default_kernel=kernel)
            # A winner has passed whatever limit its tuner was given. A file of all candidates has the others.
            if rows[_problem(searches[gpu], result)] > 1:
                _check_error_ratio(row, result)
            yield LogEntry(searches[gpu], result, row.number, result.seq)


def _time_column(names: Sequence[str]) -> str:
    return next((name for name in _TIMES if name in names), "us")


def _problem(search: LoggedSearch, result: Result[JsonObject]) -> str:
    return canonical_json([search.device and search.device.name, result.key])


def _device(row: CsvRow) -> Device | None:
    """Models with one architecture differ in their compute units, so AITER tunes for each pair."""
    arch = None if row.get("gfx").lower() in _NO_VALUE else row["gfx"].lower()
    units = None if row.get("cu_num").lower() in _NO_VALUE else row.integer("cu_num")
    if arch and not arch.startswith("gfx"):
        raise ValueError(f"gfx is not an architecture: {arch[:40]!r}")
    if not units:
        return Device(name=arch, arch=arch) if arch else None
    return Device(name=f"{arch or 'AMD GPU'} ({units} CUs)", arch=arch)


def _kernel(file_name: str, names: Sequence[str]) -> str | None:
    if set(names) >= _MOE:
        return "grouped_fmoe" if "tile_m" in names else "fmoe"
    if op := _OP_IN_NAME.match(file_name):
        return op[1] + op[2]
    if {"solidx", "dtype"} <= set(names):
        return "bf16_gemm"
    words = Path(file_name).stem.split("_")
    return "_".join(word for word in words if word != "tuned") if "tuned" in words and words[2:] else None


def _result(row: CsvRow, gpu: str) -> Result[JsonObject]:
    key: JsonObject = {}
    config: JsonObject = {}
    facts: JsonObject = {}
    time = _time_column(row.names)
    # Where a column goes that is not known by its name.
    by_place = key
    for title, name, text in zip(row.header, row.names, row.fitted(), strict=True):
        by_place = facts if name == time else config if by_place is key and _is_config(name) else by_place
        if name != time and name not in _GPU and text.lower() not in _NO_VALUE and title:
            part = config if _is_config(name) else facts if _is_fact(name) else by_place
            (key if _is_key(name) else part)[title] = typed(text, row.numbers.parse)
    if not key:
        raise ValueError("it has no shape")
    us = row.real(time)
    is_failure = us is not None and not 0 <= us < math.inf
    # Dividing would leave a remainder such as 0.0054049000000000005.
    latency_ms = float(f"{us / 1000:.15g}") if us and not is_failure else None
    return Result(
        seq=seq_of([gpu, key, config, latency_ms, is_failure]),
        kernel="",
        key=key,
        config=config,
        status="failed" if is_failure else "ok" if latency_ms else "selected",
        latency_ms=latency_ms,
        source_status=f"{time}={us:g}" if is_failure else None,
        error=("Too slow" if us == math.inf else "Unsupported or failed") if is_failure else None,
        facts=facts or None,
    )


def _check_error_ratio(row: CsvRow, result: Result[JsonObject]) -> None:
    ratio = max(row.real(name) or 0 for name in _ERROR_RATIOS)
    if result.latency_ms is not None and ratio > _MOST_ERROR_RATIO:
        result.facts = (result.facts or {}) | {"runtime_ms": result.latency_ms}
        result.status, result.latency_ms, result.checked = "wrong_result", None, True
        result.error = f"The error ratio {ratio:g} is above AITER's default limit of {_MOST_ERROR_RATIO}"
