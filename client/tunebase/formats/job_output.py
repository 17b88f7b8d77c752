"""A job's output that holds several kinds of tuning lines. Each kind's reader takes its own."""

from collections.abc import Iterator

from tunebase.formats.importing.entries import LogEntry
from tunebase.formats.inductor import console, debug_log
from tunebase.formats.io.source import InputFile
from tunebase.formats.triton import printed

_READERS = (console, debug_log, printed)


def detect(source: InputFile) -> bool:
    unseen = list(_READERS)
    for line in source.lines():
        unseen = [reader for reader in unseen if not reader.is_own(line.text)]
        if len(_READERS) - len(unseen) > 1:
            return True
    return False


def read(source: InputFile) -> Iterator[LogEntry]:
    for reader in _READERS:
        yield from reader.read(source)
