"""Finds Inductor's `AUTOTUNE` tables among a program's other output, each with the failures before it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tunebase._model.records import JsonObject
from tunebase.formats.inductor.console_failures import ChoiceFailure, PendingFailures
from tunebase.formats.inductor.searches import SHOWN_CHOICES, milliseconds
from tunebase.formats.io.source import CUT_OFF, InputFile
from tunebase.formats.io.text import FormatError, TextLine

# These are searched for, since a progress bar or an unknown prefix may stand before them.
HEADING = re.compile(r'AUTOTUNE +([\w.:]+) ?\(([^()]*)\)\s*(?:$|(?P<escaped>\\+[rn]|"\s*[,}\]]))')
_INPUTS = re.compile(r"(?:^|\s)(?:strides:\s+(?P<strides>\[.*\])|dtypes:\s+(?P<dtypes>torch\..*?))\s*$")
# Early releases wrote "s" after the time, though it was in milliseconds.
_CHOICE = re.compile(
    r"(?:^|\s)(?P<name>[A-Za-z_][\w.:]*)\s+(?P<time>\S+?)(?:\s+ms|(?<=\d)s)\s+"
    r"(?:(?P<share>[\d.]+|nan)%|<DIVIDED BY ZERO ERROR>)(?P<description>.*)"
)
# Some releases print a choice's description in place of its name. It begins with one of these settings.
_TIME_LAST = re.compile(
    r"(?:^|\s)(?:ExternKernelCaller\(extern_kernels\.(?P<name>\w+)\)|(?:TritonTemplateCaller\([^,]*, )?"
    r"(?P<description>(?:ACC_TYPE|ALLOW_TF32)=.*num_warps=\d+)\)?) (?P<time>\S+?)(?: ms|(?<=\d)s) "
    r"(?P<share>[\d.]+)%\s*$"
)
_WHOLE_SETTINGS = re.compile(r"num_warps=\d+(?:, \w+=\w+)*$")
_PIECE_OF_A_ROW = re.compile(
    r"^\s*ACC_TYPE=|(?:(?:num_warps|swizzle|warp_spec)=\d+|\d\.\d{4} ms [\d.]+%)\s*$"
)
_FOOTER = re.compile(
    r"Process AUTOTUNE (?:benchmarking )?takes (?P<autotuning_time>\d+\.\d+) seconds"
    r"(?: and (?P<precompile_time>\d+\.\d+) seconds precompiling)?(?: for (?P<num_choices>\d+) choices)?"
    r"(?: and (?P<prescreening_time>\d+\.\d+) seconds prescreening)?"
)
_STATS = "Autotune Choices Stats:"
_WHOLE_DESCRIPTION = re.compile(r"(?:num_warps=(?:[248]|16|32)|num_buffers_warp_spec=\d+)$")
_MIXED = (
    "processes with no rank prefix printed their tables at once, so it is not known which table this row "
    "belongs to"
)
_WRAPPED = (
    "this line is wrapped or cut short, so its table is not read. Import the log with its lines whole, as "
    "`2> job.log` saves it"
)
_UNSORTED = (
    "this row is faster than the one above, so its table is not read. If the log is newest first, reverse it "
    "with `tac`"
)
_NEWEST_FIRST = "the log is newest first: a table's rows come before its heading. Reverse it with `tac`"
_IN_JSON = (
    "the log is inside JSON strings. Take it out first, as in `jq -j .log FILE | tunebase import -` for "
    "Docker's logs"
)
_ESCAPED = r"its lines end in the two characters \n. Remove them, as with `sed 's/\\n$//'`"
NO_TABLE = (
    "failures whose table is missing, or is among those of other processes (`torchrun --tee 3` tells ranks "
    "apart)"
)
_MOST_LINES_OF_A_ROW = 12
_MOST_OPEN_TABLES = 64
_MOST_RANKS = 4096
_ROUNDING_MS = 0.00005


@dataclass
class _ChoiceRow:
    line: TextLine
    name: str
    time_ms: float
    share: float | None
    description: str


@dataclass
class AutotuneTable:
    op: str
    sizes: str
    # Whether an "Autotune Choices Stats" line came before it. None if the log has had no such line.
    follows_stats: bool | None
    inputs: dict[str, str] = field(default_factory=dict)
    rows: list[_ChoiceRow] = field(default_factory=list)
    footer: JsonObject = field(default_factory=dict)
    failures: list[ChoiceFailure] = field(default_factory=list)
    # Failures came before it that may be its own or another process's.
    lacks_failures: bool = False
    is_ambiguous: bool = False
    # The first line that shows the table to be mangled, and how.
    fault: tuple[TextLine, str] | None = None

    def takes(self, row: _ChoiceRow) -> bool:
        """Whether the row fits here. Its percentage is the table's best time divided by its own."""
        if not self.rows or row.time_ms < self.rows[-1].time_ms:
            return False
        if any((other.name, other.description) == (row.name, row.description) for other in self.rows):
            return False
        if not row.share or row.time_ms <= _ROUNDING_MS:
            return True
        slack = 0.051 + 200 * _ROUNDING_MS / (row.time_ms - _ROUNDING_MS)
        return abs(100 * self.rows[0].time_ms / row.time_ms - row.share) <= slack


