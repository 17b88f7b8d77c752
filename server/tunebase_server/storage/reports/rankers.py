"""Fits the models behind suggestions when they are asked for, and keeps the latest few."""

import threading
import time
from typing import TYPE_CHECKING, NamedTuple

from tunebase_server.analysis.measured import KernelHistory
from tunebase_server.errors import Unavailable
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.reports.histories import newest_problems

if TYPE_CHECKING:
    from tunebase_server.analysis.picking.ranking import Ranker

_MOST_KEPT = 8
# With new results, a model is refitted once they have grown by this share, or it has reached both ages.
_GROWTH = 0.1
_LEAST_AGE_S = 30
_TIMES_ITS_FIT = 10
# This wait and the fit together stay under the client's timeout of a minute.
_MOST_WAIT_S = 30


class FittedRanker(NamedTuple):
    ranker: "Ranker"
    source: KernelHistory
    problems_read: int
    ruled_us: int | None
    fresh_until: float

    def is_invalid(self, source: KernelHistory, ruled_us: int | None) -> bool:
        """Whether a new ruling or a deleted run makes the model unusable."""
        return ruled_us != self.ruled_us or source.results < self.source.results

    def is_due(self, source: KernelHistory) -> bool:
        has_grown = source.results >= self.source.results * (1 + _GROWTH)
        return source != self.source and (has_grown or time.monotonic() >= self.fresh_until)


class Rankers:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._kept: dict[tuple[int, int, int], FittedRanker] = {}  # The least lately used first.
        self._keeping = threading.Lock()
        self._fitting = threading.Lock()

    def of(self, source: KernelHistory, ruled_us: int | None) -> FittedRanker:
        """The model of a history. One fit runs at a time, and meanwhile an older model serves."""
        slot = (self._database.epoch, source.environment_id, source.kernel_id)
        older = self._recall(slot)
        if older and older.is_invalid(source, ruled_us):
            usable = None
        elif (usable := older) and not usable.is_due(source):
            return usable
        if not self._fitting.acquire(timeout=0 if usable else _MOST_WAIT_S):
            if usable:
                return usable
            raise Unavailable("The server is fitting other models. Ask again in a moment.")
        try:
            newer = self._recall(slot)
            if newer and newer is not older and newer.ruled_us == ruled_us:
                return newer
            fitted = self._fit(source, ruled_us)
            with self._keeping:
                self._kept[slot] = fitted
                if len(self._kept) > _MOST_KEPT:
                    del self._kept[next(iter(self._kept))]
            return fitted
        finally:
            self._fitting.release()

    def _recall(self, slot: tuple[int, int, int]) -> FittedRanker | None:
        with self._keeping:
            if fitted := self._kept.pop(slot, None):
                self._kept[slot] = fitted
            return fitted

    def _fit(self, source: KernelHistory, ruled_us: int | None) -> FittedRanker:
        from tunebase_server.analysis.picking.ranking import Ranker
        from tunebase_server.analysis.picking.table import table_of

        started = time.monotonic()
        with self._database.snapshot() as connection:
            problems, problems_read = newest_problems(connection, [source], Filters())
            table = table_of(problems)
        ranker = Ranker(table)
        now = time.monotonic()
        fresh_until = now + max(_LEAST_AGE_S, _TIMES_ITS_FIT * (now - started))
        return FittedRanker(ranker, source, problems_read, ruled_us, fresh_until)
