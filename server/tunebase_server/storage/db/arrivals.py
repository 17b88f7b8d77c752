"""Closes the past to new results, so that an archive can read by time of arrival and miss none.

A result gets its time of arrival before it commits, by the clock of one replica. So the database holds a
horizon: ingest reads it as it locks its runs, and gives no result an earlier time.
"""

import time
from uuid import uuid4

from sqlalchemy import BigInteger, Connection, cast, select, text

from tunebase._model.arrivals import Horizon
from tunebase_server.errors import HttpError, Unavailable
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.migrate import hold_setup_lock
from tunebase_server.storage.db.schema import secrets
from tunebase_server.storage.db.times import now_us

_IDENTITY, _HORIZON = "database_id", "archive_horizon_us"
_OURS = secrets.c.name.in_([_IDENTITY, _HORIZON])
# Null until the first archive is made.
HORIZON = select(cast(secrets.c.value, BigInteger)).where(secrets.c.name == _HORIZON).scalar_subquery()

# A statement locks its tables before it reads, so whoever has seen the old horizon is among these.
_WRITERS = text("""
    SELECT virtualtransaction FROM pg_locks
    WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
        AND relation = 'runs'::regclass AND mode = 'RowShareLock'
""")
_LONGEST_WAIT_S = 60
_POLL_S = 0.02


def advance(database: Database, known: Horizon) -> Horizon:
    """Move the horizon to now. On return, every result that arrived before it is committed."""
    with database.writing() as connection:
        hold_setup_lock(connection)
        last = check_archive(connection, known)
        horizon = Horizon(last.database or str(uuid4()), max(now_us(), last.until_us + 1))
        _store(connection, horizon)
    if not database.is_sqlite:  # SQLite has one writer at a time, and that was us.
        _wait_for_writers(database)
    return horizon


def check_archive(connection: Connection, known: Horizon) -> Horizon:
    """Return the stored horizon. Refuse an archive whose own did not come from this database."""
    last = _stored(connection)
    if known.database not in (None, last.database):
        raise HttpError(409, "The archive was exported from another database.")
    if known.until_us > last.until_us:
        raise HttpError(
            409, "The archive is newer than this database, so this database must be an older copy."
        )
    return last


def copy_horizon(source: Connection, target: Connection) -> None:
    """So that an archive can follow its database to a new home."""
    if (horizon := _stored(source)).database:
        _store(target, horizon)


def _stored(connection: Connection) -> Horizon:
    rows = {row.name: row.value for row in connection.execute(secrets.select().where(_OURS))}
    return Horizon(rows.get(_IDENTITY), int(rows.get(_HORIZON, 0)))


def _store(connection: Connection, horizon: Horizon) -> None:
    connection.execute(secrets.delete().where(_OURS))
    rows = {_IDENTITY: horizon.database, _HORIZON: str(horizon.until_us)}
    connection.execute(secrets.insert(), [{"name": name, "value": rows[name]} for name in rows])


def _wait_for_writers(database: Database) -> None:
    """Waiting on a lock would make all later ingest queue behind us."""

    def writers() -> set[str]:
        with database.reading() as connection:
            return set(connection.scalars(_WRITERS))

    earlier, deadline = writers(), time.monotonic() + _LONGEST_WAIT_S
    while earlier:
        if time.monotonic() > deadline:
            raise Unavailable(f"A transaction that changes runs has been open for {_LONGEST_WAIT_S} s.")
        time.sleep(_POLL_S)
        earlier &= writers()
