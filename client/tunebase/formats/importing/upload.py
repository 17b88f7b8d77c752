"""Where an import's batches go: to the server, or to the spool once that has failed.

A file can be read again, so its rows skip the spool while the server answers. Reading then waits for each
answer, which keeps memory and disk flat, and lets the importer act on conflicts.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar
from uuid import UUID

import msgspec

from tunebase._http.connection import Connection, RequestError, UnreachableError
from tunebase._http.destination import Destination
from tunebase._model.records import JsonObject, Receipt, Run
from tunebase._spool.folder import spool_folder
from tunebase._spool.lines import RunLines
from tunebase._spool.upload import backoff_s, demanded_wait_s
from tunebase._spool.writer import SpoolWriter

_PATIENCE_S = 30
_PATIENCE_IF_NEVER_REACHED_S = 1
_IDS_PER_REQUEST = 64
_PAGE_SIZE = "1000"

T = TypeVar("T")


class _StoredRun(msgspec.Struct):
    run_id: UUID
    facts: JsonObject | None = None


class _StoredRuns(msgspec.Struct):
    items: list[_StoredRun]


class _Page(msgspec.Struct):
    items: list[JsonObject]
    next: str | None = None


class Outlet:
    """`failure` says why batches go to the spool, once they do."""

    def __init__(self, destination: Destination) -> None:
        self.destination = destination
        self.failure: RequestError | None = None
        self.spool = SpoolWriter(spool_folder(destination), destination.label)
        self._connection = Connection(destination)
        self._may_read = True
        self._was_reached = False

    def look_up(self, ids: Sequence[UUID]) -> dict[UUID, JsonObject] | None:
        found: dict[UUID, JsonObject] = {}
        for start in range(0, len(ids), _IDS_PER_REQUEST):
            query = {"run": list(map(str, ids[start : start + _IDS_PER_REQUEST]))}
            if (runs := self._get("/v1/runs", query, _StoredRuns)) is None:
                return None
            found |= {run.run_id: run.facts or {} for run in runs.items}
        return found

    def stored(self, route: str, filters: dict[str, str]) -> Iterator[JsonObject]:
        """The items of a listing, or as many as the server can be asked for."""
        query = filters | {"limit": _PAGE_SIZE}
        while page := self._get(f"/v1/{route}", query, _Page):
            yield from page.items
            if page.next is None:
                return
            query["cursor"] = page.next

    def send(self, run: Run, results: list[bytes], *, can_be_read_again: bool) -> Receipt | None:
        """None if the batch was spooled. Raises RequestError if the server refuses it."""
        if self.failure is None:
            try:
                return self._patiently(
                    partial(self._connection.post_results, msgspec.json.encode(run), results)
                )
            except RequestError as error:
                if error.status in (413, 422) or (can_be_read_again and not error.is_transient):
                    raise
                self.failure = error
        lines = RunLines.of(run)
        self.spool.append(lines)
        for result in results:
            self.spool.append(lines, result)
        return None

    def close(self) -> None:
        self.spool.sync()
        self.spool.let_go()
        self._connection.close()

    def _get(self, path: str, query: Any, answer: type[T]) -> T | None:
        if self.failure or not self._may_read:
            return None
        try:
            return self._patiently(partial(self._connection.get, path, query, answer))
        except RequestError as error:
            self._may_read = error.status == 422  # Only this filter is at fault.
            self.failure = error if error.is_transient else None
            return None

    def _patiently(self, request: Callable[[], T]) -> T:
        start, failures = time.monotonic(), 0
        while True:
            try:
                answer = request()
            except RequestError as error:
                failures += 1
                self._was_reached |= not isinstance(error, UnreachableError)
                wait = max(backoff_s(min(failures, 4)), demanded_wait_s(error))
                patience = _PATIENCE_S if self._was_reached else _PATIENCE_IF_NEVER_REACHED_S
                if not error.is_transient or time.monotonic() + wait - start > patience:
                    raise
                time.sleep(wait)
            else:
                self._was_reached = True
                return answer
