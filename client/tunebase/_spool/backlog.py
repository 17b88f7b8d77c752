"""Chooses which segment of a spool goes next: this process's own first, then those that others left."""

import time
from pathlib import Path

from tunebase._http.connection import Connection
from tunebase._spool.folder import segment_paths
from tunebase._spool.lines import NewerSpoolError
from tunebase._spool.segment import Segment
from tunebase._spool.upload import Delivery, Tally, logger
from tunebase._spool.writer import SpoolWriter


class Courier:
    """For one thread. A failed request raises, and the next call goes on where that one stopped."""

    def __init__(self, spool: SpoolWriter, connection: Connection) -> None:
        self.tally = Tally()
        self.progress_at = 0.0
        self._spool = spool
        self._connection = connection
        self._own: Delivery | None = None
        self._adopted: Delivery | None = None
        self._unreadable: set[Path] = set()

    def deliver_own(self) -> bool:
        """Deliver all that this process has spooled. Returns False if some of it is in other hands."""
        # The backlog goes first, so that an outage does not make a new file for each attempt.
        if not self._deliver_sealed():
            return False
        self._spool.seal()
        return self._deliver_sealed()

    def adopt(self) -> None:
        """Deliver every segment in the folder that nobody holds."""
        self.finish_adopted()
        for path in segment_paths(self._spool.folder):
            segment = Segment(path)
            if path in self._unreadable or segment.may_be_written_elsewhere():
                continue
            try:
                if segment.claim():
                    self._adopted = Delivery(segment, self._connection, self.tally)
            except (NewerSpoolError, OSError) as error:
                segment.release()
                self._unreadable.add(path)
                logger.warning("tunebase: %s stays in the spool: %s.", path, error)
            self.finish_adopted()

    def finish_adopted(self) -> None:
        while self._adopted is not None:
            if self._step(self._adopted):
                self._adopted = None
            self.deliver_own()  # New results do not wait behind an old backlog.

    def abandon_adopted(self) -> None:
        if self._adopted is not None:
            self._adopted.segment.release()
            self._adopted = None

    def _deliver_sealed(self) -> bool:
        sealed = self._spool.sealed
        for segment in list(sealed):
            if self._own is not None or segment.claim(is_finished=True):
                self._own = self._own or Delivery(segment, self._connection, self.tally)
                while not self._step(self._own):
                    pass
                self._own = None
            elif segment.path.exists():
                return False
            sealed.popleft()
        return True

    def _step(self, delivery: Delivery) -> bool:
        is_done = delivery.step()
        self.progress_at = time.monotonic()
        return is_done
