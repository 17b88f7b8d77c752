"""Uploads a spool folder: this process's own segments first, then the orphans that others left."""

import time
from pathlib import Path

from tunebase._http.connection import Connection
from tunebase._spool.folder import segment_paths
from tunebase._spool.lines import NewerSpoolError
from tunebase._spool.segment import Segment
from tunebase._spool.upload import SegmentUpload, UploadCounts, logger
from tunebase._spool.writer import SpoolWriter

# Each one holds a file descriptor.
_MOST_JOINED = 50


class SpoolUploader:
    """For one thread. A failed request raises, and the next call goes on where that one stopped."""

    def __init__(self, spool: SpoolWriter, connection: Connection) -> None:
        self._counts = UploadCounts()
        self.progress_at = 0.0
        self._spool = spool
        self._connection = connection
        self._own: SegmentUpload | None = None
        self._orphan: SegmentUpload | None = None
        self._unreadable: set[Path] = set()

    def upload_own(self) -> bool:
        """Upload all that this process has spooled. Returns False if some of it is locked by another."""
        # The backlog goes first, so that an outage does not make a new file for each attempt.
        if not self._upload_sealed():
            return False
        self._spool.seal()
        return self._upload_sealed()

    def upload_orphans(self) -> None:
        """Upload every segment in the folder that no process has locked."""
        self.finish_orphan()
        paths = segment_paths(self._spool.folder)
        for after, path in enumerate(paths, 1):
            segment = Segment(path)
            if path in self._unreadable or segment.may_be_written_elsewhere():
                continue
            try:
                if segment.claim():
                    self._orphan = SegmentUpload(segment, self._connection, self._counts)
                    self._orphan.join(map(Segment, paths[after : after + _MOST_JOINED]))
            except (NewerSpoolError, OSError) as error:
                segment.release()
                self._unreadable.add(path)
                logger.warning("tunebase: %s stays in the spool: %s.", path, error)
            self.finish_orphan()

    def finish_orphan(self) -> None:
        while self._orphan is not None:
            if self._step(self._orphan):
                self._orphan = None
            self.upload_own()  # New results do not wait behind an old backlog.

    def release_orphan(self) -> None:
        if self._orphan is not None:
            self._orphan.release()
            self._orphan = None

    def _upload_sealed(self) -> bool:
        sealed = self._spool.sealed
        for segment in list(sealed):
            if self._own is not None or segment.claim(is_finished=True):
                self._own = self._own or SegmentUpload(segment, self._connection, self._counts)
                while not self._step(self._own):
                    pass
                self._own = None
            elif segment.path.exists():
                return False
            sealed.popleft()
        return True

    def _step(self, upload: SegmentUpload) -> bool:
        is_done = upload.step()
        self.progress_at = time.monotonic()
        return is_done
