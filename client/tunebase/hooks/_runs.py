"""The recorders of a captured process. None of them ever waits for a server."""

import json
import os
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tunebase._detect import detect_host
from tunebase._encoding import checked_run
from tunebase._recorder import Recorder, _open_recorders
from tunebase._run_facts import given_facts
from tunebase._sender import Sender
from tunebase._spool.lines import RunLines
from tunebase._spool.writer import SpoolWriter
from tunebase.hooks._environment import Environment
from tunebase.hooks._guard import warn_once
from tunebase.hooks._settings import Settings

_HAND_OVER_EVERY_S = 5


class Runs:
    """All that one process records for one capture. `facts` are keywords of `Recorder`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._lock = threading.RLock()
        self._pid = os.getpid()
        self._shared: dict[str, HookRecorder] = {}
        self._handed_over_at = time.monotonic()
        destination = settings.destination
        self._sender = None if settings.is_delivered_for_us() else Sender.acquire(destination)
        self.spool = (
            self._sender.spool if self._sender else SpoolWriter(Path(settings.spool), destination.label)
        )

    def begin(self, tuner: str, environment: Environment, **facts: Any) -> "HookRecorder":
        """A new run, for a search that has an end. The hook calls `finish` there."""
        settings = self.settings
        job = {"host": detect_host(), "group": settings.group, "model": settings.model, "tags": settings.tags}
        if rank := os.environ.get("RANK"):
            facts["facts"] = {"rank": int(rank) if rank.isdecimal() else rank, **(facts.get("facts") or {})}
        return HookRecorder(self, given_facts(tuner=tuner, **environment._asdict(), **(job | facts)))

    @contextmanager
    def shared(self, tuner: str, environment: Environment, **facts: Any) -> Iterator["HookRecorder"]:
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

    def hand_over(self, *, if_due: bool = False) -> None:
        """Unlock what is spooled, if it is for another process to deliver."""
        if self._sender or (if_due and time.monotonic() - self._handed_over_at < _HAND_OVER_EVERY_S):
            return
        with self._lock:
            self._handed_over_at = time.monotonic()
            self.spool.seal()
            while self.spool.sealed:
                self.spool.sealed.popleft().release()

    def close(self) -> None:
        """End the open runs, and give a server its bounded time to take what is left."""
        for recorder in list(_open_recorders):
            if isinstance(recorder, HookRecorder) and recorder.runs is self:
                recorder.finish()
        self.hand_over()
        sender, self._sender = self._sender, None
        if sender:
            sender.release()


class HookRecorder(Recorder):
    """Writes to the spool of its `Runs`, and so needs no thread, connection or server of its own."""

    def __init__(self, runs: Runs, facts: dict[str, Any]) -> None:
        self.runs = runs
        self._destination = runs.settings.destination
        self._facts = facts
        self._detected = self._sender = None
        self._begin_run()
        _open_recorders.add(self)

    def finish(self) -> None:
        if self._finish():
            self.runs.hand_over()

    def _facts_with_device(self) -> dict[str, Any]:
        return self._facts

    def _spool(self, result: bytes | None) -> bool:
        # A search may outlast its capture, or be copied by a fork.
        if self not in _open_recorders or self.runs._pid != os.getpid():
            return False
        self._lines = self._lines or RunLines.of(checked_run(self._facts))
        self._is_spooled = True
        try:
            self.runs.spool.append(self._lines, result)
            self.runs.hand_over(if_due=True)
        except OSError as error:
            warn_once(
                "spool",
                f"results are being dropped, since {self.runs.spool.folder} cannot be written: "
                f"{error.strerror}. TUNEBASE_SPOOL names another folder.",
            )
            return False
        return True
