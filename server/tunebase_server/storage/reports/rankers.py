"""Fits the models behind suggestions and predictions, and keeps the latest few."""

import logging
import threading
import time
from typing import TYPE_CHECKING, NamedTuple

from tunebase._model.records import JsonObject
from tunebase_server.analysis.measured import KernelHistory
from tunebase_server.errors import Unavailable
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.reports.histories import Overrides, histories_of, newest_problems, overrides_of

if TYPE_CHECKING:
    from tunebase_server.analysis.picking.ranking import Ranker

log = logging.getLogger(__name__)

_MOST_KEPT = 8
# With new results, a model is refitted once they have grown by this share, or it has reached both ages.
_GROWTH = 0.1
_LEAST_AGE_S = 30
_TIMES_ITS_FIT = 10
# This wait and the fit together stay under the client's timeout of a minute.
_MOST_WAIT_S = 30
# A fit for predictions starts this long after the first one, so that it does not slow that job's look-ups.
_FIT_AHEAD_AFTER_S = 60


class FittedRanker(NamedTuple):
    ranker: "Ranker"
    source: KernelHistory
    problems_read: int
    overrides: Overrides
    fresh_until: float

    def is_invalid(self, source: KernelHistory, overrides: Overrides) -> bool:
        """Whether a ruling, an exclusion or a deleted run makes the model unusable."""
        return overrides != self.overrides or source.results < self.source.results

    def is_due(self, source: KernelHistory) -> bool:
        has_grown = source.results >= self.source.results * (1 + _GROWTH)
        return source != self.source and (has_grown or time.monotonic() >= self.fresh_until)


class Rankers:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._kept: dict[tuple[int, int, int], FittedRanker] = {}  # The least lately used first.
        self._keeping = threading.Lock()
        self._fitting = threading.Lock()
        self._wanted: set[tuple[int, int, int]] = set()
        self._timer: threading.Timer | None = None

    def best_of(
        self,
        environment_id: int,
        kernel_id: int,
        shape: JsonObject,
        hashes: list[str],
        exclusions: tuple[int, ...],
    ) -> str | None:
        """A model's choice among these configs, if one is ready. Fits and refits run in the background."""
        slot = (self._database.epoch, environment_id, kernel_id)
        with self._keeping:
            fitted = self._kept.get(slot)
            # More would push each other out, and be fitted over and over.
            if fitted or len(self._wanted | self._kept.keys()) < _MOST_KEPT:
                self._wanted.add(slot)
            if self._wanted and self._timer is None:
                self._timer = threading.Timer(_FIT_AHEAD_AFTER_S, self._fit_wanted)
                self._timer.daemon = True
                self._timer.start()
        if fitted is None or fitted.overrides.exclusions != exclusions:
            return None
        return fitted.ranker.best_of(shape, hashes)

    def close(self) -> None:
        if timer := self._timer:
            timer.cancel()

    def of(self, source: KernelHistory, overrides: Overrides) -> FittedRanker:
        """The model of a history. One fit runs at a time, and meanwhile an older model serves."""
        slot = (self._database.epoch, source.environment_id, source.kernel_id)
        older = self._recall(slot)
        if older and older.is_invalid(source, overrides):
            usable = None
        elif (usable := older) and not usable.is_due(source):
            return usable
        if not self._fitting.acquire(timeout=0 if usable else _MOST_WAIT_S):
            if usable:
                return usable
            raise Unavailable("The server is fitting other models. Ask again in a moment.")
        try:
            newer = self._recall(slot)
            if newer and newer is not older and newer.overrides == overrides:
                return newer
            fitted = self._fit(source, overrides)
            with self._keeping:
                self._kept[slot] = fitted
                if len(self._kept) > _MOST_KEPT:
                    del self._kept[next(iter(self._kept))]
            return fitted
        finally:
            self._fitting.release()

    def _fit_wanted(self) -> None:
        with self._keeping:
            wanted = list(self._wanted)
        for _, environment_id, kernel_id in wanted:
            try:
                with self._database.snapshot() as connection:
                    found = histories_of(connection, [kernel_id], Filters())
                    due = [
                        (h, overrides_of(connection, h)) for h in found if h.environment_id == environment_id
                    ]
                for source, overrides in due:
                    self.of(source, overrides)
            except Exception:
                log.exception("A model could not be fitted, so predictions go on without it.")
        with self._keeping:
            self._wanted.difference_update(wanted)
            self._timer = None

    def _recall(self, slot: tuple[int, int, int]) -> FittedRanker | None:
        with self._keeping:
            if fitted := self._kept.pop(slot, None):
                self._kept[slot] = fitted
            return fitted

    def _fit(self, source: KernelHistory, overrides: Overrides) -> FittedRanker:
        from tunebase_server.analysis.picking.ranking import Ranker
        from tunebase_server.analysis.picking.table import table_of

        started = time.monotonic()
        with self._database.snapshot() as connection:
            problems, problems_read = newest_problems(connection, [source], Filters())
            table = table_of(problems)
        ranker = Ranker(table)
        now = time.monotonic()
        fresh_until = now + max(_LEAST_AGE_S, _TIMES_ITS_FIT * (now - started))
        return FittedRanker(ranker, source, problems_read, overrides, fresh_until)
