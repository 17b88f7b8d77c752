"""Helion's `.meta.jsonl`. It has no timings, so importing it imports the CSV or trace beside it."""

from collections.abc import Iterator

from tunebase.formats.helion import csv, trace
from tunebase.formats.helion.side_files import CSV, TRACE, file_id, helion_files, side_file
from tunebase.formats.importing.entries import LogEntry
from tunebase.formats.io.source import InputFile


def detect(source: InputFile) -> bool:
    return {"run_id", "kernel_name", "input_shapes"} <= source.first_object.keys()


def read(source: InputFile) -> Iterator[LogEntry]:
    if file_id(source) in helion_files(source).done:
        source.repeats_another = True
        return
    if (described := entries_described_by(source)) is None:
        reason = f"Helion meta lines have no timings, and their {CSV} file is not beside them"
        source.skip(reason, sum(1 for _ in source.json_lines()))
    else:
        source.repeats_another = True  # The log beside it may have been read already.
        yield from described


def entries_described_by(meta: InputFile) -> Iterator[LogEntry] | None:
    for suffix, read_log in (CSV, csv.read), (TRACE, trace.read):
        if log := side_file(meta, suffix):
            return iter(()) if file_id(log) in helion_files(meta).done else read_log(log)
    return None
