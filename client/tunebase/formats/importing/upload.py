"""Where an import's batches go: to the server, or to the spool once that has failed.

A file can be read again, so its rows skip the spool while the server answers. Reading then waits for each
answer, which keeps memory and disk flat, and lets the importer act on conflicts.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any
from uuid import UUID

import msgspec

from tunebase._http.connection import Connection, ListingPage, RequestError
from tunebase._http.destination import Destination
from tunebase._http.retry import Retrier
from tunebase._model.records import JsonObject, Receipt, Run
from tunebase._spool.folder import spool_folder
from tunebase._spool.lines import RunLines
from tunebase._spool.writer import SpoolWriter

_IDS_PER_REQUEST = 64
_PAGE_SIZE = "1000"


class ImportUploader:
    """An import's connection to the server. Once `failure` is set, batches go to the spool."""

    def __init__(self, destination: Destination) -> None:
        self.destination = destination
        self.failure: RequestError | None = None
        self.spool = SpoolWriter(spool_folder(destination), destination.label)
        self._connection = Connection(destination)
        self._may_read = True
        self._retrier = Retrier(30, first_contact_s=1, longest_backoff_s=2)

    def look_up(self, ids: Sequence[UUID]) -> dict[UUID, JsonObject] | None:
        """The facts of those runs that are stored, or None if the server cannot be asked."""
        found: dict[UUID, JsonObject] = {}
        for start in range(0, len(ids), _IDS_PER_REQUEST):
            query = {"run": list(map(str, ids[start : start + _IDS_PER_REQUEST]))}
            if (runs := self._get("/v1/runs", query)) is None:
                return None
            found |= {UUID(run["run_id"]): run.get("facts") or {} for run in runs.items}
        return found

    def stored(self, route: str, filters: dict[str, str]) -> Iterator[JsonObject]:
        """The items of a listing, which ends early if the server cannot be asked."""
        query = filters | {"limit": _PAGE_SIZE}
        while page := self._get(f"/v1/{route}", query):
            yield from page.items
            if page.next is None:
                return
            query["cursor"] = str(page.next)

    def send(self, run: Run, results: list[bytes], *, can_be_read_again: bool) -> Receipt | None:
        """None if the batch was spooled. Raises RequestError if the server refuses it."""
        if self.failure is None:
            try:
                return self._retrier.call(
                    partial(self._connection.post_results, msgspec.json.encode(run), results)
                )
            except RequestError as error:
                if error.blames_content or (can_be_read_again and not error.is_transient):
                    raise
                self.failure = error
        lines = RunLines.of(run)
        self.spool.append(lines)
        for result in results:
            self.spool.append(lines, result)
        return None

    def close(self) -> None:
        self.spool.sync()
        self.spool.unlock()
        self._connection.close()

    def _get(self, path: str, query: Any) -> ListingPage | None:
        if self.failure or not self._may_read:
            return None
        try:
            return self._retrier.call(partial(self._connection.get, path, query, ListingPage))
        except RequestError as error:
            self._may_read = error.status == 422  # Only this filter is at fault.
            self.failure = error if error.is_transient else None
            return None
