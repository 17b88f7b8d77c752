"""Reads and imports files in this process, as `tunebase import` does."""

import json
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import msgspec

from tunebase._http.destination import resolve
from tunebase._model.encoding import encode_result
from tunebase.formats.import_files import detect, import_files
from tunebase.formats.importing.upload import ImportUploader
from tunebase.formats.io.flags import ImportFlags
from tunebase.formats.io.report import ImportReport
from tunebase.formats.io.source import InputFile
from tunebase.formats.registry import reader_for


@dataclass
class Read:
    """`results` are dicts in the wire format, before flags; `faults` are the messages of bad rows."""

    format: str
    entries: list
    searches: list
    results: list
    faults: list
    skipped: dict


def read_file(path, format=None, **flags):
    """What the reader makes of a file, with no server."""
    faults = []
    source = InputFile(Path(path), ImportFlags(**flags), ImportReport(faults.append), {})
    format = format or detect(source.quietly())
    assert format, f"no reader detects {path}"
    entries = list(reader_for(format).read(source))
    results = [_on_the_wire(entry.result) for entry in entries if entry.result]
    searches = list(dict.fromkeys(entry.search for entry in entries))
    return Read(format, entries, searches, results, faults, dict(source.report.skipped))


def _on_the_wire(result):
    named = msgspec.structs.replace(result, kernel=result.kernel or "unnamed")
    return msgspec.json.decode(encode_result(named)) | {"kernel": result.kernel}


def import_into(server, *paths, format=None, token=None, **flags):
    """The report: `stored`, `already_there`, `skipped`, `bad_rows`, `faults` (counts) and `messages`."""
    messages = []
    report = ImportReport(messages.append)
    with closing(ImportUploader(resolve(server.url, token))) as uploader:
        import_files([str(path) for path in paths], format, ImportFlags(**flags), uploader, report)
    report.messages = messages
    return report


def written(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(document if isinstance(document, str) else json.dumps(document, indent=1))
    return path


def outcomes(read):
    return [(result["status"], result.get("latency_ms")) for result in read.results]
