"""Decodes a file, and strips colour codes, timestamps and ranks from its lines."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

import charset_normalizer

from tunebase._model.errors import TunebaseError

LONGEST_LINE = 16 * 2**20

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_SAMPLE_BYTES = 2**16
# Logs are full of these terminal codes, which charset-normalizer takes for signs of a wrong encoding.
_WITHOUT_TERMINAL_CODES = bytes.maketrans(b"\a\b\x1b", b"   ")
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
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    """Open a file that may be gzipped."""
    with path.open("rb") as file:
        try:
            yield cast(BinaryIO, gzip.GzipFile(fileobj=file)) if file.peek(2)[:2] == b"\x1f\x8b" else file
        except EOFError:
            raise FormatError("the gzip data is cut short") from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise FormatError(f"the gzip data is damaged ({error})") from None


def encoding_of(path: Path) -> str:
    """The encoding of the file's first block that is not all ASCII."""
    sample = b""
    with suppress(FormatError), open_bytes(path) as file:  # Reading the lines reports damaged gzip data.
        while sample.isascii() and (block := file.read(_SAMPLE_BYTES)):
            sample = block
        while not sample[-1:].isascii() and (more := file.read(4)):  # Do not end inside a character.
            sample += more
    sample += b" " * (-len(sample) % 4)  # A file that was cut off may end inside a UTF-16 character.
    match = charset_normalizer.from_bytes(
        sample.translate(_WITHOUT_TERMINAL_CODES), cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    return match.encoding if match else "utf_8"
