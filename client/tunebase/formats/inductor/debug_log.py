"""Inductor's debug log: the timings of each generated kernel's configs, with no shapes."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tunebase._model.identity import canonical_json, text_hash
from tunebase._model.records import JsonObject, Result
from tunebase._tuners import inductor
from tunebase._tuners.triton_text import parse_value, parse_whole_config
from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.inductor.searches import milliseconds, outcome, process_id
from tunebase.formats.io.source import InputFile
from tunebase.formats.io.text import TextLine

# Early releases do not name the kernel.
_HEADING = re.compile(r"Benchmark all input configs (?:for (\w+), )?get:\s*$")
_TIMING = re.compile(
    r"(?:Best config for (?P<best_of>\w+): )?(?P<config>\b\w+: (?:[^\s:,]+|\([^)]*\)), .*): (?P<time>\S+), "
    r"nreg (?P<registers>\d+|None), nspill (?P<spills>\d+|None), "
    r"#shared-mem (?P<shared_bytes>\d+|None)\s*$"
)
_ENDS_A_TIMING = re.compile(r"#shared-mem (?:\d|None)")
_MANGLED = (
    "this timing is not a whole line after its `Benchmark all input configs` line. Import the output as it "
    "was printed: not cut, wrapped, newest first or inside JSON strings"
)


class _LoggedTiming(NamedTuple):
    line: int
    config: JsonObject
    time_ms: float
    resources: JsonObject


@dataclass
class _KernelSearch:
    name: str
    rank: int | None
    timings: list[_LoggedTiming] = field(default_factory=list)
    takes_rows: bool = True
    is_only_the_best: bool = False


def is_own(text: str) -> bool:
    return "#shared-mem" in text and _ENDS_A_TIMING.search(text) is not None


def detect(source: InputFile) -> bool:
    return any(is_own(line.text) for line in source.lines())


def read(source: InputFile) -> Iterator[LogEntry]:
    repeats: Counter[str] = Counter()
    for found in _searches(source):
        if found.timings:
            yield from _entries(source, found, repeats)


def _searches(source: InputFile) -> Iterator[_KernelSearch]:
    latest: dict[tuple[int | None, int | None], _KernelSearch] = {}
    for line in source.lines():
        heading = _HEADING.search(line.text) if "Benchmark all" in line.text else None
        if not (heading or latest or is_own(line.text)):
            continue
        process = line.rank, process_id(line)
        search = latest.get(process)
        if heading:
            yield from [search] if search else []
            # A heading straight after another one means that two processes wrote at once.
            is_mixed = search is not None and search.takes_rows and not search.timings
            latest[process] = _KernelSearch(heading[1] or "", line.rank, takes_rows=not is_mixed)
        elif is_own(line.text):
            with source.guard(line):
                best_of, timing = _timing(line)
                if best_of is None:
                    if search is None or not search.takes_rows:
                        raise ValueError(_MANGLED)
                    search.timings.append(timing)
                    continue
                yield from [latest.pop(process)] if search else []
                if not (search and any(other[1:] == timing[1:] for other in search.timings)):
                    yield _KernelSearch(best_of, line.rank, [timing], is_only_the_best=True)
        elif search and process[1] is None and line.text.strip():
            # With no logger's prefix, the next line could be the rest of this one.
            search.takes_rows = False
    yield from latest.values()


def _timing(line: TextLine) -> tuple[str | None, _LoggedTiming]:
    if (found := _TIMING.search(line.text)) is None:
        raise ValueError(_MANGLED)
    stated = {name: parse_value(found[name]) for name in ("registers", "spills", "shared_bytes")}
    known = {name: value for name, value in stated.items() if value is not None}
    config = parse_whole_config(found["config"])
    return found["best_of"], _LoggedTiming(line.number, config, milliseconds(found["time"]), known)


def _entries(source: InputFile, found: _KernelSearch, repeats: Counter[str]) -> Iterator[LogEntry]:
    first = found.timings[0]
    start = text_hash(canonical_json([found.name, found.rank, first.config, repr(first.time_ms)]))
    repeats[start] += 1
    identity = text_hash(f"{start} {repeats[start]}")[:12]
    facts: JsonObject = {} if found.rank is None else {"rank": found.rank}
    if found.is_only_the_best:
        facts |= {"reports_failures": False, "lists_losers": False}
    search = LoggedSearch(tuner=inductor.TUNER, facts=facts)
    for seq, timing in enumerate(found.timings):
        result = Result(
            seq=seq,
            kernel=inductor.kernel_name(found.name),
            # Kernels of one name may have any shapes, so each search is a problem of its own.
            key={} if source.flags.key else {"unknown_key": identity},
            config=timing.config,
            facts={"kernel_name": found.name} if found.name else None,
            **timing.resources,
            **outcome(timing.time_ms),
        )
        yield LogEntry(search, result, timing.line, [identity, timing.config, repr(timing.time_ms)])
