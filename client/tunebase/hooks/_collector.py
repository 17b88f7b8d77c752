"""Delivers what the processes under `tunebase run` spool, so that they need no thread or connection."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING

from tunebase._spool.folder import segment_paths
from tunebase.hooks._leftovers import has_leftovers
from tunebase.hooks._settings import Settings

if TYPE_CHECKING:
    from tunebase._sender import Sender

_POLL_S = 0.5


class Collector:
    """Opens no connection or database for a job that tunes nothing."""

    def __init__(self, settings: Settings) -> None:
        self._destination = settings.destination
        self._folder = Path(settings.spool)
        self._sender: Sender | None = None
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._await_first_result, daemon=True)
        self._thread.start()

    def finish(self) -> bool:
        """Deliver the rest in a bounded time, and say whether that was all."""
        self._stopped.set()
        self._thread.join()
        if self._sender is None:
            return True
        self._sender.release()
        return not has_leftovers(self._folder)

    def _await_first_result(self) -> None:
        is_last_look = False
        while not is_last_look:
            is_last_look = self._stopped.wait(_POLL_S)
            if segment_paths(self._folder):
                from tunebase._sender import Sender

                self._sender = Sender.acquire(self._destination)  # It adopts what others have let go of.
                return
