"""The one place that reads input: a file as clean lines, CSV rows, JSON lines or a JSON document."""

import json
from collections.abc import Callable, Container, Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from itertools import islice, starmap
from pathlib import Path
from typing import Any

from tunebase._model.records import JsonObject
from tunebase._model.storable import storable_text
from tunebase.formats.io.csv_rows import CsvHeader, CsvRow, IsHeader, find_header, rows_of
from tunebase.formats.io.flags import ImportFlags
from tunebase.formats.io.json_items import JsonItem, JsonWalker, TruncatedJsonError
from tunebase.formats.io.report import ImportReport
from tunebase.formats.io.text import LONGEST_LINE, FormatError, TextLine, cleaned, is_garbled, open_text

CUT_OFF = "cut off at the end of its file"

_GARBLED = "the file mixes encodings: it was read as {}, which this line is not. Save it as UTF-8"
_HEAD_CHARS = 2**16
_PIECE_CHARS = 2**20
# The exceptions that mean that a row has the wrong shape.
ROW_FAULTS = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    SyntaxError,
    RecursionError,
)


# Each has `number`, the line where it starts, and `may_be_cut`.
InputRecord = TextLine | CsvRow | JsonItem


class InputFile:
    """A file to import. Each method that reads it streams from the top, and may be called again.

    `path` is None for standard input. `memo` is shared by all files of one command, for readers' own use.
    `stored_runs` takes the filters of `/v1/runs`, and gives nothing if the server cannot be asked.
    """

    def __init__(
        self,
        file: Path,
        flags: ImportFlags,
        report: ImportReport,
        memo: dict[str, Any],
        *,
        is_stream: bool = False,
    ) -> None:
        self.path = None if is_stream else file
        self.label = "<stdin>" if is_stream else str(file)
        self.flags = flags
        self.report = report
        self.memo = memo
        self.stored_runs: Callable[[dict[str, str]], Iterable[JsonObject]] = lambda filters: ()
        # Set by a reader that leaves out what another file gave. Otherwise, to yield nothing is an error.
        self.repeats_another = False
        self._file = file
        self._is_quiet = False

    @property
    def name(self) -> str:
        """The file's own name, without `.gz`; empty for standard input."""
        return self.path.name.removesuffix(".gz") if self.path else ""

    def beside(self, name: str) -> "InputFile | None":
        """The file of that name in the same folder, gzipped or not."""
        for file in (self.path.parent / name, self.path.parent / f"{name}.gz") if self.path else ():
            with suppress(OSError, ValueError):
                if file.is_file():
                    return InputFile(file, self.flags, self.report, self.memo)
        return None

    def quietly(self) -> "InputFile":
        """The same file with its faults unreported, for a first pass or a look at a side file."""
        quiet = InputFile(
            self._file, self.flags, ImportReport(lambda _: None), self.memo, is_stream=not self.path
        )
        quiet.label, quiet._is_quiet = self.label, True
        return quiet

    def bad(self, record: InputRecord, message: str) -> None:
        """Report a row that cannot be read. A last line with no newline is only counted as cut off."""
        if record.may_be_cut:
            self.skip(CUT_OFF)
        else:
            self.report.bad_row(self.label, record.number, message)

    def skip(self, reason: str, count: int = 1) -> None:
        """Count rows that are left out on purpose. The reason completes "Skipped 3 rows: ..."."""
        if count:
            self.report.skipped[reason] += count

    @contextmanager
    def guard(self, record: InputRecord) -> Iterator[None]:
        """A `with` block in which a ValueError, a missing member or a wrong type costs only this row."""
        try:
            yield
        except ROW_FAULTS as error:
            self.bad(record, described(error))

    @cached_property
    def head(self) -> str:
        """The first 64 KiB of clean text, for `detect`."""
        return "\n".join(line.text for line in self._head_lines)

    @cached_property
    def first_object(self) -> JsonObject:
        """The first line near the top that is a JSON object, or an empty one. For `detect`."""
        with closing(self.quietly()._raw_lines()) as lines:
            for text in (cleaned(number, raw).text for number, raw in islice(lines, 50)):
                if text.strip() == "[" or text.rstrip() == "{":  # A document that spans lines.
                    break
                if text.startswith("{") or text.lstrip().startswith('{"'):
                    with suppress(ValueError, RecursionError):
                        return dict(json.loads(text))
        return {}

    def first_raw_line(self) -> str:
        with closing(self._pieces(_HEAD_CHARS)) as pieces:
            return next(pieces, (0, ""))[1].lstrip("\ufeff")

    def header(self, is_header: IsHeader) -> CsvHeader | None:
        """The CSV header near the top that `is_header` accepts, given its names in lower case."""
        return find_header((line for line in self._head_lines if line.text.strip()), is_header)

    def lines(self) -> Iterator[TextLine]:
        """Every line, without its end, colour codes, timestamp and rank."""
        # Text that was copied from a web page has no-break spaces.
        return (cleaned(number, raw.replace("\xa0", " ")) for number, raw in self._raw_lines())

    def rows(self, is_header: IsHeader, latency: str, *, verbatim: bool = False) -> Iterator[CsvRow]:
        """CSV rows, each under the latest header. The column `latency` decides the decimal mark.

        `verbatim` keeps spaces and colour codes in cells.
        """
        if (header := self.header(is_header)) is None:
            raise FormatError("it does not have this format's header")
        return rows_of(self._raw_lines(strict=True), header, is_header, latency, self.bad, verbatim=verbatim)

    def json_lines(self) -> Iterator[JsonItem]:
        """Each line's object. `path[0]` is its index among the records, not counting empty lines."""
        index = 0
        for line in starmap(cleaned, self._raw_lines(strict=True)):
            text = line.text.strip()
            is_title = index == 0 and not text.startswith("{") and not text.endswith("}")
            if not text or is_title or text.startswith(("#", "//")):
                continue
            index += 1
            try:
                value = json.loads(text)
            except (ValueError, RecursionError) as error:
                self.bad(line, f"invalid JSON: {getattr(error, 'msg', 'a value is too deep or too long')}")
                continue
            if isinstance(value, dict):
                yield JsonItem(line.number, (index - 1,), value)
            else:
                self.bad(line, "not a JSON object")

    def json_items(self, within: Container[str] = ()) -> Iterator[JsonItem]:
        """The members or elements of a JSON document. A member named in `within` is streamed likewise.

        A document that ends early gives its complete values.
        """
        try:
            yield from JsonWalker(self._clean_pieces()).items(within)
        except TruncatedJsonError as cut:
            self.skip(CUT_OFF, int(cut.loses_a_value))

    def document(self) -> JsonObject:
        """A small JSON object, whole."""
        try:
            return {str(item.path[0]): item.value for item in JsonWalker(self._clean_pieces()).items(())}
        except TruncatedJsonError:
            raise FormatError("the JSON document is cut short") from None

    @cached_property
    def _head_lines(self) -> list[TextLine]:
        lines: list[TextLine] = []
        size = 0
        with closing(self._pieces(_HEAD_CHARS)) as pieces:
            try:
                for number, raw in pieces:
                    lines.append(cleaned(number, raw))
                    if (size := size + len(raw)) >= _HEAD_CHARS:
                        break
            except FormatError:
                if not lines:
                    raise
        return lines

    def _pieces(self, limit: int, *, strict: bool = False) -> Generator[tuple[int, str], None, None]:
        """Numbered lines with their ends. One that is longer than the limit comes in several pieces.

        `strict` is for data, where a garbled letter would be stored. A console's log may hold any bytes.
        """
        number = 1
        with open_text(self._file) as text:
            while piece := text.readline(limit):
                if number == 1 and "\0" in piece[:64]:
                    raise FormatError("it is not text. Unpack an archive, and save a workbook as CSV")
                if not piece.isascii() and is_garbled(piece, text.encoding):
                    if strict and not self._is_quiet:
                        raise FormatError(_GARBLED.format(text.encoding), number)
                    piece = storable_text(piece).removeprefix("ï»¿")  # UTF-8's byte-order mark
                yield number, piece
                number += piece.endswith(("\n", "\r"))

    def _raw_lines(self, *, strict: bool = False) -> Generator[tuple[int, str], None, None]:
        too_long = 0
        try:
            for number, raw in self._pieces(LONGEST_LINE, strict=strict):
                if number != too_long and len(raw) == LONGEST_LINE:
                    too_long = number
                    self.report.bad_row(self.label, number, "the line is longer than 16 MiB")
                if number != too_long:
                    yield number, raw
        except FormatError as error:  # The lines before it are good.
            self.report.fault(self.label, error.line, str(error))

    def _clean_pieces(self) -> Iterator[str]:
        previous = 0
        try:
            for number, raw in self._pieces(_PIECE_CHARS, strict=True):
                if number == previous:
                    yield raw
                else:
                    line = cleaned(number, raw)
                    yield line.text if line.may_be_cut else f"{line.text}\n"
                previous = number
        except FormatError as error:
            self.report.fault(self.label, error.line, str(error))


def described(error: BaseException) -> str:
    """The message for one of `ROW_FAULTS`."""
    if isinstance(error, KeyError):
        return f"{error.args[0]} is missing"
    return str(error) if isinstance(error, ValueError) else f"a value has the wrong form ({error})"
