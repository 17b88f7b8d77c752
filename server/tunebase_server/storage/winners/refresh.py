"""Keeps the table of winners up to date with the results.

A problem with a short history is decided from its results, which is quicker than storing summaries.
"""

import logging
import threading
import time
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

from sqlalchemy import Connection, func, select, text

from tunebase_server.analysis.winners.tally import WINDOW
from tunebase_server.errors import Unavailable
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.filters import Condition, Filters
from tunebase_server.storage.db.schema import changes, problem_summaries
from tunebase_server.storage.winners.deciding import WinnerTerms, from_results
from tunebase_server.storage.winners.recording import record, records_of
from tunebase_server.storage.winners.summarizing import summarize_some
from tunebase_server.storage.winners.tallying import Pair, run_sizes

log = logging.getLogger(__name__)

# With more results than this, or more runs than a window holds, a problem gets summaries.
_MOST_RESULTS_REREAD = 5000
_PAIRS_AT_ONCE = 200
_IDLE_WAIT_S = 1.0
# The background pass rests this many times as long as it worked, which leaves ingest most of the process.
_REST_FACTOR = 9
# Processes take turns to write winners in bulk, or they could deadlock. They decide them with no lock held.
_RECORDING_LOCK = int.from_bytes(b"winners")


class Refresher:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._busy: set[Pair] = set()
        self._freed = threading.Condition()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._work, name="tunebase-winners", daemon=True)
        self._on_demand = ThreadPoolExecutor(1, "tunebase-refresh")

    def start(self) -> None:
        """Also refresh in the background, for those who read the database directly."""
        self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        self._on_demand.shutdown(wait=False)
        if self._thread.is_alive():
            self._thread.join()

    def refresh(self, filters: Filters | None = None) -> None:
        """Make the winners that the filters could match reflect everything committed so far."""
        filters = filters or Filters()
        self._refresh(
            *filters.on_problem(changes.c.problem_id), *filters.on_environment(changes.c.environment_id)
        )

    def refresh_within(self, timeout_s: float) -> bool:
        """Refresh every winner, and say if that ended in time. If not, a refresh that has begun goes on."""
        refreshing = self._on_demand.submit(self._refresh)
        if not wait([refreshing], timeout_s).done:
            refreshing.cancel()
            return False
        refreshing.result()
        return True

    def refresh_pairs(self, pairs: Collection[Pair]) -> None:
        if pairs:
            self._refresh(
                bulk.among(changes.c.problem_id, {problem_id for _, problem_id in pairs}),
                bulk.among(changes.c.environment_id, {environment_id for environment_id, _ in pairs}),
            )

    def _work(self) -> None:
        wait_s = _IDLE_WAIT_S
        while not self._stopping.wait(wait_s):
            started = time.monotonic()
            try:
                self._refresh()
                wait_s = max(_IDLE_WAIT_S, _REST_FACTOR * (time.monotonic() - started))
            except Unavailable as error:
                if not self._stopping.is_set():
                    log.warning("winners were not refreshed", extra={"reason": str(error)})
            except Exception:
                log.exception("winners were not refreshed")

    def _refresh(self, *conditions: Condition) -> None:
        both = changes.c["problem_id", "environment_id"]
        with self._database.reading() as connection:
            if connection.scalar(select(changes.c.id).limit(1)) is None:
                return
            query = select(*both, func.max(changes.c.id)).where(*conditions).group_by(*both).order_by(*both)
            last_changes = {(row[1], row[0]): row[2] for row in connection.execute(query)}
        long: list[Pair] = []
        for pairs in bulk.chunks(list(last_changes), _PAIRS_AT_ONCE):
            with self._holding(pairs):
                long += self._refresh_short(set(pairs))
        for pair in long:
            is_behind = True
            while is_behind:
                with self._holding([pair]):
                    is_behind = summarize_some(self._database, pair, last_changes[pair])

    @contextmanager
    def _holding(self, pairs: Collection[Pair]) -> Iterator[None]:
        """Threads that want the same pairs take turns, so that the later ones find the work done."""
        if self._stopping.is_set():
            raise Unavailable("The server is stopping.")
        with self._freed:
            self._freed.wait_for(lambda: self._busy.isdisjoint(pairs))
            self._busy.update(pairs)
        try:
            yield
        finally:
            with self._freed:
                self._busy.difference_update(pairs)
                self._freed.notify_all()

    def _refresh_short(self, pairs: set[Pair]) -> set[Pair]:
        """Refresh the pairs that have a short history, and return the others."""
        with self._database.snapshot() as connection:
            long = pairs & _summarized(connection, pairs)
            seen = _changes(connection, pairs - long)
            sizes = run_sizes(connection, set(seen.values())) if seen else {}
            for pair, of_runs in list(sizes.items()):
                if len(of_runs) > WINDOW or sum(of_runs.values()) > _MOST_RESULTS_REREAD:
                    long.add(pair)
                    del sizes[pair]
            if not (ids := [change for change, pair in seen.items() if pair not in long]):
                return long
            records = records_of(connection, dict(from_results(connection, sizes, WinnerTerms())))
        with self._database.writing() as connection:
            if connection.dialect.name == "postgresql":
                connection.execute(text("SELECT pg_advisory_xact_lock(:lock)"), {"lock": _RECORDING_LOCK})
            # A process that finished first has deleted these changes, and its winner stays.
            claim = changes.delete().where(bulk.among(changes.c.id, ids)).returning(changes.c.id)
            record(connection, {seen[change] for change in connection.scalars(claim)}, records)
        return long


def _summarized(connection: Connection, pairs: Collection[Pair]) -> set[Pair]:
    table = problem_summaries
    query = select(*table.c["environment_id", "problem_id"]).where(
        bulk.among(table.c.problem_id, {problem_id for _, problem_id in pairs}), table.c.runs.is_not(None)
    )
    return set(map(tuple, connection.execute(query)))


def _changes(connection: Connection, pairs: Collection[Pair]) -> dict[int, Pair]:
    if not pairs:
        return {}
    query = select(*changes.c["id", "environment_id", "problem_id"]).where(
        bulk.among(changes.c.problem_id, {problem_id for _, problem_id in pairs}),
        bulk.among(changes.c.environment_id, {environment_id for environment_id, _ in pairs}),
    )
    return {row[0]: row[1:] for row in bulk.stream(connection, query) if row[1:] in pairs}
