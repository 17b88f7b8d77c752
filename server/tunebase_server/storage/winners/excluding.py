"""Makes and lifts exclusions, and has the winners that they touch decided again."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, exists, literal, select, text, true

from tunebase_server.errors import HttpError
from tunebase_server.storage.db import bulk, pruned
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.excluded import Condition, Window, covers
from tunebase_server.storage.db.schema import changes, exclusions, exempt_runs, run_problems, runs
from tunebase_server.storage.db.times import now_us

# How long before its commit a batch may have been given its time of arrival, by any replica's clock.
_INGEST_LAG_US = 600 * 10**6


class Scope(NamedTuple):
    """The results of some runs, or else of some hosts, in a window of time."""

    hosts: Sequence[str]
    run_uuids: Sequence[str]
    window: Window

    @property
    def of_runs(self) -> Condition:
        return runs.c.uuid.in_(self.run_uuids) if self.run_uuids else runs.c.host.in_(self.hosts)


def exclude(database: Database, scope: Scope, reason: str | None, token_name: str | None) -> None:
    """An exclusion that is given again replaces the earlier one."""
    column, names = ("run_uuid", scope.run_uuids) if scope.run_uuids else ("host", scope.hosts)

    def change(connection: Connection) -> None:
        for name in dict.fromkeys(names):
            row = {column: name, **scope.window._asdict()}
            _delete(connection, connection.scalars(select(exclusions.c.id).filter_by(**row)).all())
            made = {"reason": reason, "made_us": now_us(), "token_name": token_name}
            connection.execute(exclusions.insert().values(row | made))

    _apply(database, scope, change)


def include(database: Database, scope: Scope) -> None:
    """Cut the scope out of every exclusion. What is left of one keeps its reason, time and token."""

    def change(connection: Connection) -> None:
        lifted = _cut_own(connection, scope) + (_exempt(connection, scope) if scope.run_uuids else 0)
        if not lifted:
            raise HttpError(404, "No exclusion covers those results. `tunebase exclusions` lists them.")

    _apply(database, scope, change)


def _cut_own(connection: Connection, scope: Scope) -> int:
    """Shorten, split or delete the exclusions that name no more runs than the scope does."""
    is_own: Condition
    if scope.run_uuids:
        is_own = exclusions.c.run_uuid.in_(scope.run_uuids)
    else:
        of_hosts = select(runs.c.uuid).where(scope.of_runs)
        is_own = exclusions.c.host.in_(scope.hosts) | exclusions.c.run_uuid.in_(of_hosts)
    rows = connection.execute(exclusions.select().where(is_own, *_overlapping(scope.window))).all()
    for row in rows:
        for rest in _outside(row, scope.window):
            new_id = _insert_like(connection, row, rest, host=row.host, run_uuid=row.run_uuid)
            exempt = select(literal(new_id), exempt_runs.c.run_uuid).filter_by(exclusion_id=row.id)
            connection.execute(exempt_runs.insert().from_select(["exclusion_id", "run_uuid"], exempt))
    _delete(connection, [row.id for row in rows])
    return len(rows)


def _exempt(connection: Connection, scope: Scope) -> int:
    """Take runs out of their hosts' exclusions. Each gets its own for the time outside the window."""
    query = select(exclusions, runs.c.uuid).where(scope.of_runs, covers(), *_overlapping(scope.window))
    rows = connection.execute(query.where(exclusions.c.host.is_not(None))).all()
    for row in rows:
        connection.execute(exempt_runs.insert().values(exclusion_id=row.id, run_uuid=row.uuid))
        for rest in _outside(row, scope.window):
            _insert_like(connection, row, rest, run_uuid=row.uuid)
    return len(rows)


def _overlapping(window: Window) -> Iterator[Condition]:
    since, before = exclusions.c["since_us", "before_us"]
    if window.before_us is not None:
        yield since.is_(None) | (since < window.before_us)
    if window.since_us is not None:
        yield before.is_(None) | (before > window.since_us)


def _outside(row: Any, cut: Window) -> Iterator[Window]:
    """What an exclusion covers before and after a window that overlaps it."""
    if cut.since_us is not None and (row.since_us is None or row.since_us < cut.since_us):
        yield Window(row.since_us, cut.since_us)
    if cut.before_us is not None and (row.before_us is None or row.before_us > cut.before_us):
        yield Window(cut.before_us, row.before_us)


def _insert_like(connection: Connection, row: Any, window: Window, **of: str | None) -> int:
    kept = {name: getattr(row, name) for name in ("reason", "made_us", "token_name")}
    insert = exclusions.insert().values(**of, **window._asdict(), **kept).returning(exclusions.c.id)
    return int(connection.execute(insert).scalar_one())


def _delete(connection: Connection, ids: Sequence[int]) -> None:
    connection.execute(exempt_runs.delete().where(bulk.among(exempt_runs.c.exclusion_id, ids)))
    connection.execute(exclusions.delete().where(bulk.among(exclusions.c.id, ids)))


def _apply(database: Database, scope: Scope, change: Callable[[Connection], None]) -> None:
    """Change the exclusions and mark the winners in one transaction. Results are read before it begins."""
    started_us = now_us()
    with database.snapshot() as connection:
        known = set(connection.scalars(select(runs.c.id).where(scope.of_runs)))
        touched = _touched_runs(connection, scope)
    with database.writing() as connection:
        if connection.dialect.name == "postgresql":
            connection.execute(text("LOCK TABLE exclusions IN SHARE ROW EXCLUSIVE MODE"))
        change(connection)
        pruned.recount_excluded(connection, scope.of_runs)
        _mark_changed(connection, scope, bulk.among(runs.c.id, touched))
    # Again, for results that arrived and were decided while the change was not yet committed.
    with database.writing() as connection:
        is_recent = run_problems.c.last_received_us >= started_us - _INGEST_LAG_US
        newly_named = set(connection.scalars(select(runs.c.id).where(scope.of_runs))) - known
        _mark_changed(connection, scope, is_recent | bulk.among(runs.c.id, newly_named))


def _touched_runs(connection: Connection, scope: Scope) -> set[int]:
    """The runs that may have results in the window, so that an hour's exclusion rebuilds few summaries."""
    query = select(runs.c.id).where(scope.of_runs)
    if meets_window := scope.window.meets(run_problems):
        query = query.where(exists().where(run_problems.c.run_id == runs.c.id, *meets_window))
    return set(connection.scalars(query))


def _mark_changed(connection: Connection, scope: Scope, which: Condition) -> None:
    """As removals, so that no summary of these runs is used until it has been made again."""
    parts = select(*run_problems.c["problem_id", "run_id"], runs.c.environment_id, true())
    parts = parts.where(runs.c.id == run_problems.c.run_id, scope.of_runs, which)
    names = ["problem_id", "run_id", "environment_id", "is_removal"]
    connection.execute(changes.insert().from_select(names, parts))
