"""Where an import's batches go: to the server, or to the spool once that has failed.

A file can be read again, so its rows skip the spool while the server answers. Reading then waits for each
answer, which keeps memory and disk flat, and lets the importer act on conflicts.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import msgspec

from tunebase._http.batches import BatchOutcome, BatchPoster
from tunebase._http.connection import Connection, ListingPage, RequestError
from tunebase._http.destination import Destination
from tunebase._http.retry import Retrier
from tunebase._model.encoding import EncodedBatch
from tunebase._model.records import JsonObject, Run
from tunebase._spool.folder import spool_folder
from tunebase._spool.lines import RunLines
from tunebase._spool.writer import SpoolWriter

_IDS_PER_URL = 64
_IDS_PER_BODY = 5000
_PAGE_SIZE = "1000"


class ImportBatch(NamedTuple):
    run: Run
    results: list[bytes]
    # Its file stays, so a failure that would not pass by itself ends the import and spools nothing.
    can_be_read_again: bool


class ImportUploader:
    """An import's connection to the server. Once `failure` is set, batches go to the spool."""

    def __init__(self, destination: Destination) -> None:
        self.destination = destination
        self.failure: RequestError | None = None
        self.spool = SpoolWriter(spool_folder(destination), destination.label)
        self._connection = Connection(destination)
        self._poster = BatchPoster(self._connection)
        self._may_read = True
        self._takes_ids_in_body = True
        self._retrier = Retrier(30, first_contact_s=1, longest_backoff_s=2)

    def look_up(self, ids: list[str]) -> dict[str, JsonObject] | None:
        """The facts of those runs that are stored, or None if the server cannot be asked."""
        found: dict[str, JsonObject] = {}
        start = 0
        while start < len(ids):
            in_body = self._takes_ids_in_body
            some = ids[start : start + (_IDS_PER_BODY if in_body else _IDS_PER_URL)]
            cursor = None
            while page := self._read(partial(self._facts_page, some, cursor)):
                found |= {run["run_id"]: run.get("facts") or {} for run in page.items}
                if (cursor := page.next) is None:
                    break
            if page is None:
                return None
            start += len(some) if in_body == self._takes_ids_in_body else 0
        return found

    def stored(self, route: str, filters: dict[str, str]) -> Iterator[JsonObject]:
        """The items of a listing, which ends early if the server cannot be asked."""
        query = filters | {"limit": _PAGE_SIZE}
        while page := self._read(partial(self._connection.get, f"/v1/{route}", query, ListingPage)):
            yield from page.items
            if page.next is None:
                return
            query["cursor"] = str(page.next)

    def send(self, batches: Sequence[ImportBatch]) -> list[BatchOutcome | None]:
        """The outcome of each batch, or None for one that was spooled."""
        encoded = [EncodedBatch(msgspec.json.encode(batch.run), batch.results) for batch in batches]
        outcomes: list[BatchOutcome | None] = []
        while len(outcomes) < len(batches) and self.failure is None:
            try:
                outcomes += self._retrier.call(partial(self._poster.post, encoded[len(outcomes) :]))
            except RequestError as error:
                if not error.is_transient and all(batch.can_be_read_again for batch in batches):
                    raise
                self.failure = error
        for run, results, _ in batches[len(outcomes) :]:
            lines = RunLines.of(run)
            self.spool.append(lines)
            for result in results:
                self.spool.append(lines, result)
            outcomes.append(None)
        return outcomes

    def close(self) -> None:
        self.spool.sync()
        self.spool.unlock()
        self._connection.close()

    def _facts_page(self, ids: list[str], cursor: str | int | None) -> ListingPage:
        later = {} if cursor is None else {"cursor": str(cursor)}
        if not self._takes_ids_in_body:
            return self._connection.get("/v1/runs", {"run": ids, **later}, ListingPage)
        try:
            return self._connection.post(
                "/v1/runs/facts", msgspec.json.encode({"runs": ids, **later}), ListingPage
            )
        except RequestError as error:
            if error.status not in (404, 405, 413):  # An older server, or a gateway that takes little.
                raise
            self._takes_ids_in_body = False
            return ListingPage([])

    def _read(self, request: Callable[[], ListingPage]) -> ListingPage | None:
        if self.failure or not self._may_read:
            return None
        try:
            return self._retrier.call(request)
        except RequestError as error:
            self._may_read = error.status == 422  # Only this filter is at fault.
            self.failure = error if error.is_transient else None
            return None
