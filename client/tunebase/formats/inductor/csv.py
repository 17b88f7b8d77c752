"""Inductor's `metric_table_kernel_autotune.csv`: a row for each config of a generated kernel."""

import codecs
import csv
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import BinaryIO

from tunebase._display.spreadsheets import guarded, unguarded
from tunebase._model.records import JsonObject, Result, Timing
from tunebase._tuners import inductor, triton_text
from tunebase._tuners.inductor_traits import TRAITS_FACT
from tunebase.formats.exporting.selection import Selection
from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.inductor.searches import UNTIMED, logged_time, milliseconds, outcome
from tunebase.formats.io.csv_rows import CsvRow
from tunebase.formats.io.source import InputFile

_HEADER = ("model_name", "kernel_path", "kernel_name", "triton_config", "latency_ms")


def _is_header(names: Sequence[str]) -> bool:
    return {"kernel_name", "triton_config", "latency_ms"} <= set(names)


def detect(source: InputFile) -> bool:
    return source.header(_is_header) is not None


def read(source: InputFile) -> Iterator[LogEntry]:
    read_module = lru_cache(maxsize=64)(inductor.read_generated_kernel)
    parse_config = lru_cache(maxsize=4096)(triton_text.parse_config)
    search_of = lru_cache(maxsize=1024)(_search_of)
    previous = None
    for row in source.rows(_is_header, "latency_ms"):
        with source.guard(row):
            name, path = unguarded(row["kernel_name"]), unguarded(row.get("kernel_path"))
            text, time_ms = row["triton_config"], _time(row)
            kernel, config = read_module(name, path), parse_config(text)
            if kernel.source is None:
                source.report.note(
                    f"{source.label}: the Python modules of some kernels cannot be read, so their size "
                    "hints and source are unknown."
                )
            result = Result(
                seq=row.index,
                kernel=kernel.name,
                kernel_hash=kernel.hash,
                kernel_path=path or None,
                kernel_source=None if kernel is previous else kernel.source,
                key=kernel.key,
                config=config,
                # Several modules can share a revision, which keeps one path, so export needs these.
                facts={"kernel_name": name, "kernel_path": path, "triton_config": text}
                | ({TRAITS_FACT: kernel.traits} if kernel.traits else {}),
                **outcome(time_ms),
            )
            previous = kernel
            model = unguarded(row.get("model_name"))
            yield LogEntry(search_of(model), result, row.number, [model, path, name, config, repr(time_ms)])


def _search_of(model: str) -> LoggedSearch:
    return LoggedSearch(
        tuner=inductor.TUNER, model=model or None, timing=Timing(statistic="min"), has_transient_keys=True
    )


def _time(row: CsvRow) -> float:
    if (time_ms := row.real("latency_ms")) is None:
        raise ValueError("latency_ms is empty")
    return milliseconds(time_ms)


def write(selection: Selection, file: BinaryIO) -> None:
    writer = csv.writer(codecs.getwriter("utf-8")(file), lineterminator="\n")
    writer.writerow(_HEADER)
    for _, results in selection.by_run():
        for result in results:
            if (time_ms := logged_time(result)) is None:
                selection.skip(UNTIMED)
            elif (cells := _text_cells(result)) is None:
                selection.skip("not a Triton config")
            else:
                writer.writerow([*(guarded(str(cell or "")) for cell in cells), f"{time_ms:.6f}"])


def _text_cells(result: JsonObject) -> list[str | None] | None:
    facts = (result["facts"] or {}) if result["tuner"] == inductor.TUNER else {}
    config = {name: value for name, value in result["config"].items() if name != "backend"}
    if "num_warps" not in config and "triton_config" not in facts:
        return None
    return [
        result["model"],
        facts.get("kernel_path", result["kernel_path"]),
        facts.get("kernel_name", result["kernel"]),
        facts.get("triton_config") or triton_text.config_text(config),
    ]
