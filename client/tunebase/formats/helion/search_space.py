"""Helion's search-space report. It is added to its search's run, or else stored as a run of its own."""

from collections.abc import Iterator

from tunebase._tuners.helion_space import search_space
from tunebase.formats.helion.meta import entries_described_by
from tunebase.formats.helion.rows import new_search
from tunebase.formats.helion.side_files import (
    META,
    add_report,
    file_id,
    helion_files,
    is_report,
    set_hardware,
)
from tunebase.formats.importing.entries import LogEntry
from tunebase.formats.io.source import InputFile


def detect(source: InputFile) -> bool:
    if not is_report(source):
        return False
    # Logs are read first, and find here the reports that are not in their own folder.
    helion_files(source).reports[file_id(source)] = source
    return True


def read(source: InputFile) -> Iterator[LogEntry]:
    report = source.document()
    space, done = search_space(report), helion_files(source).done
    source.repeats_another = True  # It yields nothing only if a log has taken it up.
    for path in sorted(source.path.parent.glob(f"*{META}*")) if source.path else ():
        if file_id(source) not in done and (meta := source.beside(path.name)):
            entries = entries_described_by(meta.quietly()) or ()
            yield from (entry for entry in entries if entry.search.search_space == space)
    if file_id(source) not in done:
        search = new_search()
        set_hardware(search, report.get("hardware"), source)
        add_report(search, report)
        yield LogEntry(search)
