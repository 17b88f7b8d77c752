"""Reads and writes Helion's autotuning CSV, with its old or its current header."""

import codecs
import csv
import hashlib
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import BinaryIO

from tunebase._model.identity import canonical_json
from tunebase._model.records import JsonObject
from tunebase._tuners import helion
from tunebase.formats.exporting.selection import Selection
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
_COLUMNS = (*NEW_HEADER, "config_index")
_STATUS_WORDS = {
    "ok": "ok",
    "unfinished": "started",
    "timeout": "timeout",
    "wrong_result": "accuracy_error",
    "skipped": "skipped",
}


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


def write(selection: Selection, file: BinaryIO) -> None:
    """Use the old header if every row was imported with it. Rows wait in a file until that is known."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as waiting:
        spill = csv.DictWriter(waiting, _COLUMNS)
        has_index = set()
        for row in _exported_rows(selection):
            spill.writerow(row)
            has_index.add(row["config_index"] is not None)
        waiting.seek(0)
        header = OLD_HEADER if has_index == {True} else NEW_HEADER
        writer = csv.DictWriter(codecs.getwriter("utf-8")(file), header, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(csv.DictReader(waiting, _COLUMNS))


def _exported_rows(selection: Selection) -> Iterator[JsonObject]:
    for run, results in selection.by_run():
        is_helion = run.get("tuner") == helion.TUNER
        own_run_id = (run.get("facts") or {}).get("helion_run_id")
        for result in results:
            if result["status"] == "selected" or (is_helion and result["stage"] == "final"):
                selection.skip("Helion's CSV has no row for a chosen winner or a re-timing")
                continue
            facts = (result["facts"] or {}) if is_helion else {}
            row = {
                "run_id": own_run_id or _run_id(result),
                "timestamp_s": _decimals(result["elapsed_s"], 2),
                "config_id": facts.get("config_id") or helion.config_id(result["config"]),
                "config_index": facts.get("config_index"),
                "generation": result["generation"] or 0,
                "status": (is_helion and result["source_status"]) or _status_word(result),
                "perf_ms": _decimals(result["latency_ms"], 6),
                "compile_time_s": _decimals(result["compile_s"], 2),
                "config": helion.config_text(result["config"]),
            }
            # Listings leave out a `started` row that has an outcome, so rebuild it from the outcome's facts.
            if isinstance(started := facts.get("started"), dict):
                yield row | {
                    "timestamp_s": _decimals(started.get("elapsed_s"), 2),
                    "config_index": started.get("config_index"),
                    "status": "started",
                    "perf_ms": "",
                    "compile_time_s": _decimals(started.get("compile_s"), 2),
                }
            yield row


def _run_id(result: JsonObject) -> str:
    """As in Helion, rows share an id only if they timed one problem."""
    search = [result[name] for name in ("run_id", "kernel", "kernel_hash", "key")]
    search += filter(None, [result.get("specialization")])
    return hashlib.sha256(canonical_json(search).encode()).hexdigest()


def _status_word(result: JsonObject) -> str:
    if result["status"] == "ok" and result["stage"] == "copied":
        return "deduplicated"
    return _STATUS_WORDS.get(result["status"], "error")


def _decimals(value: float | None, places: int) -> str:
    return "" if value is None else f"{value:.{places}f}"
