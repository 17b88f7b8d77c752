"""The `AUTOTUNE` tables that Inductor prints among a program's other output."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tunebase._model.records import JsonObject, Timing
from tunebase._tuners import inductor
from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.inductor.searches import (
    CONSOLE,
    SHOWN_CHOICES,
    LoggedChoices,
    TimedChoice,
    dimensions,
    entries_of,
    logged_shape,
    milliseconds,
)
from tunebase.formats.io.source import CUT_OFF, InputFile
from tunebase.formats.io.text import TextLine

# These are searched for, since a progress bar or an unknown prefix may stand before them.
_HEADING = re.compile(r"AUTOTUNE +([\w.:]+) ?\(([^()]*)\)\s*$")
_INPUTS = re.compile(r"(?:^|\s)(?:strides:\s+(?P<strides>\[.*\])|dtypes:\s+(?P<dtypes>torch\..*?))\s*$")
# Early releases wrote "s" after the time, though it was in milliseconds.
_CHOICE = re.compile(
    r"(?:^|\s)(?P<name>[A-Za-z_][\w.:]*)\s+(?P<time>\S+?)(?:\s+ms|(?<=\d)s)\s+"
    r"(?:(?P<share>[\d.]+|nan)%|<DIVIDED BY ZERO ERROR>)(?P<description>.*)"
)
_FOOTER = re.compile(
    r"Process AUTOTUNE (?:benchmarking )?takes (?P<autotuning_time>\d+\.\d+) seconds"
    r"(?: and (?P<precompile_time>\d+\.\d+) seconds precompiling)?(?: for (?P<num_choices>\d+) choices)?"
    r"(?: and (?P<prescreening_time>\d+\.\d+) seconds prescreening)?"
)
_STATS = "Autotune Choices Stats:"
_WHOLE_DESCRIPTION = re.compile(r"(?:num_warps=(?:[248]|16|32)|num_buffers_warp_spec=\d+)$")
_MIXED = "processes with no rank prefix printed their tables at once, so it is not known which this row is of"
_MOST_OPEN_TABLES = 64
_MOST_RANKS = 4096
_LEAST_SECONDS_OF_TIMING = 0.05
_ROUNDING_MS = 0.00005


@dataclass
class _ChoiceRow:
    line: TextLine
    name: str
    time_ms: float
    share: float | None
    description: str


@dataclass
class _AutotuneTable:
    op: str
    sizes: str
    # Whether an "Autotune Choices Stats" line came before it. None if the log has had no such line.
    follows_stats: bool | None
    inputs: dict[str, str] = field(default_factory=dict)
    rows: list[_ChoiceRow] = field(default_factory=list)
    footer: JsonObject = field(default_factory=dict)
    is_ambiguous: bool = False

    def takes(self, row: _ChoiceRow) -> bool:
        """Whether the row fits here. Its percentage is the table's best time divided by its own."""
        if not self.rows or row.time_ms < self.rows[-1].time_ms:
            return False
        if any(other.name == row.name for other in self.rows):
            return False
        if not row.share or row.time_ms <= _ROUNDING_MS:
            return True
        slack = 0.051 + 200 * _ROUNDING_MS / (row.time_ms - _ROUNDING_MS)
        return abs(100 * self.rows[0].time_ms / row.time_ms - row.share) <= slack


@dataclass
class _RankOutput:
    """The lines of one rank, or all that have no rank, where several tables may be open at once."""

    tables: list[_AutotuneTable] = field(default_factory=list)
    footers: int = 0
    stats: int | None = None

    def close(self, count: int) -> list[_AutotuneTable]:
        closed, self.tables, self.footers = self.tables[:count], self.tables[count:], 0
        return closed


def detect(source: InputFile) -> bool:
    """The first table may come after any amount of other output."""
    return any("AUTOTUNE" in line.text and _HEADING.search(line.text) for line in source.lines())


def read(source: InputFile) -> Iterator[LogEntry]:
    for rank, table in _tables(source):
        if table.rows:
            with source.guard(table.rows[0].line):
                yield from entries_of(source, CONSOLE, _search(table, rank))


