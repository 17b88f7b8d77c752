"""Helion's autotuning CSV, under either header."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial

from tunebase._tuners import helion
from tunebase.formats.helion.rows import (
    NEW_HEADER,
    OLD_HEADER,
    FirstTrials,
    HelionProblem,
    HelionSearchLog,
    HelionTrial,
)
from tunebase.formats.helion.side_files import HelionSideFiles, file_id, helion_files
from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.io.csv_rows import CsvRow
from tunebase.formats.io.source import InputFile

Describe = Callable[[str | None, LoggedSearch, FirstTrials], HelionProblem]

# Processes that append to one file mix the rows of their searches.
_MOST_OPEN_SEARCHES = 256
# These rows have the time of the config whose outcome they repeat.
_BACKDATED = ("deduplicated", "source_rejected")
_RUN_ID = re.compile(r"[0-9a-fA-F]{64}")

_parse_config = lru_cache(maxsize=256)(helion.parse_config)


def _is_header(names: Sequence[str]) -> bool:
    return {"status", "perf_ms", "config"} <= set(names)


def detect(source: InputFile) -> bool:
    return not source.flags.columns.latency and source.header(_is_header) is not None


def read(source: InputFile) -> Iterator[LogEntry]:
    helion_files(source).done.add(file_id(source))
    return entries(source, HelionSideFiles(source).describe)


def entries(source: InputFile, describe: Describe) -> Iterator[LogEntry]:
    heads: Counter[str] = Counter()
    searches: dict[str | None, _OpenSearch] = {}
    next_index = 0
    for row in source.rows(_is_header, "perf_ms"):
        with source.guard(row):
            fitting = _under_its_own_header(row)
            trial, run_id = _trial(fitting), fitting.get("run_id").lower() or None
            search = searches.pop(run_id, None)
            if search is not None and search.is_over_before(trial):
                yield from search.log.finish()
                search = None
            searches[run_id] = search = search or _OpenSearch(
                HelionSearchLog(heads, partial(describe, run_id)), trial
            )
            # A bad row uses up a `seq`, so that correcting it does not renumber the others.
            search.log.next_seq += row.index - next_index
            next_index = row.index + 1
            yield from search.add(trial)
            if len(searches) > _MOST_OPEN_SEARCHES:
                yield from searches.pop(next(iter(searches))).log.finish()
    for search in searches.values():
        yield from search.log.finish()


class _OpenSearch:
    def __init__(self, log: HelionSearchLog, first: HelionTrial) -> None:
        self.log = log
        self._first = self._last = first
        self._latest_s = 0.0
        self._logs_starts = False

    def add(self, trial: HelionTrial) -> Iterator[LogEntry]:
        self._last = trial
        self._latest_s = max(self._latest_s, trial.elapsed_s or 0)
        self._logs_starts |= trial.status == "started"
        return self.log.add(trial)

    def is_over_before(self, trial: HelionTrial) -> bool:
        """Whether this trial begins a rerun. Within one search, times can go back a little."""
        if "config_index" in trial.facts:
            return trial.facts["config_index"] == 1 and self._last.facts.get("config_index") != 1
        is_start = trial.status == "started"
        is_pending = trial.config_identity in self.log.started
        if trial.generation or trial.status in _BACKDATED or (is_pending and not is_start):
            return False
        if trial.generation == 0 and self._last.generation:
            return True
        elapsed_s = self._latest_s if trial.elapsed_s is None else trial.elapsed_s
        if trial.config_identity == self._first.config_identity:
            return elapsed_s < self._latest_s or is_pending
        return elapsed_s < self._latest_s / 2 and (is_start or not self._logs_starts)


def _under_its_own_header(row: CsvRow) -> CsvRow:
    """Helion appends without looking at the header, so an upgrade leaves new rows under the old one."""
    if row.names == OLD_HEADER and len(row.values) >= len(NEW_HEADER) and _RUN_ID.fullmatch(row.values[0]):
        return row.under(NEW_HEADER)
    if row.names == NEW_HEADER and len(row.values) == len(OLD_HEADER) and row.values[-1].endswith(")"):
        return row.under(OLD_HEADER)
    return row


def _trial(row: CsvRow) -> HelionTrial:
    status, perf_ms = row["status"].lower(), row.real("perf_ms")
    if not status:
        raise ValueError("status is empty")
    if status == "ok" and perf_ms is None:
        raise ValueError("status is ok, but perf_ms is empty")
    facts = {"config_id": row.get("config_id").lower() or None, "config_index": row.integer("config_index")}
    return HelionTrial(
        line=row.number,
        config=_parse_config(row["config"]),
        status=status,
        perf_ms=perf_ms,
        compile_s=row.real("compile_time_s"),
        generation=row.integer("generation"),
        elapsed_s=row.real("timestamp_s"),
        facts={name: value for name, value in facts.items() if value is not None},
    )
