"""Helion's `.meta.jsonl`. It has no timings: it stands for the searches that it describes."""

from collections.abc import Iterator

from tunebase.formats.helion import csv, trace
from tunebase.formats.helion.side_files import CSV, TRACE, command_of, place_of, side_file
from tunebase.formats.io.reading import Entry
from tunebase.formats.io.source import Source


def detect(source: Source) -> bool:
    return {"run_id", "kernel_name", "input_shapes"} <= source.first_object.keys()


def read(source: Source) -> Iterator[Entry]:
    if place_of(source) in command_of(source).done:
        return
    if (described := entries_described_by(source)) is None:
        reason = f"Helion meta lines have no timings, and their {CSV} file is not beside them"
        source.skip(reason, sum(1 for _ in source.json_lines()))
    else:
        yield from described


def entries_described_by(meta: Source) -> Iterator[Entry] | None:
    for suffix, read_log in (CSV, csv.read), (TRACE, trace.read):
        if log := side_file(meta, suffix):
            return iter(()) if place_of(log) in command_of(meta).done else read_log(log)
    return None
