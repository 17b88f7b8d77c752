"""Recognises a file whose tuner rewrites it in another order.

A run's id comes from its first row, and `seq` usually from a row's place. Here `seq` is a hash of the row,
and the row that a stored run began with is read first, wherever it now stands.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tunebase._model.identity import canonical_json, text_hash
from tunebase._model.records import JsonObject
from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.io.source import InputFile

_FIRST_ROW = "import_first_row"
_KERNEL = "import_kernel"


def seq_of(content: Any) -> int:
    """52 bits, which a JavaScript number holds exactly."""
    return int(text_hash(canonical_json(content))[:13], 16)


def in_any_order(
    source: InputFile, tuner: str, entries_of: Callable[[InputFile], Iterable[LogEntry]]
) -> Iterator[LogEntry]:
    """`entries_of` is called twice. It must give the same search objects both times, and use `seq_of`."""
    stored_facts = (run.get("facts") or {} for run in source.stored_runs({"tuner": tuner}))
    stored: dict[int, JsonObject] = {each[_FIRST_ROW]: each for each in stored_facts if _FIRST_ROW in each}
    firsts: dict[LoggedSearch, tuple[tuple[int, int], int, LogEntry]] = {}
    for entry in entries_of(source.quietly()):
        assert entry.result is not None
        seq = entry.result.seq
        # A timing tells one file from another far better than a row without one.
        rank = (0, 0) if seq in stored else (1, 0) if entry.result.status == "ok" else (2, seq)
        if entry.search not in firsts or rank < firsts[entry.search][0]:
            firsts[entry.search] = rank, seq, entry
    for search, (_, seq, entry) in firsts.items():
        if seq in stored and entry.result and entry.result.status == "ok":
            # A kernel that is named after the file keeps its name when the file is renamed.
            search.default_kernel = stored[seq].get(_KERNEL)
        named = {_KERNEL: search.default_kernel} if search.default_kernel else {}
        search.facts = (search.facts or {}) | {_FIRST_ROW: seq} | named
        yield entry
    seen = set()
    for entry in entries_of(source):
        assert entry.result is not None
        if (seq := entry.result.seq) in seen:
            source.skip("the same as an earlier row")
        elif entry.search not in firsts or seq != firsts[entry.search][1]:
            yield entry
        seen.add(seq)
