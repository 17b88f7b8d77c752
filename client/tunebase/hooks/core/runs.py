"""The runs of a captured process. Nothing here waits for a server, but `close`."""

import atexit
import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tunebase._host.detect import detect_host
from tunebase._model.errors import TunebaseError
from tunebase._spool.lines import RunLines
from tunebase._spool.writer import SpoolWriter
from tunebase.hooks.core.environment import Environment
from tunebase.hooks.core.guard import guard, warn_once
from tunebase.hooks.core.hook_recorder import HookRecorder
from tunebase.hooks.core.settings import Settings

if TYPE_CHECKING:
    from tunebase._spool.sender import Sender

__all__ = ["HookRecorder", "Runs"]

_HAND_OVER_EVERY_S = 5


class Runs:
    """All that one process records for one capture. `facts` are keywords of `Recorder`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.unfinished: set[HookRecorder] = set()
        self._lock = threading.RLock()
        self._pid = os.getpid()
        self._is_closed = False
        self._shared: dict[str, HookRecorder] = {}
        self._handed_over_at = time.monotonic()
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

    def begin(self, tuner: str, environment: Environment, **facts: Any) -> HookRecorder:
        """A new run, for a search that has an end. The hook calls `finish` there."""
        settings = self.settings
        job = {"host": detect_host(), "group": settings.group, "model": settings.model, "tags": settings.tags}
        if rank := os.environ.get("RANK"):
            facts["facts"] = {"rank": int(rank) if rank.isdecimal() else rank, **(facts.get("facts") or {})}
        return HookRecorder(self, {"tuner": tuner, **environment._asdict(), **job, **facts})

    @contextmanager
    def shared(self, tuner: str, environment: Environment, **facts: Any) -> Iterator[HookRecorder]:
        """The process's one run with these facts, for a tuner whose searches have no visible end."""
        identity = json.dumps([tuner, environment, facts], sort_keys=True, default=str)
        with self._lock:
            if identity not in self._shared:
                self._shared[identity] = self.begin(tuner, environment, **facts)
            recorder = self._shared[identity]
        try:
            yield recorder
        finally:
            self.hand_over()

    def append(self, run: RunLines, result: bytes | None) -> bool:
        try:
            self._spool.append(run, result)
        except OSError as error:
            warn_once(
                "spool",
                f"results are being dropped, since {self._spool.folder} cannot be written: "
                f"{error.strerror}. TUNEBASE_SPOOL names another folder.",
            )
            return False
        if time.monotonic() - self._handed_over_at > _HAND_OVER_EVERY_S:
            self.hand_over()
        return True

    def hand_over(self) -> None:
        """Unlock what is spooled, if it is for another process to deliver."""
        if self._sender or not self.is_open:
            return
        with self._lock:
            self._handed_over_at = time.monotonic()
            self._spool.seal()
            while self._spool.sealed:
                self._spool.sealed.popleft().release()

    def close(self) -> None:
        """End the runs, and give a server its bounded time to take what is left."""
        atexit.unregister(self._finish_all)
        self._finish_all()
        self.hand_over()
        self._is_closed = True
        if self._sender:
            self._sender.release()

    def _finish_all(self) -> None:
        with guard("captured"):
            for recorder in list(self.unfinished):
                recorder.finish()
