"""Uploads what the processes under `tunebase run` spool, so that they need no thread or connection."""

import threading
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from tunebase._http.deadline import CLOSING_PATIENCE_S, CLOSING_WAIT_S
from tunebase._spool.folder import segment_paths
from tunebase.hooks.core.settings import JobSettings

if TYPE_CHECKING:
    from tunebase._spool.backlog import SpoolUploader

_POLL_S = 0.5


class JobUploader:
    """Opens no connection or database for a job that tunes nothing, and prints nothing amid its output."""

    def __init__(self, settings: JobSettings) -> None:
        self._destination = settings.destination
        self._folder = Path(settings.spool)
        self._uploader: SpoolUploader | None = None
        self._failure: str | None = None
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._wait_for_results, daemon=True)
        self._thread.start()

    def finish(self) -> str | None:
        """Upload the rest in a limited time. If some of it stays in the spool, say why."""
        self._stopped.set()
        start = time.monotonic()
        while self._thread.is_alive():
            end = start + CLOSING_WAIT_S
            if self._uploader and self._destination.url:
                end = min(end, max(start, self._uploader.progress_at) + CLOSING_PATIENCE_S)
            if time.monotonic() > end:
                return f"{self._destination.label} did not confirm all results in time."
            self._thread.join(_POLL_S)
        return self._failure

    def _wait_for_results(self) -> None:
        try:
            is_last_look = False
            while not is_last_look:
                is_last_look = self._stopped.wait(_POLL_S)
                if segment_paths(self._folder):
                    self._upload_until_stopped()
                    return
        except Exception as error:  # Whatever it is, the results are on disk.
            self._failure = str(error)

    def _upload_until_stopped(self) -> None:
        from tunebase._http.connection import Connection
        from tunebase._http.retry import retry_delay
        from tunebase._spool.backlog import SpoolUploader
        from tunebase._spool.writer import SpoolWriter

        with closing(Connection(self._destination)) as connection:
            self._uploader = SpoolUploader(SpoolWriter(self._folder, self._destination.label), connection)
            failures, delay_s, is_last_round = 0, 0.0, False
            while not is_last_round:
                is_last_round = self._stopped.wait(delay_s)
                try:
                    self._uploader.upload_orphans()
                except Exception as error:
                    if is_last_round:
                        raise
                    failures += 1
                    delay_s = retry_delay(failures, error).total_s
                else:
                    failures, delay_s = 0, _POLL_S
