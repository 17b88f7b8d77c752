"""Helion's `.trace.jsonl`: the trials of its CSV, with the re-timings, the winner and the time of day."""

from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property

from tunebase._model.records import JsonObject
from tunebase._tuners import helion
from tunebase.formats.helion import csv
from tunebase.formats.helion.rows import FirstTrials, HelionProblem, HelionSearchLog, HelionTrial
from tunebase.formats.helion.side_files import CSV, HelionSideFiles, file_id, helion_files, side_file
from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.io.source import InputFile
from tunebase.formats.io.text import FormatError

_SCHEMA_VERSION = 1
_EVENTS_OF_THE_CSV = ("trial_start", "trial")
_EVENTS_WITH_A_CONFIG = (*_EVENTS_OF_THE_CSV, "rebenchmark", "selected")


def detect(source: InputFile) -> bool:
    return {"schema_version", "run_id", "event", "algorithm"} <= source.first_object.keys()


def read(source: InputFile) -> Iterator[LogEntry]:
    helion_files(source).done.add(file_id(source))
    describe = _ProblemFinder(source)
    heads: Counter[str] = Counter()
    logs: dict[str, HelionSearchLog] = {}
    for item in source.json_lines():
        if item.value.get("schema_version", _SCHEMA_VERSION) != _SCHEMA_VERSION:
            source.bad(item, f"schema_version is not {_SCHEMA_VERSION}; a newer tunebase may read it")
            continue
        with source.guard(item):
            line = item.value
            trace_id, event = line["run_id"], line["event"]
            # Each stage of a search that has several starts the CSV afresh, and so is a run.
            if event == "stage_start" and trace_id in logs and logs[trace_id].next_seq:
                yield from logs.pop(trace_id).finish()
            if (log := logs.get(trace_id)) is None:
                log = logs[trace_id] = HelionSearchLog(heads, describe)
                log.search.started_at = _time(line)
            if not log.next_seq:
                log.search.algorithm = line.get("algorithm") or None
            if event in _EVENTS_WITH_A_CONFIG:
                trial = _trial(line, item.number)
                is_in_csv = event in _EVENTS_OF_THE_CSV and trial.status != "filtered"
                yield from log.add(trial) if is_in_csv else log.add_trace_only(trial)
            elif event == "run_end":
                log.search.finished_at = _time(line)
                yield from logs.pop(trace_id).finish()
                if log.next_seq:
                    yield LogEntry(log.search)
    for log in logs.values():
        yield from log.finish()


class _ProblemFinder:
    """Finds a traced search's meta line through the CSV, since no other file has the trace's own id."""

    def __init__(self, source: InputFile) -> None:
        self._csv = side_file(source, CSV)
        self._side_files = HelionSideFiles(source)

    def __call__(self, search: LoggedSearch, head: FirstTrials) -> HelionProblem:
        run_id = self._run_ids.get(head.signature) or self._side_files.run_id_by_configs(head)
        return self._side_files.describe(run_id, search, head)

    @cached_property
    def _run_ids(self) -> dict[str, str | None]:
        run_ids = {}

        def note(run_id: str | None, _: LoggedSearch, head: FirstTrials) -> HelionProblem:
            run_ids[head.signature] = run_id
            return HelionProblem("", {})

        if self._csv is not None:
            with suppress(FormatError):
                deque(csv.entries(self._csv.quietly(), note), maxlen=0)
        return run_ids


def _trial(line: JsonObject, number: int) -> HelionTrial:
    facts = {name: line.get(name) for name in ("config_id", "source_hash", "measured_config_id")}
    if line.get("objective_unit", "ms") != "ms":
        facts |= {name: line.get(name) for name in ("objective", "objective_unit")}
    return HelionTrial(
        line=number,
        config=helion.config(line["config"]),
        status="selected" if line["event"] == "selected" else line["status"].lower(),
        perf_ms=line.get("perf_ms"),
        compile_s=line.get("compile_time_s"),
        generation=line.get("generation"),
        elapsed_s=line.get("elapsed_s"),
        measured_at=_time(line),
        is_rebenchmark=line["event"] == "rebenchmark",
        facts={name: value for name, value in facts.items() if value is not None},
    )


def _time(line: JsonObject) -> datetime | None:
    if not (text := line.get("timestamp")):
        return None
    time = datetime.fromisoformat(text)
    return time if time.tzinfo else time.replace(tzinfo=UTC)
