"""Keeps the table of winners up to date with the results."""

import logging
import math
import threading
import time
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from msgspec import Raw
from sqlalchemy import Connection, select, text

from tunebase_server.errors import Unavailable
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.db.identities import json_text
from tunebase_server.storage.db.schema import changes, winners
from tunebase_server.storage.winners.deciding import DecidedProblem, decide_problems, stored_configs

log = logging.getLogger(__name__)

_PROBLEMS_AT_ONCE = 200
_IDLE_WAIT_S = 1.0
# The background pass rests this many times as long as it worked, which leaves ingest most of the process.
_REST_FACTOR = 9
_OF_THE_STANDING = ("latency_ms", "spread_ms", "samples", "runs", "hosts", "checked")

WinnerRow = dict[str, Any]


class Refresher:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()  # Readers that want the same winners share the work.
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._work, name="tunebase-winners", daemon=True)

    def start(self) -> None:
        """Also refresh in the background, for those who read the database directly."""
        self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    def refresh(self, filters: Filters | None = None) -> None:
        """Make the winners that the filters could match reflect everything committed so far."""
        for environment_id, problem_ids in self._stale(filters or Filters()):
            self._refresh_problems(environment_id, problem_ids)

    def refresh_problem(self, problem_id: int) -> None:
        stale = select(changes.c.environment_id).distinct().filter_by(problem_id=problem_id)
        with self._database.reading() as connection:
            environment_ids = connection.scalars(stale).all()
        for environment_id in environment_ids:
            self._refresh_problems(environment_id, [problem_id])

    def _work(self) -> None:
        wait_s = _IDLE_WAIT_S
        while not self._stopping.wait(wait_s):
            started = time.monotonic()
            try:
                for environment_id, problem_ids in self._stale(Filters()):
                    if self._stopping.is_set():
                        return
                    self._refresh_problems(environment_id, problem_ids)
                wait_s = max(_IDLE_WAIT_S, _REST_FACTOR * (time.monotonic() - started))
            except Unavailable as error:
                log.warning("winners were not refreshed", extra={"reason": str(error)})
            except Exception:
                log.exception("winners were not refreshed")

    def _stale(self, filters: Filters) -> Iterator[tuple[int, Sequence[int]]]:
        query = select(changes.c.environment_id, changes.c.problem_id).distinct()
        with self._database.reading() as connection:
            if connection.scalar(select(changes.c.id).limit(1)) is None:
                return
            query = query.where(
                *filters.on_problem(changes.c.problem_id), *filters.on_environment(changes.c.environment_id)
            )
            pairs = sorted(map(tuple, connection.execute(query)))
        for environment_id, group in groupby(pairs, itemgetter(0)):
            for chunk in bulk.chunks([problem_id for _, problem_id in group], _PROBLEMS_AT_ONCE):
                yield environment_id, chunk

    def _refresh_problems(self, environment_id: int, problem_ids: Sequence[int]) -> None:
        pending = select(changes.c.id, changes.c.problem_id).where(
            changes.c.environment_id == environment_id, changes.c.problem_id.in_(problem_ids)
        )
        with self._lock:
            with self._database.snapshot() as connection:
                seen = connection.execute(pending).all()
                if not seen:
                    return
                changed = list({row.problem_id for row in seen})
                by_problem = decide_problems(connection, environment_id, changed, of_every_config=False)
                decided = _rows(connection, dict(by_problem))
            with self._database.writing() as connection:
                _record(connection, environment_id, [row.id for row in seen], decided)


def _rows(connection: Connection, by_problem: dict[int, DecidedProblem]) -> dict[int, WinnerRow]:
    won = {
        problem_id: (outcome, outcome.winner) for problem_id, outcome in by_problem.items() if outcome.winner
    }
    texts = stored_configs(connection, {tie for _, winner in won.values() for tie in winner.ties})
    rows = {}
    for problem_id, (outcome, winner) in won.items():
        best = outcome.standings[winner.config_id]
        ties = [
            {
                "config": Raw(texts[c]),
                "config_hash": outcome.hashes[c],
                "latency_ms": outcome.standings[c].latency_ms,
            }
            for c in winner.ties
        ]
        speedup = winner.baseline_ms / best.latency_ms if winner.baseline_ms and best.latency_ms else math.inf
        rows[problem_id] = {
            "problem_id": problem_id,
            **winner._asdict(),
            **{name: getattr(best, name) for name in _OF_THE_STANDING},
            "speedup": speedup if math.isfinite(speedup) else None,
            "pinned": best.ruling == "pin",
            "ties": json_text(ties),
        }
    return rows


def _record(
    connection: Connection, environment_id: int, seen: list[int], decided: dict[int, WinnerRow]
) -> None:
    """Delete the changes that were seen, and store the winners of those that this call deleted.

    No lock was held while deciding, so another process may have finished first. It has then deleted every
    change seen here, and its newer winner stays.
    """
    if connection.dialect.name == "postgresql":
        connection.execute(text("LOCK TABLE winners IN SHARE ROW EXCLUSIVE MODE"))
    ours: set[int] = set()
    for chunk in bulk.chunks(seen):
        claim = changes.delete().where(changes.c.id.in_(chunk)).returning(changes.c.problem_id)
        ours.update(connection.scalars(claim))
    connection.execute(
        winners.delete().where(winners.c.environment_id == environment_id, winners.c.problem_id.in_(ours))
    )
    if rows := [decided[each] | {"environment_id": environment_id} for each in ours & decided.keys()]:
        bulk.insert(connection, winners, {name: [row[name] for row in rows] for name in rows[0]})
