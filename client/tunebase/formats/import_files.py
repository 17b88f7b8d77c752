"""Finds the files that the arguments name, detects their formats, and imports them."""

import glob
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from tunebase._display.values import counted
from tunebase._model.errors import TunebaseError
from tunebase.formats.importing.importer import FileImport
from tunebase.formats.importing.queue import SearchQueue
from tunebase.formats.importing.upload import ImportUploader
from tunebase.formats.io.flags import ImportFlags
from tunebase.formats.io.report import ImportReport
from tunebase.formats.io.source import ROW_FAULTS, InputFile, described
from tunebase.formats.io.text import FormatError
from tunebase.formats.registry import READABLE, reader_for
from tunebase.formats.table.reading import column_names, why_no_table

_UNKNOWN = (
    "its format is not known. For a table, name its columns with --latency-column, --latency-unit, "
    "--key-column and --config-column"
)


class _InputPath(NamedTuple):
    path: Path
    # It came from a folder or glob, so an unknown format is not an error.
    was_found: bool


def detect(source: InputFile) -> str | None:
    for name in READABLE:
        try:
            if reader_for(name).detect(source):
                return name
        except ROW_FAULTS:
            continue
    return None


def import_files(
    arguments: Sequence[str],
    format_name: str | None,
    flags: ImportFlags,
    uploader: ImportUploader,
    report: ImportReport,
    advance: Callable[[int], None] = lambda count: None,
) -> None:
    if format_name is not None:
        reader_for(format_name)
    named = {file.path.resolve(): file for argument in arguments for file in _files_of(argument)}
    memo: dict[str, Any] = {}
    plan: list[tuple[str, InputFile]] = []
    with ExitStack() as copies:
        for path, was_found in named.values():
            if path.is_file() and str(path) != "-":
                source = InputFile(path, flags, report, memo)
            else:
                source = InputFile(_copy_of(path, copies), flags, report, memo, is_stream=True)
            try:
                plan.append((_format_of(source.quietly(), format_name, was_found), source))
            except FormatError as error:
                if was_found:
                    report.passed_over.append(source.label)
                else:
                    report.fault(source.label, None, str(error))
            except OSError as error:
                report.fault(source.label, None, error.strerror or str(error))
        queue = SearchQueue(uploader, advance)
        report.files += len(plan)
        plan.sort(key=lambda step: list(READABLE).index(step[0]))
        plan.reverse()
        file_names = _names_of([source.path for _, source in plan if source.path])
        while plan:
            name, source = plan.pop()
            source.stored_runs = partial(uploader.stored, "runs")
            file_import = FileImport(source, name, file_names.get(source.path), queue)
            _import_one(source, name, file_import)
            # A reader may look among the stored runs for those of another format.
            if not plan or plan[-1][0] != name:
                queue.drain()


def _import_one(source: InputFile, format_name: str, file_import: FileImport) -> None:
    report = source.report
    faults, skipped = report.faults, report.skipped.copy()
    try:
        file_import.take(reader_for(format_name).read(source))
    except FormatError as error:
        report.fault(source.label, error.line, str(error))
    except ROW_FAULTS as error:
        report.fault(source.label, None, f"it cannot be read as {format_name}: {described(error)}")
    if not (file_import.has_entries or source.repeats_another or report.faults > faults):
        own = (report.skipped - skipped).most_common()
        why = "; ".join(f"skipped {counted(count, 'row')}: {reason}" for reason, count in own)
        report.fault(source.label, None, f"nothing could be read as {format_name}: {why or 'it has no rows'}")
    file_import.flush()


def _names_of(files: list[Path]) -> dict[Path | None, str]:
    """Each file's path from the folder that holds them all, since tuners give every log the same name."""
    whole = {file: Path(os.path.abspath(file)) for file in files}  # noqa: PTH100
    top = Path(os.path.commonpath([path.parent for path in whole.values()] or [Path("/")])).parent
    return {file: path.relative_to(top).as_posix() for file, path in whole.items()}


def _format_of(source: InputFile, forced: str | None, was_found: bool) -> str:
    if not source.head.strip():
        raise FormatError("it is empty")
    if forced is not None and (not was_found or reader_for(forced).detect(source)):
        return forced
    if forced is None and (name := detect(source)):
        return name
    # List the columns only for JSON: any line of text with a comma looks like a CSV header.
    columns = f". Its columns are: {column_names(source)}" if source.first_object else ""
    raise FormatError(why_no_table(source) or _UNKNOWN + columns)


def _files_of(argument: str) -> Iterator[_InputPath]:
    path = Path(argument).expanduser()
    if argument == "-" or (path.exists() and not path.is_dir()):
        yield _InputPath(path, was_found=False)
        return
    matches = [str(path)] if path.exists() else sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207
    if not matches:
        raise TunebaseError(f"There is no file or folder {argument}. Nothing was imported.")
    for match in map(Path, matches):
        if match.is_file():
            yield _InputPath(match, was_found=True)
        for folder, inner, names in os.walk(match):
            inner[:] = sorted(name for name in inner if name != ".git")
            files = (Path(folder, name) for name in sorted(names))
            yield from (_InputPath(file, was_found=True) for file in files if file.is_file())


def _copy_of(stream: Path, copies: ExitStack) -> Path:
    """Standard input or a pipe, in a temporary file, since readers may pass over it more than once."""
    copy = copies.enter_context(tempfile.NamedTemporaryFile(prefix="tunebase-import-"))  # noqa: SIM115
    with nullcontext(sys.stdin.buffer) if str(stream) == "-" else stream.open("rb") as file:
        shutil.copyfileobj(file, copy)
    copy.flush()
    return Path(copy.name)
