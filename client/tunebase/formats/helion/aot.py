"""Helion AOT's `measurements_HARDWARE.csv`: each collected config's timing on each shape."""

import json
import math
import re
from collections.abc import Iterator, Sequence

from tunebase._model.records import JsonObject, Result
from tunebase._tuners import helion
from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.io.csv_rows import CsvRow
from tunebase.formats.io.source import InputFile

_READ = {"kernel_name", "config", "shape_features", "timing_ms"}
_NAME = re.compile(
    r"measurements_(?P<id>(?P<kind>cuda|rocm|xpu|tpu)_(?P<name>.+)_(?P<version>\d+\.[\w.+-]+))\.(?i:csv)"
)


def _is_header(names: Sequence[str]) -> bool:
    return _READ | {"shape_hash"} <= set(names)


def detect(source: InputFile) -> bool:
    return not source.flags.columns.latency and source.header(_is_header) is not None


def read(source: InputFile) -> Iterator[LogEntry]:
    search = _search(source)
    for row in source.rows(_is_header, "timing_ms"):
        with source.guard(row):
            if (time_ms := row.real("timing_ms")) is None:
                raise ValueError("timing_ms is empty")
            is_timed = math.isfinite(time_ms) and time_ms != 0
            result = Result(
                seq=row.index,
                kernel=row["kernel_name"],
                key=_object(row, "shape_features") or {"shape_hash": row["shape_hash"]},
                config=helion.config(_object(row, "config")),
                status="ok" if is_timed else "failed",
                source_status=None if is_timed else f"{time_ms:g}",
                latency_ms=time_ms if is_timed else None,
                facts={name: cell for name, cell in row.cells.items() if cell and name not in _READ},
            )
            content = [result.kernel, result.key, result.config, repr(time_ms)]
            yield LogEntry(search, result, row.number, content)


def _search(source: InputFile) -> LoggedSearch:
    search = LoggedSearch(tuner=helion.TUNER, algorithm="aot")
    search.facts = {}
    # Helion leaves out the configs that fail, so only a file that has one is known to report them.
    rows = source.quietly().rows(_is_header, "timing_ms")
    if not any(cell.lower() in ("inf", "nan") for row in rows for cell in row.values):
        search.facts["reports_failures"] = False
    if named := _NAME.fullmatch(source.name):
        search.facts["hardware_id"] = named["id"]
        if named["kind"] in ("cuda", "rocm"):
            search.versions = {named["kind"]: named["version"]}
        if named["kind"] != "rocm":  # There the name is only an architecture, which several models share.
            search.device = helion.device(named["name"].replace("_", " "))
    return search


def _object(row: CsvRow, name: str) -> JsonObject:
    text = row[name]
    try:
        value = json.loads(text)
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise ValueError(f"{name} is not a JSON object: {text[:80]!r}")
    return value
