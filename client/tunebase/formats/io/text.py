"""Bytes as people save them, turned into clean lines."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple, cast

from tunebase._model.errors import TunebaseError

LONGEST_LINE = 16 * 2**20

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_ARCHIVES = {b"PK\3\4": "a zip file or workbook", b"PAR1": "Parquet", b"BZh9": "bzip2", b"\xfd7zX": "xz"}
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
    """`prefix` is the timestamp and rank that stood before `text`. A last line with no end `may_be_cut`."""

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
def decoded(file: BinaryIO) -> Iterator[io.TextIOWrapper]:
    """The text of a seekable file, whatever its compression and encoding. Line ends stay as they are."""
    try:
        is_gzip = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        stream = cast(BinaryIO, gzip.GzipFile(fileobj=file)) if is_gzip else file
        encoding = _encoding_of(stream.read(64))
        stream.seek(0)
        errors = "tunebase-windows" if encoding == "utf-8-sig" else "replace"
        with io.TextIOWrapper(stream, encoding, errors, newline="") as text:
            yield text
    except EOFError:
        raise FormatError("the gzip data is cut short") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise FormatError(f"the gzip data is damaged ({error})") from None


def _encoding_of(start: bytes) -> str:
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    if start[:4] in _ARCHIVES:
        raise FormatError(f"it is {_ARCHIVES[start[:4]]}, and only text and gzipped text can be read")
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and not min(even, odd):
        return "utf-16-le" if odd else "utf-16-be"
    if b"\0" in start:
        raise FormatError("it is not text")
    return "utf-8-sig"


def _as_windows_text(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("tunebase-windows", _as_windows_text)
