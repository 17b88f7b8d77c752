"""Uploads the searches of an import many at a time, with the outcome of uploading them one by one."""

from collections.abc import Callable, Generator
from typing import NamedTuple

from tunebase._http.batches import BatchOutcome
from tunebase.formats.importing.run_ids import RunIdAssigner, RunIdentity, SearchHead
from tunebase.formats.importing.upload import ImportBatch, ImportUploader

BATCH_RESULTS = 2000
_MOST_SEARCHES = 500

# It yields each batch to send, and is given its outcome: None if the batch was spooled.
UploadSteps = Generator[ImportBatch, BatchOutcome | None, None]


class QueuedSearch(NamedTuple):
    """Some rows of a search. Once the search's run is known, that stands in place of its head."""

    head: SearchHead | RunIdentity
    rows: int
    upload: Callable[[RunIdentity], UploadSteps]


class SearchQueue:
    """Shared by the files of one command, since a tuner may write a file for each search."""

    def __init__(self, uploader: ImportUploader, advance: Callable[[int], None]) -> None:
        self.uploader = uploader
        self._advance = advance
        self._ids = RunIdAssigner()
        self._searches: list[QueuedSearch] = []
        self._rows = 0

    @property
    def is_full(self) -> bool:
        return self._rows >= BATCH_RESULTS or len(self._searches) >= _MOST_SEARCHES

    def add(self, search: QueuedSearch) -> None:
        self._searches.append(search)
        self._rows += search.rows

    def drain(self) -> None:
        searches, rows, self._searches, self._rows = self._searches, self._rows, [], 0
        heads = [search.head for search in searches if isinstance(search.head, SearchHead)]
        stored = self.uploader.look_up([id_ for head in heads for id_ in head.candidates])
        together: dict[str, UploadSteps] = {}
        for head, _, upload in searches:
            if not together.keys().isdisjoint(
                head.candidates if isinstance(head, SearchHead) else [str(head.id)]
            ):
                # It may be a run that is about to be sent, so it has to see what becomes of that.
                self._upload(list(together.values()))
                if stored is not None:
                    stored |= self.uploader.look_up(list(together)) or {}
                together = {}
            identity = self._ids.identify(head, stored) if isinstance(head, SearchHead) else head
            together[str(identity.id)] = upload(identity)
        self._upload(list(together.values()))
        self._advance(rows)

    def _upload(self, uploads: list[UploadSteps]) -> None:
        """Send the next batch of every upload, until all have ended."""
        outcomes: list[BatchOutcome | None] = [None] * len(uploads)
        while uploads:
            batches: dict[UploadSteps, ImportBatch] = {}
            for upload, outcome in zip(uploads, outcomes, strict=True):
                try:
                    batches[upload] = upload.send(outcome)
                except StopIteration:
                    continue
            uploads, outcomes = list(batches), self.uploader.send(list(batches.values()))
