"""The thread that commits. Batches that arrive during one commit share the next."""

import logging
import queue
import threading
from concurrent.futures import Future
from itertools import islice
from typing import NamedTuple

from tunebase._model.records import MAX_BATCHES, MAX_RESULTS, Receipt
from tunebase_server.errors import InvalidBatch, Unavailable
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.ingest.interning import Interner
from tunebase_server.storage.ingest.runs import ConcurrentUpdate
from tunebase_server.storage.ingest.store import store
from tunebase_server.storage.ingest.submission import Submission

log = logging.getLogger(__name__)

_ATTEMPTS = 10


class _QueuedRequest(NamedTuple):
    submissions: list[Submission]
    answer: Future[list[Receipt | InvalidBatch]]


class Writer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._interner, self._epoch = Interner(), database.epoch
        self._jobs: queue.SimpleQueue[_QueuedRequest | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="tunebase-writer", daemon=True)
        self._thread.start()

    def submit(self, submissions: list[Submission]) -> Future[list[Receipt | InvalidBatch]]:
        """The future resolves once the results are on disk. They share one transaction."""
        job = _QueuedRequest(submissions, Future())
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

    def _next_group(self) -> list[_QueuedRequest]:
        group: list[_QueuedRequest] = []
        results = batches = 0
        while results < MAX_RESULTS and batches < MAX_BATCHES and not (group and self._jobs.empty()):
            job = self._jobs.get()
            if job is None:
                self._jobs.put(None)
                break
            group.append(job)
            results += sum(map(len, job.submissions))
            batches += len(job.submissions)
        return group

    def _commit(self, group: list[_QueuedRequest]) -> None:
        try:
            answers = iter(self._store([submission for job in group for submission in job.submissions]))
        except Exception as error:
            if len(group) > 1 and not isinstance(error, Unavailable):
                # One request must not fail the others that happened to arrive with it.
                log.exception("a group commit failed; storing its requests one by one")
                for job in group:
                    self._commit([job])
            else:
                for job in group:
                    job.answer.set_exception(error)
            return
        for job in group:
            job.answer.set_result(list(islice(answers, len(job.submissions))))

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
        raise Unavailable("The database interrupted every attempt to store the batch. Send it again.")
