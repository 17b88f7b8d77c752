"""Turns each search in Inductor's logs into a run, and skips the searches that were logged before.

The JSON lines, the mm JSON and the console all print the same timings, and print them again when they come
from Inductor's cache. None gives a search an id, so searches are matched by their timings.
"""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from uuid import UUID

from tunebase._model.identity import canonical_json, text_hash
from tunebase._model.records import Device, JsonObject, Result, Status
from tunebase._model.storable import storable
from tunebase._tuners.inductor import TUNER, TemplateChoice, settle_search
from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.importing.run_ids import FORMAT_FACT
from tunebase.formats.io.source import InputFile
from tunebase.formats.io.text import TextLine

CONSOLE = "inductor-console"
REPLAYED = "timings that Inductor logged again from its cache"
IN_SIDE_FILE = "another log holds the same search"
# The names in a console table. Only a run that began as one has this fact.
CHOICES_FACT = "choices"
UNTIMED = "no timing of its own"
# A console table shows this many choices, to four decimals.
SHOWN_CHOICES = 10

_TILING = ("BLOCK_M", "BLOCK_K", "BLOCK_N", "num_stages", "num_warps")
_REMEMBERED_SEARCHES = 100_000
_REMEMBERED_PROBLEMS = 1000
# The prefix of a run's fact. The name ends in the hash of its console table, and the value is its op and key.
_TABLE_FACT = "import_table_"
# Failures that the console names come after all timed choices, which a JSON log may add later.
_FIRST_FAILURE_SEQ = 100_000
_LOGGER_PID = re.compile(r"[DIWEV]\d{4} [\d:.]+ +(\d+) ")
_INNER_COMMA = re.compile(r",(?![^()]*\))")


class TimedChoice(NamedTuple):
    """`place` is the choice's index within its search, in the log's order."""

    place: int
    line: int
    choice: TemplateChoice
    time_ms: float


class FailedChoice(NamedTuple):
    """A choice that the console names in an error, and not in its table."""

    line: int
    choice: TemplateChoice
    status: Status
    error: str


class _ImportedSearch(NamedTuple):
    id: UUID
    is_from_console: bool
    device: str | None
    op: str
    key: JsonObject


@dataclass
class LoggedChoices:
    """The timed choices of one search. `shape` is (M, K, N) as the mm JSON gives it.

    A search with the same timings as an earlier one was read from Inductor's cache, unless their
    `fresh_timing_evidence` (such as the rank) differs.
    """

    search: LoggedSearch
    op: str
    key: JsonObject
    shape: list[Any]
    timed: list[TimedChoice] = field(default_factory=list)
    failed: list[FailedChoice] = field(default_factory=list)
    fresh_timing_evidence: tuple[Any, ...] = ()


def process_id(line: TextLine) -> int | None:
    """The process that logged the line, if it has the prefix of torch's logger."""
    found = _LOGGER_PID.search(line.prefix)
    return int(found[1]) if found else None


def dimensions(text: str) -> list[str]:
    """The members of `(16, 64)` or `[Max(1, s0), 1]`."""
    if not re.fullmatch(r"[(\[].*[)\]]", text := text.strip()):
        raise ValueError(f"{text[:80]!r} is not a list of sizes")
    return [member.strip() for member in _INNER_COMMA.split(text[1:-1]) if member.strip()]


def logged_shape(sizes: Sequence[Sequence[Any]]) -> list[Any]:
    return [*sizes[-2][:2], *sizes[-1][-1:]] if len(sizes) > 1 else list(sizes)


def milliseconds(value: Any) -> float:
    with suppress(ValueError, TypeError):
        if not isinstance(value, bool) and not float(value) < 0:
            return float(value)
    raise ValueError(f"{value!r:.80} is not a time in milliseconds")


def outcome(time_ms: float) -> JsonObject:
    """The status and latency for a logged time. Zero means that the timer failed, so it must not win."""
    if math.isfinite(time_ms) and time_ms:
        return {"status": "ok", "latency_ms": time_ms}
    return {"status": "failed", "source_status": f"{time_ms:g}"}


def logged_time(result: JsonObject) -> float | None:
    """The number that Inductor would log for a stored result; None if it would log nothing."""
    if result["status"] in ("selected", "unfinished") or result["stage"] == "copied":
        return None
    if result["status"] == "ok":
        return float(result["latency_ms"])
    return float(result["source_status"]) if result["source_status"] in ("0", "nan") else math.inf


