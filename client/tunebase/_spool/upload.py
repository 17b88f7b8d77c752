"""Uploads one segment of a spool, and removes it once the server has answered for all of it."""

import json
import logging
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from tunebase._http.batches import BatchOutcome, BatchPoster
from tunebase._http.connection import Connection, RequestError
from tunebase._http.retry import split_refused
from tunebase._model.encoding import EncodedBatch
from tunebase._spool.folder import refused_path, set_aside
from tunebase._spool.lines import NewerSpoolError, parse
from tunebase._spool.search_upload import ReportUpload
from tunebase._spool.segment import Segment

_CONFLICT = "the server already has a different result with the same run id and seq"

logger = logging.getLogger("tunebase")


@dataclass
class UploadCounts:
    """What became of the results that were sent."""

    accepted: int = 0
    duplicates: int = 0
    conflicts: int = 0
    refused: int = 0
    damaged: int = 0
    ignored_facts: set[str] = field(default_factory=set)


class _ResultSeq(msgspec.Struct):
    seq: int


class SegmentUpload:
    """The unsent rest of a claimed segment. After a failed `step`, call it again to go on."""

    def __init__(self, segment: Segment, connection: Connection, counts: UploadCounts) -> None:
        self.segment = segment
        self._joined: list[Segment] = []
        self._poster = BatchPoster(connection)
        self._counts = counts
        contents = parse(segment.read())
        self._batches = deque(contents.batches)
        self._searches = ReportUpload(contents.searches, connection)
        self._damaged = contents.damaged
        if contents.is_torn:
            logger.warning("tunebase: %s ends in a half-written record, which is skipped.", segment.path)

    def join(self, later: Iterable[Segment]) -> None:
        """Take along the next segments, as far as they hold only searches.

        A job that reuses its winners leaves such a segment for each, and a request for each would slow it.
        """
        for segment in later:
            searches = None
            with suppress(NewerSpoolError, OSError):
                if not segment.may_be_written_elsewhere() and segment.claim():
                    contents = parse(segment.read())
                    if not (contents.batches or contents.damaged or contents.is_torn):
                        searches = contents.searches
            if searches is None:
                segment.release()
                return
            self._searches.waiting += searches
            self._joined.append(segment)

    def release(self) -> None:
        for segment in (self.segment, *self._joined):
            segment.release()

    def step(self) -> bool:
        """Post one batch at most. Returns whether the segment is fully uploaded and removed."""
        if self._batches:
            # A batch leaves the queue only once the server has answered.
            rest: list[EncodedBatch] = []
            try:
                for outcome in self._poster.post(self._batches):
                    rest += self._settle(self._batches[0], outcome)
                    self._batches.popleft()
            finally:
                self._batches.extendleft(reversed(rest))
        elif self._searches.waiting:
            refused = self._searches.step()
            self._set_aside(refused)
            self._counts.refused += len(refused)
        if self._batches or self._searches.waiting:
            return False
        if self._damaged:
            texts = [json.dumps(line.decode(errors="backslashreplace")).encode() for line in self._damaged]
            self._set_aside([("the spool file is damaged", b'"line":%b' % text) for text in texts])
            self._counts.damaged += len(texts)
            self._damaged = []
        for segment in (self.segment, *self._joined):
            segment.remove()
        return True

    def _settle(self, batch: EncodedBatch, receipt: BatchOutcome) -> list[EncodedBatch]:
        """Count what became of a batch, and return what of it must be posted again."""
        if isinstance(receipt, RequestError):
            return self._split(batch, receipt)
        if conflicts := set(receipt.conflicts):
            seqs = (msgspec.json.decode(result, type=_ResultSeq).seq for result in batch.results)
            self._refuse(batch, {index: _CONFLICT for index, seq in enumerate(seqs) if seq in conflicts})
        if newly_ignored := set(receipt.ignored_facts) - self._counts.ignored_facts:
            self._counts.ignored_facts |= newly_ignored
            logger.warning(
                "tunebase: this run is already stored with a different %s. The stored value is kept.",
                ", ".join(sorted(newly_ignored)),
            )
        self._counts.accepted += receipt.accepted
        self._counts.duplicates += receipt.duplicates
        self._counts.conflicts += len(receipt.conflicts)
        return []

    def _split(self, batch: EncodedBatch, error: RequestError) -> list[EncodedBatch]:
        reasons, again = split_refused(batch.results, error)
        if not again:
            reasons = dict.fromkeys(range(len(batch.results)), str(error))
        if not batch.results:
            self._set_aside([(str(error), b'"run":%b,"results":[]' % batch.run)])
        self._refuse(batch, reasons)
        self._counts.refused += len(reasons)
        return [EncodedBatch(batch.run, results) for results in again if results]

    def _refuse(self, batch: EncodedBatch, reasons: dict[int, str]) -> None:
        self._set_aside(
            [
                (reason, b'"run":%b,"results":[%b]' % (batch.run, batch.results[index]))
                for index, reason in reasons.items()
            ]
        )

    def _set_aside(self, entries: list[tuple[str, bytes]]) -> None:
        if entries:
            set_aside(self.segment.path, entries)
            logger.warning(
                "tunebase: records that cannot be stored (%d) are set aside in %s. The first reason: %s",
                len(entries),
                refused_path(self.segment.path),
                entries[0][0],
            )
