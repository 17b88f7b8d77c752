"""Connections and transactions on SQLite and Postgres.

On Postgres no setting or lock outlives a transaction, and behind a pooler no statement is prepared. A pooler
such as PgBouncer may run each transaction on another connection, and give the last one to another client.
"""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import psycopg
from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url

from tunebase._model.errors import TunebaseError
from tunebase_server.errors import Unavailable

_SQLITE_NEEDED = (3, 38)
_LOCK_WAIT_S = 60
_DRIVER_OUTAGES = (sqlite3.OperationalError, psycopg.OperationalError, psycopg.InterfaceError)
# After a failover the old primary answers, but no longer writes.
_OUTAGES = (*_DRIVER_OUTAGES, psycopg.errors.ReadOnlySqlTransaction, exc.TimeoutError)

# One message, which takes the place of the driver's own BEGIN and so costs no round trip.
_BEGIN = """
BEGIN ISOLATION LEVEL {isolation};
SET LOCAL jit = off;
-- Every cursor here is read to its end.
SET LOCAL cursor_tuple_fraction = 1;
-- Frees the locks of a replica that vanished in mid-transaction.
SET LOCAL idle_in_transaction_session_timeout = '5min';
{more}
SELECT pg_backend_pid(), pg_postmaster_start_time()::text, to_regclass('results')::oid,
    -- A client deletes its copy when we answer, so the answer must wait for the disk.
    CASE current_setting('synchronous_commit')
        WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END
"""
# Ingest only looks rows up by key. Its plans are kept, and one that was made while the tables were empty
# would scan them once they are not.
_FORBID_SCANS = "SET LOCAL enable_seqscan = off;"


def database_url(db: str) -> URL:
    """Read a SQLite path or a database URL."""
    try:
        url = make_url(db) if "://" in db else URL.create("sqlite", database=db)
    except (exc.ArgumentError, ValueError):
        raise TunebaseError(
            "The database URL cannot be read. Write it as postgresql://USER@HOST/NAME"
        ) from None
    backend = url.get_backend_name()
    if backend in ("postgres", "postgresql"):
        if url.password and "@" in f"{url.host}/{url.database}":
            # The rest of the password would be taken for the host, and be shown in errors.
            raise TunebaseError("The database URL has more than one @. In a password, write it as %40.")
        return url.set(drivername="postgresql+psycopg")
    if backend in ("http", "https"):
        raise TunebaseError("That is a server's address, not a database: pass it as --url.")
    if backend != "sqlite":
        raise TunebaseError(f"A database is a SQLite path or a postgresql:// URL, not {backend}://.")
    if not url.database or url.database == ":memory:":
        raise TunebaseError("A SQLite database needs a file name.")
    return URL.create("sqlite", database=str(Path(url.database).expanduser().resolve()))


def first_line(error: BaseException) -> str:
    """The driver's own words, without the statement and parameters that SQLAlchemy appends."""
    return str(getattr(error, "orig", None) or error).strip().partition("\n")[0]