@dataclass
class _RankOutput:
    """The lines of one rank, or all that have no rank, where several tables may be open at once."""

    tables: list[AutotuneTable] = field(default_factory=list)
    footers: int = 0
    stats: int | None = None
    pending: PendingFailures = field(default_factory=PendingFailures)
    # The percentages of the last two rows, if no table was open for them.
    headless: tuple[str | None, ...] = ()

    def close(self, count: int) -> list[AutotuneTable]:
        closed, self.tables, self.footers = self.tables[:count], self.tables[count:], 0
        return closed


def tables_of(source: InputFile) -> Iterator[tuple[int | None, AutotuneTable]]:
    """Each table and its rank."""
    streams: dict[int | None, _RankOutput] = {}
    failing_ranks: set[int | None] = set()
    is_escaped = False
    for line in source.lines():
        rank = line.rank
        stream = streams.get(rank) or streams.setdefault(rank, _RankOutput())
        if heading := "AUTOTUNE" in line.text and HEADING.search(line.text):
            if not heading["escaped"]:
                _open_table(source, streams, line, heading, failing_ranks)
            elif not is_escaped:
                is_escaped = True
                is_json = '"' in line.text[: heading.start()]
                if not is_json:
                    _refuse_newest_first(stream, line)
                source.report.fault(source.label, line.number, _IN_JSON if is_json else _ESCAPED)
            if len(stream.tables) > _MOST_OPEN_TABLES:
                yield from ((rank, table) for table in stream.close(1))
        elif stream.pending.read(line):
            failing_ranks.add(rank)
        elif "NoValidChoicesError" in line.text or stream.pending.is_full:
            source.skip(NO_TABLE, len(stream.pending.take()))
        else:
            yield from ((rank, table) for table in _read_line(source, stream, line))
        if len(streams) > _MOST_RANKS:
            oldest = next(iter(streams))
            source.skip(NO_TABLE, len(streams[oldest].pending.take()))
            yield from ((oldest, table) for table in streams.pop(oldest).tables)
    for rank, stream in streams.items():
        source.skip(NO_TABLE, len(stream.pending.take()))
        yield from ((rank, table) for table in stream.tables)


def _refuse_newest_first(stream: _RankOutput, heading: TextLine) -> None:
    if len(stream.headless) == 2 and stream.headless[0] != "100.0" == stream.headless[1]:
        raise FormatError(_NEWEST_FIRST, heading.number)


def _open_table(
    source: InputFile,
    streams: dict[int | None, _RankOutput],
    line: TextLine,
    heading: re.Match[str],
    failing_ranks: set[int | None],
) -> None:
    stream = streams[line.rank]
    _refuse_newest_first(stream, line)
    table = AutotuneTable(heading[1], heading[2], None if stream.stats is None else stream.stats > 0)
    stream.stats, stream.headless = stream.stats and stream.stats - 1, ()
    # torch's logger puts a rank before an error, while the table may have none.
    ranks = failing_ranks if line.rank is None else {line.rank}
    is_sole_rank = ranks == {line.rank} or len(ranks | (streams.keys() - {None})) == 1
    for pending in (streams[rank].pending for rank in ranks if rank in streams):
        if is_sole_rank and pending.are_of_one_process:
            table.failures = pending.take()
        elif lost := pending.take():
            source.skip(NO_TABLE, len(lost))
            table.lacks_failures = True
    stream.tables.append(table)


