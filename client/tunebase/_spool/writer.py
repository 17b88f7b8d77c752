"""Appends the runs and results of one process to a spool folder."""

import threading
import time
from collections import deque
from pathlib import Path

from tunebase._spool.folder import make_folder, sync_to_disk
from tunebase._spool.lines import HEADER, RunLines, search_line
from tunebase._spool.segment import Segment

_SEGMENT_BYTES = 4 * 2**20
_SEGMENT_AGE_S = 60
# A long outage must not use up the job's file descriptors: further segments wait unlocked.
_LOCKED_SEGMENTS = 8


class SpoolWriter:
    """Thread-safe. All runs share one open segment; `sealed` holds the finished ones, oldest first."""

    def __init__(self, folder: Path, label: str) -> None:
        self.folder = folder
        self.sealed: deque[Segment] = deque()
        self._label = label
        self._lock = threading.RLock()  # Re-entrant, since a signal handler may log.
        self._segment: Segment | None = None
        self._opened_at = 0.0
        self._current_run: RunLines | None = None
        self._written_runs: set[RunLines] = set()
        self._unsynced: set[Path] = set()

    def append(self, run: RunLines, result: bytes | None = None) -> None:
        """Write a result, or just the run, with no buffering. Raises OSError if that fails."""
        self._write(run, b"" if result is None else result + b"\n")

    def append_search(self, report: bytes) -> None:
        """Write the report of a search, which belongs to no run."""
        self._write(None, search_line(report))

    def _write(self, run: RunLines | None, lines: bytes) -> None:
        with self._lock:
            segment = self._segment or self._open()
            if run is not None and run is not self._current_run:
                lines = (run.short if run in self._written_runs else run.full) + lines
            if segment.size == 0:
                lines = HEADER + lines
            try:
                segment.append(lines)
                if run is not None and run is not self._current_run:
                    self._current_run = run
                    self._written_runs.add(run)
            except BaseException as error:
                # Even after Ctrl-C, nothing more is added to a file whose last line is in doubt.
                if isinstance(error, OSError):
                    segment.cut_torn_line()
                self.seal()
                raise
            self._unsynced.add(segment.path)
            if segment.size >= _SEGMENT_BYTES:
                self.seal()

    def seal(self) -> None:
        """Finish the open segment, if there is one. The next result starts another."""
        with self._lock:
            segment, self._segment = self._segment, None
            self._current_run = None
            self._written_runs.clear()
            if segment is None:
                return
            if segment.size == 0:
                segment.remove()
                return
            if len(self.sealed) >= _LOCKED_SEGMENTS:
                segment.release()
            self.sealed.append(segment)

    def unlock(self) -> bool:
        """Unlock everything, for another process to deliver. Returns whether all of it is gone."""
        with self._lock:
            self.seal()
            for segment in list(self.sealed):
                segment.release()
            return not any(segment.path.exists() for segment in list(self.sealed))

    def is_empty(self) -> bool:
        with self._lock:
            return self._segment is None and not self.sealed

    def sync(self) -> None:
        """Put what was appended on the disk itself, without holding up `append`."""
        with self._lock:
            paths, self._unsynced = self._unsynced, set()
            if time.monotonic() - self._opened_at > _SEGMENT_AGE_S:
                self.seal()
        waiting = [path for path in paths if path.exists()]
        for path in waiting:
            sync_to_disk(path)
        if waiting:
            sync_to_disk(self.folder)

    def _open(self) -> Segment:
        if not self._opened_at or not self.folder.is_dir():
            make_folder(self.folder, self._label)
        self._segment = Segment.create(self.folder)
        self._opened_at = time.monotonic()
        return self._segment