def entries_of(source: InputFile, log: str, logged: LoggedChoices) -> Iterator[LogEntry]:
    """The entries of a search, unless it was met before. `log` names the format."""
    if not logged.timed:
        return
    key, choices = settle_search(logged.key, [timed.choice for timed in logged.timed])
    by_time = sorted(logged.timed, key=lambda timed: timed.time_ms)
    shown = [[_tiling(timed.choice), f"{timed.time_ms:.4f}"] for timed in by_time[:SHOWN_CHOICES]]
    table = _digest([logged.shape, shown])
    seen = _seen_alike(source, table)
    device = logged.search.device
    whole = _digest([device and device.name, logged.op, key, [repr(timed.time_ms) for timed in logged.timed]])
    if any(other != log for other, _, _ in seen):
        source.skip(IN_SIDE_FILE, len(choices))
        source.repeats_another = True
        yield from _failures_for_other_log(source, logged, key, _TABLE_FACT + table)
        return
    evidence = logged.fresh_timing_evidence
    if any(same == whole and evidence in ((), other) for _, same, other in seen):
        source.skip(REPLAYED, len(choices) + len(logged.failed))
        source.repeats_another = True
        return
    repeats = len(seen)
    seen.append((log, whole, evidence))
    search, op, fact = logged.search, logged.op, _TABLE_FACT + table
    stored = _stored_alike(source, key).get(fact, [])
    places = {timed.place: timed.place for timed in by_time}
    if log == CONSOLE and not all(run.is_from_console for run in stored):
        source.skip(IN_SIDE_FILE, len(choices))
        source.repeats_another = True
        yield from _failures_for_other_log(source, logged, key, fact)
        return
    if log != CONSOLE and repeats < len(stored) and all(run.is_from_console for run in stored):
        # Add the slower choices to the run from the console, whose rows are sorted by time.
        search.id, _, _, op, key = stored[repeats]
        search.facts = (search.facts or {}) | {"losers_added": True}
        search.timing = None
        places = {timed.place: rank for rank, timed in enumerate(by_time)}
    search.facts = (search.facts or {}) | {fact: [op, key], FORMAT_FACT: log}
    for timed, choice in zip(logged.timed, choices, strict=True):
        # A choice's name ends in a counter of its process, so a replay may name it differently.
        facts = {name: value for name, value in choice.facts.items() if name != "choice"}
        result = Result(
            seq=places[timed.place],
            kernel=op,
            key=key,
            config=choice.config,
            facts=facts or None,
            **outcome(timed.time_ms),
        )
        # Both JSON logs give the same content, and therefore the same run id.
        content = [logged.shape, _tiling(choice), repr(timed.time_ms), repeats]
        yield LogEntry(logged.search, result, timed.line, content)
    yield from _failures(logged, search, op, key, table)


def _failures(
    logged: LoggedChoices, search: LoggedSearch, op: str, key: JsonObject, table: str
) -> Iterator[LogEntry]:
    for seq, (line, choice, status, error) in enumerate(logged.failed, _FIRST_FAILURE_SEQ):
        facts = {name: value for name, value in choice.facts.items() if name != "choice"} or None
        result = Result(
            seq=seq, kernel=op, key=key, config=choice.config, status=status, error=error, facts=facts
        )
        yield LogEntry(search, result, line, [table, choice.config])


def _failures_for_other_log(
    source: InputFile, logged: LoggedChoices, key: JsonObject, fact: str
) -> Iterator[LogEntry]:
    """The JSON logs leave out the choices that did not compile, so the console adds those to their run."""
    if not logged.failed:
        return
    search, op = LoggedSearch(tuner=TUNER, timing=logged.search.timing), logged.op
    stored = _stored_alike(source, key).get(fact) or _stored_alike(source, key, afresh=True).get(fact)
    if stored:
        search.id, _, device, op, key = stored[0]
        search.device, search.timing = Device(name=device) if device else None, None
    yield from _failures(logged, search, op, key, fact)


def _seen_alike(source: InputFile, table: str) -> list[tuple[str, str, Any]]:
    """The searches of this command that would print the same console table."""
    seen: dict[str, list[tuple[str, str, Any]]] = source.memo.setdefault(__name__, {})
    if len(seen) >= _REMEMBERED_SEARCHES:
        del seen[next(iter(seen))]
    return seen.setdefault(table, [])


def _stored_alike(
    source: InputFile, key: JsonObject, *, afresh: bool = False
) -> dict[str, list[_ImportedSearch]]:
    """The imported searches of what may be this problem, by their table fact."""
    member = "N" if "N" in key else "sizes"  # An older mm JSON names no op, and has only N right for a bmm.
    filters = {"tuner": TUNER, f"key.{member}": canonical_json(key[member])}
    problems: dict[str, dict[str, list[_ImportedSearch]]] = source.memo.setdefault(_TABLE_FACT, {})
    if (problem := canonical_json(filters)) not in problems or afresh:
        if len(problems) >= _REMEMBERED_PROBLEMS:
            del problems[next(iter(problems))]
        tables = problems[problem] = {}
        for run in source.stored_runs(filters):
            for name, value in (facts := run["facts"] or {}).items():
                if name.startswith(_TABLE_FACT):
                    tables.setdefault(name, []).append(
                        _ImportedSearch(UUID(run["run_id"]), CHOICES_FACT in facts, run["device"], *value)
                    )
    return problems[problem]


def _tiling(choice: TemplateChoice) -> list[Any]:
    return [choice.config.get(name) for name in (*_TILING, "choice")]


def _digest(value: Any) -> str:
    return text_hash(canonical_json(storable(value)))
