"""Helion's search-space report. It belongs to its search's run, or is a run with no results."""

from collections.abc import Iterator

from tunebase._tuners.helion_space import search_space
from tunebase.formats.helion.meta import entries_described_by
from tunebase.formats.helion.rows import new_search
from tunebase.formats.helion.side_files import (
    META,
    add_report,
    command_of,
    is_report,
    place_of,
    set_hardware,
)
from tunebase.formats.io.reading import Entry
from tunebase.formats.io.source import Source


def detect(source: Source) -> bool:
    if not is_report(source):
        return False
    # Logs are read first, and find here the reports that are not in their own folder.
    command_of(source).reports[place_of(source)] = source
    return True


def read(source: Source) -> Iterator[Entry]:
    report = source.document()
    space, done = search_space(report), command_of(source).done
    for path in sorted(source.path.parent.glob(f"*{META}*")) if source.path else ():
        if place_of(source) not in done and (meta := source.beside(path.name)):
            entries = entries_described_by(meta.quietly()) or ()
            yield from (entry for entry in entries if entry.search.search_space == space)
    if place_of(source) not in done:
        search = new_search()
        set_hardware(search, report.get("hardware"), source)
        add_report(search, report)
        yield Entry(search)
