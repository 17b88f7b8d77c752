"""The lines of a segment: how they are written, and how they are read back into batches."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import msgspec

from tunebase._model.encoding import EncodedBatch
from tunebase._model.errors import TunebaseError
from tunebase._model.records import Run

VERSION = 1
HEADER = b'{"spool":%d}\n' % VERSION

_BATCH_RESULTS = 5000


class NewerSpoolError(TunebaseError):
    """A segment in a format that this release does not know."""


class RunLines(NamedTuple):
    """A run as a segment holds it: in full the first time, and by its id when results return to it."""

    full: bytes
    short: bytes

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(b'{"run":%b}\n' % msgspec.json.encode(run), b'{"use":"%b"}\n' % str(run.id).encode())


def search_line(report: bytes) -> bytes:
    """It repeats the version, so that an older release passes over it and still delivers the results."""
    return b'{"spool":%d,"search":%b}\n' % (VERSION, report)


@dataclass
class ParsedSegment:
    batches: list[EncodedBatch] = field(default_factory=list)
    searches: list[bytes] = field(default_factory=list)
    damaged: list[bytes] = field(default_factory=list)
    is_torn: bool = False


class _SpoolLine(msgspec.Struct, gc=False):
    spool: int | None = None
    run: msgspec.Raw = msgspec.Raw()
    search: msgspec.Raw = msgspec.Raw()
    use: str | None = None
    seq: int | None = None


class _RunId(msgspec.Struct):
    id: str


_decode_line = msgspec.json.Decoder(_SpoolLine).decode


def parse(data: bytes) -> ParsedSegment:
    """Group a segment's results by run. Results after a damaged line that may name a run count as damaged."""
    contents = ParsedSegment()
    runs: dict[str, EncodedBatch] = {}
    current: EncodedBatch | None = None
    lines = data.split(b"\n")
    for number, text in enumerate(lines, 1):
        if not text.strip():
            continue
        try:
            line = _decode_line(text)
            run_id = msgspec.json.decode(line.run, type=_RunId).id if line.run else line.use
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            if number == len(lines):
                contents.is_torn = True
                continue
            contents.damaged.append(text)
            # If the line may have named another run, what follows must not be credited to this one.
            if not text.startswith(b'{"seq":') or b"\0" in text:
                current = None
            continue
        if line.spool is not None:
            if line.spool > VERSION:
                raise NewerSpoolError("it was written by a newer tunebase, so upgrade to deliver it")
            if line.search:
                contents.searches.append(bytes(line.search))
        elif run_id is not None:
            if line.run:
                runs[run_id] = EncodedBatch(bytes(line.run), runs[run_id].results if run_id in runs else [])
            current = runs.get(run_id)
        elif current is not None and line.seq is not None:
            current.results.append(text)
        else:
            contents.damaged.append(text)
    contents.batches = [
        EncodedBatch(whole.run, whole.results[start : start + _BATCH_RESULTS])
        for whole in runs.values()
        for start in range(0, max(len(whole.results), 1), _BATCH_RESULTS)
    ]
    return contents