class Database:
    def __init__(self, db: str) -> None:
        self.url = database_url(db)
        self.is_sqlite = self.url.drivername == "sqlite"
        # Counts the signs that the database may now be a restored copy, with other ids.
        self.epoch = 0
        self._origin: list[Any] | None = None
        pool = {"pool_size": 8, "max_overflow": 16, "hide_parameters": True}
        self._write_lock: AbstractContextManager[Any]
        if self.is_sqlite:
            self._check_sqlite()
            arguments = {"timeout": _LOCK_WAIT_S, "check_same_thread": False, "isolation_level": None}
            self.engine = create_engine(self.url, connect_args=arguments, **pool)
            # With a connection of its own, ingest keeps its compiled statements and cached pages.
            self._ingest_engine = create_engine(self.url, connect_args=arguments, **pool)
            for engine in (self.engine, self._ingest_engine):
                event.listen(engine, "connect", _prepare_sqlite)
            # Threads queue here rather than in SQLite's busy handler, which polls.
            self._write_lock = threading.Lock()
        else:
            self.engine = self._postgres_engine(pool_pre_ping=True, **pool)
            # Ingest never waits for a reader's connection. It also skips the ping.
            self._ingest_engine = self._postgres_engine(hide_parameters=True)
            self._write_lock = nullcontext()

    def __str__(self) -> str:
        if self.is_sqlite:
            return str(self.path)
        return self.url.set(drivername="postgresql", query={}).render_as_string(hide_password=True)

    @property
    def path(self) -> Path:
        return Path(self.url.database or "")

    def reading(self) -> AbstractContextManager[Connection]:
        return self._connected()

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Reads that all see the database as it was at the first of them."""
        with self._connected("REPEATABLE READ") as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def writing(self, *, for_ingest: bool = False) -> Iterator[Connection]:
        """One transaction, durable once the block ends."""
        with self._write_lock, self._connected(for_ingest=for_ingest) as connection, connection.begin():
            if self.is_sqlite:
                # A transaction that starts as a reader fails at once if it then finds the lock taken.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        self.engine.dispose()
        self._ingest_engine.dispose()

    @contextmanager
    def _connected(self, isolation: str = "READ COMMITTED", for_ingest: bool = False) -> Iterator[Connection]:
        try:
            with (self._ingest_engine if for_ingest else self.engine).connect() as connection:
                if not self.is_sqlite:
                    self._begin(connection, isolation, for_ingest)
                yield connection
        except Exception as error:
            if isinstance(getattr(error, "orig", None) or error, _OUTAGES):
                raise Unavailable(f"The database is unavailable: {first_line(error)}") from error
            raise

    def _begin(self, connection: Connection, isolation: str, for_ingest: bool) -> None:
        driver = connection.connection.driver_connection
        assert isinstance(driver, psycopg.Connection)
        statements = _BEGIN.format(isolation=isolation, more=_FORBID_SCANS if for_ingest else "")
        try:
            cursor = driver.execute(statements.encode(), prepare=False)
        except psycopg.OperationalError as error:
            connection.invalidate(error)  # SQLAlchemy did not see this statement fail.
            raise
        while cursor.nextset():
            pass
        process, *origin, _ = cursor.fetchall()[0]
        # A pooler greets its clients with a process id of its own making.
        if for_ingest and process == driver.info.backend_pid:
            driver.prepare_threshold = 2
        # Connections to a pooler outlast a restart, a failover and a restore. The origin changes with them.
        if origin != self._origin:
            self.epoch += self._origin is not None
            self._origin = origin

    def _postgres_engine(self, **options: Any) -> Engine:
        arguments = {"prepare_threshold": None, **connection_defaults(self.url)}
        try:
            # The driver begins no transaction, since `_begin` does. It still commits and rolls back.
            engine = create_engine(self.url, connect_args=arguments, isolation_level="AUTOCOMMIT", **options)
        except exc.ArgumentError as error:
            raise TunebaseError(f"The database URL cannot be read: {error}") from None
        event.listen(engine, "invalidate", self._note_lost_connection)
        return engine

    def _note_lost_connection(self, *_: Any) -> None:
        self.epoch += 1

    def _check_sqlite(self) -> None:
        if sqlite3.sqlite_version_info < _SQLITE_NEEDED:
            raise TunebaseError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and tunebase needs 3.38 or newer. "
                "Use another Python, or Postgres."
            )
        if self.path.is_dir():
            raise TunebaseError(f"{self.path} is a folder. Name a database file.")
        if not self.path.parent.is_dir():
            raise TunebaseError(f"The database's folder, {self.path.parent}, does not exist.")


def connection_defaults(url: URL) -> dict[str, Any]:
    """libpq options that notice a vanished Postgres in seconds, unless the URL sets its own."""
    defaults = {
        "application_name": "tunebase",
        "client_encoding": "utf8",
        "connect_timeout": 10,
        "keepalives_idle": 20,
        "keepalives_interval": 5,
        "keepalives_count": 3,
    }
    return {name: value for name, value in defaults.items() if name not in url.query}


def _prepare_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    deadline = time.monotonic() + _LOCK_WAIT_S
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            # The switch to WAL ignores the busy timeout.
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA wal_autocheckpoint = 4000")
    connection.execute(f"PRAGMA journal_size_limit = {64 * 2**20}")
