"""Decodes a file, and strips colour codes, timestamps and ranks from its lines."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, TextIO, cast

import chardet

from tunebase._model.errors import TunebaseError

LONGEST_LINE = 16 * 2**20

_ENCODINGS = ["ascii", "cp1252", "utf-8", "utf-8-sig"]
_ENCODINGS += [f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")]
_SAMPLE_BYTES = 4 * 2**20
_CODE_FENCE = re.compile(r"\s*(?:```+|~~~+)[\w-]*\s*")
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
    return TextLine(
        number, "" if _CODE_FENCE.fullmatch(text) else text, prefix, not raw.endswith(("\n", "\r"))
    )


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open a file that may be gzipped, with its line ends as they are."""
    try:
        with path.open("rb") as raw, gzip.open(raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw as file:
            detector = chardet.UniversalDetector(
                max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS, compat_names=False
            )
            with suppress(EOFError, gzip.BadGzipFile, zlib.error):  # Reported when reading gets that far.
                while not detector.done and (block := file.read1()):
                    detector.feed(block)
            file.seek(0)
            # chardet names no encoding for a log that is full of colour codes.
            encoding = (detector.close()["encoding"] or "ascii").replace("ascii", "utf-8")
            errors = "replace" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"
            with io.TextIOWrapper(cast(BinaryIO, file), encoding, errors, newline="") as text:
                yield text
    except EOFError:
        raise FormatError("the gzip data is cut short") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise FormatError(f"the gzip data is damaged ({error})") from None


def is_garbled(text: str, encoding: str) -> bool:
    """Whether it holds bytes that its file's encoding does not have, or UTF-8 in a Windows-1252 file."""
    if re.search("[\udc80-\udcff]", text):
        return True
    return encoding == "cp1252" and not text.encode(encoding).decode(errors="ignore").isascii()
