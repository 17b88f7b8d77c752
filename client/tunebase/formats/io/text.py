"""Decodes a file, and strips colour codes, timestamps and ranks from its lines."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple, TextIO, cast

from tunebase._model.errors import TunebaseError

LONGEST_LINE = 16 * 2**20

_COLOUR = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\([A-Z])")
_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d| UTC)?"
_TIME = rf"(?:\d{{4}}[-/]\d\d[-/]\d\d[T _]|\d\d[-/]\d\d(?:/\d{{4}})? |[A-Z][a-z]{{2}} [ \d]?\d )?{_CLOCK}"
_LEVEL = r"(?:DEBUG|INFO|WARNING|WARN|ERROR)"
_RANK = (
    r"\[(?:rank|default|Rank|RANK) ?(\d+)\]:?"  # torchrun
    r"|\[\d+,(\d+)\]<std(?:out|err)>:"  # mpirun
    r"|\([\w.]* ?pid=(\d+)[^)]*\)"  # Ray and vLLM
    r"| *(\d+):(?= )"  # srun --label
)
_PREFIX = re.compile(
    rf"(?:(?:{_RANK}) ?"
    rf"|[DIWEV]\d{{4}} {_CLOCK} +\d+ \S+:\d+\] (?:\[\d+/\d+(?:_\d+)?\] )?"  # torch's logger
    rf"|(?:{_LEVEL} )?(?:\[{_TIME}\]:? ?|{_TIME}(?::| [-|])? )(?:\[?{_LEVEL}\]?(?::| [-|])? )?"
    r"|\[ *\d+\.\d{3,}\] |\d{10}\.\d+ )+"  # Seconds since boot, and since 1970
)
_find_rank = re.compile(_RANK).search


class FormatError(TunebaseError):
    """The rest of a file cannot be read. What came before is kept."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class TextLine(NamedTuple):
    """`prefix` is the timestamp and rank before `text`. `may_be_cut` marks a last line with no newline."""

    number: int
    text: str
    prefix: str = ""
    may_be_cut: bool = False

    @property
    def rank(self) -> int | None:
        """The process that printed the line, where its prefix says."""
        found = _find_rank(re.sub(_TIME, "", self.prefix)) if self.prefix else None
        return int(found[found.lastindex or 0]) if found else None


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text else text


def split_prefix(text: str) -> tuple[str, str]:
    found = _PREFIX.match(text)
    return (found[0], text[found.end() :]) if found else ("", text)


def cleaned(number: int, raw: str) -> TextLine:
    # Files that were joined have a byte-order mark in the middle.
    prefix, text = split_prefix(without_colours(raw.rstrip("\r\n")).lstrip("\ufeff"))
    return TextLine(number, text, prefix, not raw.endswith(("\n", "\r")))


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open a file that may be gzipped, with its line ends as they are."""
    try:
        with path.open("rb") as raw, gzip.open(raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw as file:
            encoding = json.detect_encoding(file.read(4))  # UTF-8, UTF-16 or UTF-32, with or without a mark
            file.seek(0)
            errors = "tunebase-cp1252" if encoding.startswith("utf-8") else "replace"
            with io.TextIOWrapper(cast(BinaryIO, file), encoding, errors, newline="") as text:
                yield text
    except EOFError:
        raise FormatError("the gzip data is cut short") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise FormatError(f"the gzip data is damaged ({error})") from None


def _as_cp1252(error: UnicodeError) -> tuple[str, int]:
    """Read bytes that are not UTF-8 as Windows-1252. A file that was edited by hand can hold both."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("tunebase-cp1252", _as_cp1252)
