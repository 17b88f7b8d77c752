"""Gives a search the same run id in every import of its file.

An id is the hash of a run's rows up to its first timing, so it survives renaming, re-saving and growth. The
server's runs settle two more cases: a file that had no timing yet when it was first imported, and another
file that starts with the same timing.

Stored ids depend on these rules: after a change to them, old files would be imported a second time.
"""

from collections.abc import Mapping, Sequence
from hashlib import sha1
from typing import Any, NamedTuple
from uuid import UUID

from tunebase._model.identity import canonical_config, canonical_json, text_hash
from tunebase._model.records import JsonObject
from tunebase._model.storable import storable
from tunebase.formats.importing.entries import LogEntry, LoggedSearch

FORMAT_FACT = "import_format"
# Short hashes of the rows that follow those in the id, as `seq:hash`.
ROWS_FACT = "import_rows"

_NAMESPACE = UUID("0c5f6a0e-3b1d-5e57-9d43-74756e656231").bytes
_MOST_ROWS_IN_AN_ID = 256
_ROWS_COMPARED = 32
_REMEMBERED_RUNS = 10_000


class RunIdentity(NamedTuple):
    id: UUID
    # How many of the first rows are hashed in the id. If one conflicts, it was imported with other flags.
    vouched_rows: int
    is_new: bool
    facts: JsonObject
    stored_facts: JsonObject | None = None


class SearchHead(NamedTuple):
    """The start of a search, and the ids that its run may have."""

    search: LoggedSearch
    candidates: list[str]
    # The fewest rows that a new id hashes.
    needed: int
    # Each first row's `seq` and hash. Empty if the id does not depend on the rows.
    hashes: list[tuple[int, str]]


def derived_id(*parts: Any) -> UUID:
    return UUID(_uuid_text(canonical_json(storable(parts))))


def _uuid_text(name: str) -> str:
    """`str(uuid5(...))` at a fifth of its cost, since each row of a short run needs one."""
    text = sha1(_NAMESPACE + name.encode(), usedforsecurity=False).hexdigest()
    variant = "89ab"[int(text[16], 16) % 4]
    return f"{text[:8]}-{text[8:12]}-5{text[13:16]}-{variant}{text[17:20]}-{text[20:32]}"


def rows_in_id(entries: Sequence[LogEntry]) -> int | None:
    """How many of the first rows the id hashes, or None if that depends on rows yet to come."""
    for count, entry in enumerate(entries, 1):
        if count == _MOST_ROWS_IN_AN_ID or (entry.result and entry.result.latency_ms is not None):
            return count
    return None


def has_full_head(entries: Sequence[LogEntry]) -> bool:
    """Whether there are enough rows to identify the run, so that more would change nothing."""
    return len(entries) >= (rows_in_id(entries) or len(entries)) + _ROWS_COMPARED


def head_of(search: LoggedSearch, entries: Sequence[LogEntry]) -> SearchHead:
    """Each entry must have a result."""
    needed = rows_in_id(entries) or len(entries)
    if search.id is not None or not entries:
        fixed = search.id or derived_id("facts", search.search_space, search.facts)
        return SearchHead(search, [str(fixed)], needed, [])
    hashes = [_row_hash(entry) for entry in entries[: needed + _ROWS_COMPARED]]
    # Each is the `derived_id` of the one before it and of a row's hash.
    candidates: list[str] = []
    for seq, digest in hashes:
        before = f'"{candidates[-1]}",' if candidates else ""
        candidates.append(_uuid_text(f'[{before}[{seq},"{digest}"]]'))
    return SearchHead(search, candidates, needed, hashes)


class RunIdAssigner:
    def __init__(self) -> None:
        self._of_this_command: dict[str, JsonObject] = {}

    def identify(self, head: SearchHead, answer: Mapping[str, JsonObject] | None) -> RunIdentity:
        """Find the stored run that begins like this search, or else a free id.

        `answer` has the facts of those candidates that are stored. It is None if the server cannot be asked.
        """
        search, candidates, needed, hashes = head
        if not hashes:
            return RunIdentity(
                UUID(candidates[0]), needed, answer is not None and candidates[0] not in answer, {}
            )
        taken = {
            id_: known[id_]
            for known in (self._of_this_command, answer or {})
            for id_ in candidates
            if id_ in known
        }
        own = {str(seq): digest[:4] for seq, digest in hashes}
        for count in range(len(candidates), 0, -1):
            stored = taken.get(id_ := candidates[count - 1])
            if stored is not None and _agrees(stored, own) and not _is_told_apart(stored, search):
                # Add the row hashes if the run has none, or it would match every file that begins alike.
                facts = {} if ROWS_FACT in stored else _rows_fact(hashes[count:])
                return RunIdentity(UUID(id_), count, False, facts, stored)
        free = (count for count in range(needed, len(hashes)) if candidates[count - 1] not in taken)
        count = next(free, len(hashes))
        facts = _rows_fact(hashes[count:])
        self._of_this_command[candidates[count - 1]] = facts
        if len(self._of_this_command) > _REMEMBERED_RUNS:
            del self._of_this_command[next(iter(self._of_this_command))]
        return RunIdentity(UUID(candidates[count - 1]), count, answer is not None, facts)


def _row_hash(entry: LogEntry) -> tuple[int, str]:
    result, content = entry.result, entry.content
    assert result is not None
    if content is None:
        device = entry.search.device.name if entry.search.device else None
        content = [device, entry.search.host, result.kernel, result.kernel_hash, result.key, result.status]
        content += [canonical_config(storable(result.config)), result.latency_ms, result.elapsed_s]
        content += [result.measured_at]
    return result.seq, text_hash(canonical_json(storable(content)))


def _rows_fact(hashes: Sequence[tuple[int, str]]) -> JsonObject:
    return {ROWS_FACT: " ".join(f"{seq}:{digest[:4]}" for seq, digest in hashes)} if hashes else {}


def _is_told_apart(stored: JsonObject, search: LoggedSearch) -> bool:
    own = search.facts or {}
    return any(
        stored[name] != own[name] for name in search.distinguishing_facts if name in stored and name in own
    )


def _agrees(facts: JsonObject, own: dict[str, str]) -> bool:
    """Whether the rows that both have are equal. The file may have grown, or had a bad row corrected."""
    stored = (pair.partition(":") for pair in str(facts.get(ROWS_FACT, "")).split())
    return all(own.get(seq, digest) == digest for seq, _, digest in stored)
