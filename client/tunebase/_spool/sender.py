"""The background threads that drain a spool: one sender per process and destination."""

import atexit
import logging
import math
import os
import shlex
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from tunebase._http.connection import Connection, RequestError, inherited_a_database
from tunebase._http.deadline import CLOSING_PATIENCE_S, CLOSING_WAIT_S
from tunebase._http.destination import Destination
from tunebase._http.retry import LONGEST_BACKOFF_S, retry_delay
from tunebase._model.errors import TunebaseError
from tunebase._spool.backlog import SpoolUploader
from tunebase._spool.folder import spool_folder
from tunebase._spool.upload import logger
from tunebase._spool.writer import SpoolWriter

_TICK_S = 0.25
_SYNC_EVERY_S = 1
_ORPHANS_EVERY_S = 5
_WARN_AFTER_S = 10
_LONGEST_BACKOFF_IN_FLUSH_S = 1
_THREAD_NAME = "tunebase-sender"

_senders: dict[tuple[Destination, Path], "Sender"] = {}
_senders_lock = threading.RLock()


class Sender:
    """Get one from `acquire`, append to its `spool`, and `release` it.

    It runs until nobody holds it and all it spooled is delivered. It also delivers what other processes
    left in its folder.
    """

    def __init__(self, destination: Destination, folder: Path) -> None:
        self.destination = destination
        self.spool = SpoolWriter(folder, destination.label)
        self.connection = Connection(destination)
        self._uploader = SpoolUploader(self.spool, self.connection)
        self._holders = 0
        # The parent has the database open, and will upload what this process spools.
        self._leaves_to_parent = destination.db is not None and inherited_a_database()
        self._orphans_due_at = 0.0
        self._wake = threading.Event()
        self._stopped = threading.Event()
        # Guards what follows. Flushes are numbered. A round of uploads notes the latest number as it starts,
        # and marks it done: first for this process's own segments, then for the whole folder.
        self._changed = threading.Condition()
        self._last_flush = self._own_flushed = self._all_flushed = self._waiters = 0
        self._failed_at = 0.0
        self._failure: Exception | None = None

    @classmethod
    def acquire(cls, destination: Destination) -> "Sender":
        """This process's sender for the destination. Never waits for the network."""
        key = destination, spool_folder(destination)
        with _senders_lock:
            if key not in _senders:
                sender = cls(*key)
                # At interpreter shutdown no thread can start, and results simply stay in the spool.
                with suppress(RuntimeError):
                    threading.Thread(target=sender._send, name=_THREAD_NAME, daemon=True).start()
                    threading.Thread(target=sender._sync, name="tunebase-fsync", daemon=True).start()
                _senders[key] = sender
                _drain_when_worker_exits()
            _senders[key]._holders += 1
            return _senders[key]

    def flush(self, timeout: float, *, patience: float = math.inf) -> bool:
        """Wait until all that this process has spooled is delivered, and say whether it is.

        The wait also ends on a failure that is not transient, or after `patience` seconds of no progress.
        """
        if self._has_lost_its_server() and not self._leaves_to_parent:
            return self._flush_in_new_process(timeout)
        start = time.monotonic()
        with self._changed:
            self._last_flush += 1
            self._waiters += 1
            flush_number = self._last_flush
            self._wake.set()
            try:
                while self._all_flushed < flush_number and not self._has_failed_for_good(start):
                    end = min(start + timeout, max(start, self._uploader.progress_at) + patience)
                    if (left := end - time.monotonic()) <= 0:
                        break
                    self._changed.wait(min(left, _TICK_S))
            finally:
                self._waiters -= 1
            return self._own_flushed >= flush_number or self.spool.is_empty()

    def release(self, timeout: float | None = None) -> bool:
        """Flush for a limited time, and undo `acquire`. Says whether everything was delivered."""
        is_delivered = False
        try:
            is_delivered = self._drain(timeout)
        finally:
            with _senders_lock:
                self._holders -= 1
                is_last = self._holders == 0
            self._wake.set()
        if is_last and self.destination.db is not None and self.spool.is_empty():
            self._stopped.wait(CLOSING_PATIENCE_S)  # So that the caller finds the database closed.
        return is_delivered

    def _drain(self, timeout: float | None = None) -> bool:
        if self._leaves_to_parent:
            self.spool.sync()
            return self.spool.unlock()
        patience = CLOSING_PATIENCE_S if timeout is None and self.destination.url else math.inf
        if self.flush(CLOSING_WAIT_S if timeout is None else timeout, patience=patience):
            return True
        self.spool.sync()
        flag = "--url" if self.destination.url else "--db"
        logger.warning(
            "tunebase: %s Results are kept in %s. The next recorder sends them. To send them now: "
            "tunebase sync %s %s",
            self._failure or f"{self.destination.label} did not confirm all results in time.",
            self.spool.folder,
            flag,
            shlex.quote(self.destination.label),
        )
        return False

    def _has_failed_for_good(self, since: float) -> bool:
        return self._failure is not None and self._failed_at > since and not _is_transient(self._failure)

    def _sync(self) -> None:
        while not self._stopped.wait(_SYNC_EVERY_S):
            with suppress(OSError):
                self.spool.sync()

    def _send(self) -> None:
        failures, failing_since, has_warned = 0, 0.0, False
        while True:
            self._wake.wait(0 if failures else _TICK_S)
            self._wake.clear()
            if self._stop_if_idle():
                return
            started = time.monotonic()
            try:
                self._upload_round()
            except Exception as error:  # Whatever it is, the results are on disk and the thread must live.
                if failures == 0 or self._uploader.progress_at > started:
                    failures, failing_since = 0, started
                failures += 1
                with self._changed:
                    self._failure, self._failed_at = error, started
                    self._changed.notify_all()
                is_lasting = not _is_transient(error) or started - failing_since > _WARN_AFTER_S
                if is_lasting and not has_warned and not self._waiters:
                    has_warned = True
                    logger.warning("tunebase: %s Results wait in %s.", error, self.spool.folder)
                self._back_off(failures, error)
            else:
                failures, has_warned, self._failure = 0, False, None

    def _back_off(self, failures: int, error: Exception) -> None:
        """A flush shortens our own delay, but never the one that the server asked for."""
        longest_s = _LONGEST_BACKOFF_IN_FLUSH_S if self._waiters else LONGEST_BACKOFF_S
        delay = retry_delay(failures, error, longest_s)
        time.sleep(delay.required_s)
        self._wake.wait(delay.total_s - delay.required_s)

    def _stop_if_idle(self) -> bool:
        with _senders_lock:
            if self._holders > 0 or not self.spool.is_empty():
                return False
            del _senders[self.destination, self.spool.folder]
        self._uploader.release_orphan()
        try:
            self.connection.close()
        finally:
            self._stopped.set()
        return True

    def _upload_round(self) -> None:
        flush_number = self._last_flush
        if self._leaves_to_parent or self._has_lost_its_server():
            if not self.spool.unlock():
                return
            self._own_flushed = flush_number
        elif self._uploader.upload_own():
            self._own_flushed = flush_number
            if flush_number > self._all_flushed or time.monotonic() > self._orphans_due_at:
                self._uploader.upload_orphans()
                self._orphans_due_at = time.monotonic() + _ORPHANS_EVERY_S
        else:
            self._uploader.finish_orphan()  # Our own segment may have been taken for an orphan.
            return
        with self._changed:
            self._all_flushed = flush_number
            self._changed.notify_all()

    def _has_lost_its_server(self) -> bool:
        """Once the main thread has ended, Python refuses the thread pools that an embedded server needs."""
        return self.destination.db is not None and getattr(threading, "_SHUTTING_DOWN", False)

    def _flush_in_new_process(self, timeout: float) -> bool:
        if not self.spool.unlock():
            with suppress(OSError, subprocess.SubprocessError):
                subprocess.run(
                    [sys.executable, "-m", "tunebase", "sync", self.spool.folder],
                    env=os.environ | {"TUNEBASE_URL": "", "TUNEBASE_DB": str(self.destination.db)},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    timeout=timeout,
                    check=False,
                )
        return self.spool.unlock()


def _is_transient(error: Exception) -> bool:
    return error.is_transient if isinstance(error, RequestError) else not isinstance(error, TunebaseError)


def drain_all() -> None:
    """At exit, release each sender that is still held."""
    for sender in list(_senders.values()):
        if sender._holders > 0:
            sender._holders = 1
            sender.release()


def _drain_when_worker_exits() -> None:
    """A forked multiprocessing worker leaves without running atexit, but does run these finalisers."""
    if "multiprocessing.util" in sys.modules:
        from multiprocessing import parent_process, util

        if parent_process() is not None:
            util.Finalize(None, drain_all, exitpriority=0)


def _forget_parent() -> None:
    global _senders_lock
    _senders_lock = threading.RLock()
    _senders.clear()


atexit.register(drain_all)
os.register_at_fork(after_in_child=_forget_parent)
# httpx logs each request at INFO, which would fill the job's own log with ours.
logging.getLogger("httpx").addFilter(lambda record: record.threadName != _THREAD_NAME)
