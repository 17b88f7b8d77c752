"""The runs of a captured process. Only `Runs.close` waits for a server."""

import atexit
import json
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tunebase._host.detect import detect_host
from tunebase._model.encoding import checked_run
from tunebase._model.errors import TunebaseError
from tunebase._model.run_facts import given_facts
from tunebase._spool.base_recorder import BaseRecorder
from tunebase._spool.lines import RunLines
from tunebase._spool.writer import SpoolWriter
from tunebase.hooks.core.environment import TunerEnvironment
from tunebase.hooks.core.guard import guard, warn_once
from tunebase.hooks.core.searches import SearchReporter
from tunebase.hooks.core.settings import JobSettings

if TYPE_CHECKING:
    from tunebase._spool.sender import Sender

_UNLOCK_EVERY_S = 5


class HookRecorder(BaseRecorder):
    """One run of a hooked tuner. It does nothing once its capture has ended, or in a forked child."""

    def __init__(self, runs: "Runs", facts: dict[str, Any]) -> None:
        super().__init__(given_facts(**facts))
        self.runs = runs

    def log(self, **members: Any) -> None:
        if self.runs.is_open:
            super().log(**members)

    def describe(self, **facts: Any) -> None:
        """Fill in facts that were unknown."""
        if self.runs.is_open:
            with self._lock:
                self._fill_in(self._facts, facts)

    def finish(self) -> None:
        if self.runs.is_open and self in self.runs.unfinished:
            with self._lock:
                self.runs.unfinished.discard(self)
                self._spool_end()
            self.runs.unlock_spool()

    def _spool(self, result: bytes | None) -> bool:
        if result is not None:
            self.runs.unfinished.add(self)
        self._lines = self._lines or RunLines.of(checked_run(self._facts))
        # A run with no result is not stored.
        return self._next_seq > 0 and self.runs.append(self._lines, result)


class Runs:
    """All that one process records for one capture. `facts` are keywords of `Recorder`."""

    def __init__(self, settings: JobSettings) -> None:
        self.settings = settings
        self.unfinished: set[HookRecorder] = set()
        self.searches = SearchReporter(settings, self._append_search)
        self._lock = threading.RLock()
        self._pid = os.getpid()
        self._is_closed = False
        self._shared: dict[str, HookRecorder] = {}
        self._unlocked_at = time.monotonic()
        self._sender: Sender | None = None
        if settings.is_delivered_for_us():
            self._spool = SpoolWriter(Path(settings.spool), settings.destination.label)
        else:
            from tunebase._spool import sender

            self._sender = sender.Sender.acquire(settings.destination)
            self._spool = self._sender.spool
            # Its thread would import amid the timings, and a fork there would inherit a held import lock.
            with suppress(TunebaseError):
                self._sender.connection.open()
        atexit.register(self._finish_all)  # It runs before the sender's own handler, which delivers.

    @property
    def is_open(self) -> bool:
        """A search may outlast its capture, or be copied by a fork."""
        return not self._is_closed and self._pid == os.getpid()

    def begin(self, tuner: str, environment: TunerEnvironment, **facts: Any) -> HookRecorder:
        """A new run, for a search that has an end. The hook calls `finish` there."""
        settings = self.settings
        job = {"host": detect_host(), "group": settings.group, "model": settings.model, "tags": settings.tags}
        if rank := os.environ.get("RANK"):
            facts["facts"] = {"rank": int(rank) if rank.isdecimal() else rank, **(facts.get("facts") or {})}
        return HookRecorder(self, {"tuner": tuner, **environment._asdict(), **job, **facts})

    @contextmanager
    def shared(self, tuner: str, environment: TunerEnvironment, **facts: Any) -> Iterator[HookRecorder]:
        """The process's one run with these facts, for a tuner whose searches have no visible end."""
        identity = json.dumps([tuner, environment, facts], sort_keys=True, default=str)
        with self._lock:
            if identity not in self._shared:
                self._shared[identity] = self.begin(tuner, environment, **facts)
            recorder = self._shared[identity]
        try:
            yield recorder
        finally:
            self.unlock_spool()

    def append(self, run: RunLines, result: bytes | None) -> bool:
        return self._write(partial(self._spool.append, run, result))

    def _append_search(self, report: bytes) -> None:
        if self.is_open:
            self._write(partial(self._spool.append_search, report))

    def _write(self, append: Callable[[], None]) -> bool:
        try:
            append()
        except OSError as error:
            warn_once(
                "spool",
                f"results are being dropped, since {self._spool.folder} cannot be written: "
                f"{error.strerror}. Set TUNEBASE_SPOOL to another folder.",
            )
            return False
        if time.monotonic() - self._unlocked_at > _UNLOCK_EVERY_S:
            self.unlock_spool()
        return True

    def unlock_spool(self) -> None:
        """Let `tunebase run` upload what is spooled so far. Does nothing if this process uploads."""
        if self._sender or not self.is_open:
            return
        with self._lock:
            self._unlocked_at = time.monotonic()
            self._spool.seal()
            while self._spool.sealed:
                self._spool.sealed.popleft().release()

    def close(self) -> None:
        """End the runs, and wait a limited time for the server to take what is left."""
        atexit.unregister(self._finish_all)
        self._finish_all()
        self.unlock_spool()
        self._is_closed = True
        if self._sender:
            self._sender.release()

    def _finish_all(self) -> None:
        with guard("captured"):
            for recorder in list(self.unfinished):
                recorder.finish()