def _read_line(source: InputFile, stream: _RankOutput, line: TextLine) -> list[AutotuneTable]:
    """Take a line that is no heading and no failure. Returns the tables that it closes."""
    text = line.text
    if not (stream.tables or "%" in text or "s:" in text or "<DIVIDED" in text):
        return []
    if (footer := _FOOTER.search(text)) and not stream.tables:
        stream.headless = ()
    elif footer:
        stream.footers += 1
        if len(stream.tables) == 1 and not line.may_be_cut:
            stated = footer.groupdict().items()
            stream.tables[0].footer = {name: _number(value) for name, value in stated if value}
        if stream.footers >= len(stream.tables):
            return stream.close(len(stream.tables))
    elif _STATS in text:
        stream.stats = (stream.stats or 0) + 1
    elif inputs := _INPUTS.search(text):
        member = str(inputs.lastgroup)
        waiting = [table for table in stream.tables if not table.rows and member not in table.inputs]
        if waiting:
            _first_of(waiting).inputs[member] = inputs[member]
    elif ("%" in text or "<DIVIDED" in text) and (choice := _CHOICE.search(text) or _TIME_LAST.search(text)):
        with source.guard(line):
            _add_row(source, stream, line, choice)
    elif line.may_be_cut and text.startswith("  ") and stream.tables:
        source.skip(CUT_OFF)
    elif stream.tables and _is_rest_of_a_row(line, stream.tables[-1]):
        stream.tables[-1].fault = stream.tables[-1].fault or (line, _WRAPPED)
    return []


def _is_rest_of_a_row(line: TextLine, table: AutotuneTable) -> bool:
    if table.rows and line.number > table.rows[-1].line.number + _MOST_LINES_OF_A_ROW:
        return False  # Early releases print no footer, so their table stays open.
    text, last = line.text, table.rows[-1].description if table.rows else ""
    return bool(_PIECE_OF_A_ROW.search(text)) or (len(text) == 1 and (last + text).endswith(("=16", "=32")))


def _number(text: str) -> float:
    return int(text) if text.isdecimal() else float(text)


def _differ(tables: list[AutotuneTable]) -> bool:
    return len({(table.op, table.sizes) for table in tables}) > 1


def _first_of(waiting: list[AutotuneTable]) -> AutotuneTable:
    """The first of the tables that a line may belong to. They are ambiguous if their problems differ."""
    if _differ(waiting):
        for table in waiting:
            table.is_ambiguous = True
    return waiting[0]


def _add_row(source: InputFile, stream: _RankOutput, line: TextLine, found: re.Match[str]) -> None:
    name, description = found["name"] or "triton_", (found["description"] or "").strip()
    if not stream.tables:
        stream.headless = (*stream.headless[-1:], found["share"])
        if name.startswith("triton_") or found.start("name") <= 2 or found.re is _TIME_LAST:
            source.skip("the heading of their table is not in the log")
        return
    share = float(found["share"]) if found["share"] not in (None, "nan") else None
    row = _ChoiceRow(line, name, milliseconds(found["time"]), share, description)
    table = _table_of(stream.tables, row)
    is_described = row.description or ("dtypes" in table.inputs and row.name[-1].isdigit())
    is_whole = found.re is _TIME_LAST or _WHOLE_DESCRIPTION.search(description)
    if line.may_be_cut and is_described and not is_whole:
        raise ValueError(CUT_OFF)
    if name.startswith("triton_") and is_described and not _WHOLE_SETTINGS.search(description):
        table.fault = table.fault or (line, _WRAPPED)
    elif table.rows and row.time_ms < table.rows[-1].time_ms:
        table.fault = table.fault or (line, _UNSORTED)
    table.rows.append(row)
    if table.is_ambiguous:
        raise ValueError(_MIXED)


def _table_of(tables: list[AutotuneTable], row: _ChoiceRow) -> AutotuneTable:
    if len(tables) == 1:
        return tables[0]
    if row.share in (100, None) and (waiting := [table for table in tables if not table.rows]):
        return _first_of(waiting)
    fitting = [table for table in tables if table.takes(row)]
    fitting = [table for table in fitting if len(table.rows) != SHOWN_CHOICES] or fitting[-1:]
    if not fitting or _differ(fitting):
        raise ValueError(_MIXED)
    return min(fitting, key=lambda table: len(table.rows))
