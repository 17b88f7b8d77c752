"""Delivers what the processes under `tunebase run` spool, so that they need no thread or connection."""

import threading
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from tunebase._spool.folder import segment_paths
from tunebase.hooks.core.settings import Settings

if TYPE_CHECKING:
    from tunebase._spool.backlog import Courier

_POLL_S = 0.5
_CLOSING_WAIT_S = 30
# The wait at closing ends early once a server has taken nothing for this long.
_CLOSING_PATIENCE_S = 5


class Collector:
    """Opens no connection or database for a job that tunes nothing, and prints nothing amid its output."""

    def __init__(self, settings: Settings) -> None:
        self._destination = settings.destination
        self._folder = Path(settings.spool)
        self._courier: Courier | None = None
        self._failure: str | None = None
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._collect, daemon=True)
        self._thread.start()

    def finish(self) -> str | None:
        """Deliver the rest in a bounded time. If some of it stays in the spool, say why."""
        self._stopped.set()
        start = time.monotonic()
        while self._thread.is_alive():
            end = start + _CLOSING_WAIT_S
            if self._courier and self._destination.url:
                end = min(end, max(start, self._courier.progress_at) + _CLOSING_PATIENCE_S)
            if time.monotonic() > end:
                return f"{self._destination.label} has not confirmed everything in time."
            self._thread.join(_POLL_S)
        return self._failure

    def _collect(self) -> None:
        try:
            is_last_look = False
            while not is_last_look:
                is_last_look = self._stopped.wait(_POLL_S)
                if segment_paths(self._folder):
                    self._deliver_until_stopped()
                    return
        except Exception as error:  # Whatever it is, the results are on disk.
            self._failure = str(error)

    def _deliver_until_stopped(self) -> None:
        from tunebase._http.connection import Connection
        from tunebase._spool.backlog import Courier
        from tunebase._spool.upload import backoff_s, demanded_wait_s
        from tunebase._spool.writer import SpoolWriter

        with closing(Connection(self._destination)) as connection:
            self._courier = Courier(SpoolWriter(self._folder, self._destination.label), connection)
            failures, delay_s, is_last_round = 0, 0.0, False
            while not is_last_round:
                is_last_round = self._stopped.wait(delay_s)
                try:
                    self._courier.adopt()
                except Exception as error:
                    if is_last_round:
                        raise
                    failures += 1
                    delay_s = max(backoff_s(failures), demanded_wait_s(error))
                else:
                    failures, delay_s = 0, _POLL_S
