"""The thread that commits. Batches that arrive during one commit share the next."""

import logging
import queue
import threading
from concurrent.futures import Future
from typing import NamedTuple

from tunebase._model.records import MAX_RESULTS, Receipt
from tunebase_server.errors import InvalidBatch, Unavailable
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.ingest.interning import Interner
from tunebase_server.storage.ingest.runs import ConcurrentUpdate
from tunebase_server.storage.ingest.store import store
from tunebase_server.storage.ingest.submission import Submission

log = logging.getLogger(__name__)

_MOST_BATCHES = 1000
_ATTEMPTS = 10


class _QueuedBatch(NamedTuple):
    submission: Submission
    answer: Future[Receipt]


class Writer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._interner, self._epoch = Interner(), database.epoch
        self._jobs: queue.SimpleQueue[_QueuedBatch | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="tunebase-writer", daemon=True)
        self._thread.start()

    def submit(self, submission: Submission) -> Future[Receipt]:
        """The future resolves once the results are on disk."""
        job = _QueuedBatch(submission, Future())
        job.answer.set_running_or_notify_cancel()  # A caller that gives up cannot withdraw the batch.
        self._jobs.put(job)
        return job.answer

    def close(self, timeout_s: float = 10) -> None:
        self._jobs.put(None)
        self._thread.join(timeout_s)

    def _work(self) -> None:
        while group := self._next_group():
            self._commit(group)
            group.clear()  # The wait for the next group may be long.

    def _next_group(self) -> list[_QueuedBatch]:
        group: list[_QueuedBatch] = []
        results = 0
        while results < MAX_RESULTS and len(group) < _MOST_BATCHES and not (group and self._jobs.empty()):
            job = self._jobs.get()
            if job is None:
                self._jobs.put(None)
                break
            group.append(job)
            results += len(job.submission)
        return group

    def _commit(self, group: list[_QueuedBatch]) -> None:
        try:
            answers = self._store([job.submission for job in group])
        except Exception as error:
            if len(group) > 1 and not isinstance(error, Unavailable):
                # One batch must not fail the others that happened to arrive with it.
                log.exception("a group commit failed; storing its batches one by one")
                for job in group:
                    self._commit([job])
            else:
                for job in group:
                    job.answer.set_exception(error)
            return
        for job, answer in zip(group, answers, strict=True):
            if isinstance(answer, InvalidBatch):
                job.answer.set_exception(answer)
            else:
                job.answer.set_result(answer)

    def _store(self, submissions: list[Submission]) -> list[Receipt | InvalidBatch]:
        for _ in range(_ATTEMPTS):
            interner, self._interner = self._interner, Interner()
            epoch = self._database.epoch
            try:
                with self._database.writing(for_ingest=True) as connection:
                    if self._epoch != self._database.epoch:
                        interner, self._epoch = Interner(), self._database.epoch
                    answers = store(connection, interner, submissions)
            except ConcurrentUpdate:
                continue
            except Unavailable:
                if epoch == self._database.epoch:
                    raise
                continue  # The connection had died, perhaps long ago. A new one may work.
            self._interner = interner
            return answers
        raise Unavailable("The batch was interrupted again and again.")