def _tables(source: InputFile) -> Iterator[tuple[int | None, _AutotuneTable]]:
    streams: dict[int | None, _RankOutput] = {}
    for line in source.lines():
        text = line.text
        is_cut_row = line.may_be_cut and text.startswith("  ")
        if not (is_cut_row or "%" in text or "s:" in text or "AUTOTUNE" in text or "<DIVIDED" in text):
            continue
        rank = line.rank
        stream = streams.setdefault(rank, _RankOutput())
        if heading := _HEADING.search(text):
            follows_stats = None if stream.stats is None else stream.stats > 0
            stream.tables.append(_AutotuneTable(heading[1], heading[2], follows_stats))
            stream.stats = stream.stats and stream.stats - 1
            if len(stream.tables) > _MOST_OPEN_TABLES:
                yield from ((rank, table) for table in stream.close(1))
        elif (footer := _FOOTER.search(text)) and stream.tables:
            stream.footers += 1
            if len(stream.tables) == 1 and not line.may_be_cut:
                stated = footer.groupdict().items()
                stream.tables[0].footer = {name: _number(value) for name, value in stated if value}
            if stream.footers >= len(stream.tables):
                yield from ((rank, table) for table in stream.close(len(stream.tables)))
        elif _STATS in text:
            stream.stats = (stream.stats or 0) + 1
        elif inputs := _INPUTS.search(text):
            member = str(inputs.lastgroup)
            waiting = [table for table in stream.tables if not table.rows and member not in table.inputs]
            if waiting:
                _first_of(waiting).inputs[member] = inputs[member]
        elif choice := _CHOICE.search(text):
            with source.guard(line):
                _add_row(source, stream, line, choice)
        elif is_cut_row and stream.tables:
            source.skip(CUT_OFF)
        if len(streams) > _MOST_RANKS:
            oldest = next(iter(streams))
            yield from ((oldest, table) for table in streams.pop(oldest).tables)
    yield from ((rank, table) for rank, stream in streams.items() for table in stream.tables)


def _number(text: str) -> float:
    return int(text) if text.isdecimal() else float(text)


def _differ(tables: list[_AutotuneTable]) -> bool:
    return len({(table.op, table.sizes) for table in tables}) > 1


def _first_of(waiting: list[_AutotuneTable]) -> _AutotuneTable:
    """The first of the tables that a line may belong to. They are ambiguous if their problems differ."""
    if _differ(waiting):
        for table in waiting:
            table.is_ambiguous = True
    return waiting[0]


def _add_row(source: InputFile, stream: _RankOutput, line: TextLine, found: re.Match[str]) -> None:
    if not stream.tables:
        if found["name"].startswith("triton_") or found.start("name") <= 2:
            source.skip("the heading of their table is not in the log")
        return
    share = float(found["share"]) if found["share"] not in (None, "nan") else None
    row = _ChoiceRow(line, found["name"], milliseconds(found["time"]), share, found["description"].strip())
    table = _table_of(stream.tables, row)
    is_described = row.description or ("dtypes" in table.inputs and row.name[-1].isdigit())
    if line.may_be_cut and is_described and not _WHOLE_DESCRIPTION.search(row.description):
        raise ValueError(CUT_OFF)
    table.rows.append(row)
    if table.is_ambiguous:
        raise ValueError(_MIXED)


def _table_of(tables: list[_AutotuneTable], row: _ChoiceRow) -> _AutotuneTable:
    if len(tables) == 1:
        return tables[0]
    if row.share in (100, None) and (waiting := [table for table in tables if not table.rows]):
        return _first_of(waiting)
    fitting = [table for table in tables if table.takes(row)]
    fitting = [table for table in fitting if len(table.rows) != SHOWN_CHOICES] or fitting[-1:]
    if not fitting or _differ(fitting):
        raise ValueError(_MIXED)
    return min(fitting, key=lambda table: len(table.rows))


def _search(table: _AutotuneTable, rank: int | None) -> LoggedChoices:
    sizes = [shape.strip().split("x") if shape.strip() else [] for shape in table.sizes.split(",")]
    strides, dtypes = table.inputs.get("strides"), table.inputs.get("dtypes")
    key = inductor.inputs_key(
        table.op,
        sizes,
        map(dimensions, re.findall(r"\[[^\]]*\]", strides)) if strides else None,
        map(str.strip, dtypes.split(",")) if dtypes else None,
    )
    names = [row.name for row in table.rows]
    # Releases that print dtypes take the minimum on a GPU; those before them may not.
    statistic = "median" if any(name.startswith("cpp_") for name in names) else "min" if dtypes else None
    search = LoggedSearch(
        tuner=inductor.TUNER,
        timing=Timing(statistic=statistic) if statistic else None,
        facts={**table.footer, "choices": names, **({} if rank is None else {"rank": rank})},
    )
    logged = LoggedChoices(search, table.op, key, logged_shape(key["sizes"]))
    # Equal timings may still be fresh. A search read from the cache takes almost no time and prints no stats.
    seconds = table.footer.get("autotuning_time", _LEAST_SECONDS_OF_TIMING)
    if table.follows_stats or (table.follows_stats is None and seconds >= _LEAST_SECONDS_OF_TIMING):
        logged.fresh_timing_evidence = (rank, seconds)
    for place, row in enumerate(() if table.is_ambiguous else table.rows):
        choice = inductor.template_choice(table.op, key, row.name, row.description)
        logged.timed.append(TimedChoice(place, row.line.number, choice, row.time_ms))
    return logged
