"""Posts the batches of many runs in one request, since a request costs far more than a small run does."""

from collections.abc import Iterable
from itertools import islice

import msgspec

from tunebase._http.connection import Connection, RefusalReason, RequestError
from tunebase._model.encoding import EncodedBatch
from tunebase._model.records import MAX_BATCHES, Receipt

# Well under the server's limits, so that a request is seldom refused for its size.
_MOST_RESULTS = 5000
_MOST_BYTES = 4 * 2**20

BatchOutcome = Receipt | RequestError


class _BatchReply(msgspec.Struct):
    receipt: Receipt | None = None
    detail: str = ""
    errors: list[RefusalReason] = []

    def outcome(self) -> BatchOutcome:
        if self.receipt is not None:
            return self.receipt
        refusal = RequestError(self.detail, 422)
        refusal.faults = self.errors
        return refusal


class _BatchReplies(msgspec.Struct):
    answers: list[_BatchReply]


class BatchPoster:
    """Puts fewer batches in a request after one was refused as a whole, as by an older server."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._most_batches = MAX_BATCHES

    def post(self, waiting: Iterable[EncodedBatch]) -> list[BatchOutcome]:
        """Make one request, and return the outcomes of the first batches. Call it again for the others.

        An error that blames a batch's content is that batch's outcome. Any other is raised.
        """
        batches = self._fitting(waiting)
        try:
            if len(batches) == 1:
                return [self._connection.post_results(batches[0].run, batches[0].results)]
            return self._post_together(batches)
        except RequestError as error:
            if len(batches) > 1 and not error.is_transient:
                self._most_batches = len(batches) // 2 if error.blames_content else 1
                return []
            if error.blames_content:
                return [error]
            raise

    def _fitting(self, waiting: Iterable[EncodedBatch]) -> list[EncodedBatch]:
        batches: list[EncodedBatch] = []
        results = size = 0
        for batch in islice(waiting, self._most_batches):
            results += len(batch.results)
            size += len(batch.run) + sum(map(len, batch.results))
            if batches and (results > _MOST_RESULTS or size > _MOST_BYTES):
                break
            batches.append(batch)
        return batches

    def _post_together(self, batches: list[EncodedBatch]) -> list[BatchOutcome]:
        parts = (b'{"run":%b,"results":[%b]}' % (batch.run, b",".join(batch.results)) for batch in batches)
        body = b'{"batches":[%b]}' % b",".join(parts)
        answers = self._connection.post("/v1/batches", body, _BatchReplies).answers
        if len(answers) != len(batches):
            raise RequestError(
                "The server's answer has no receipt for some of the batches that were sent.", 200
            )
        return [answer.outcome() for answer in answers]
