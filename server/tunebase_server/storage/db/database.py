"""Connections and transactions on SQLite and Postgres."""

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


def database_url(db: str) -> URL:
    """Read a SQLite path or a database URL."""
    try:
        url = make_url(db) if "://" in db else URL.create("sqlite", database=db)
    except (exc.ArgumentError, ValueError):
        raise TunebaseError(
            "The database URL cannot be read. Its form: postgresql://USER@HOST/NAME"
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
        # Counts lost connections. The database may then be a restored copy, with other ids.
        self.epoch = 0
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
            # A plan prepared while the tables were empty would scan them once they are not.
            self.engine = self._postgres_engine(prepare_threshold=None, pool_pre_ping=True, **pool)
            # Ingest only ever looks rows up by key, so its plans can be kept. It also skips the ping.
            self._ingest_engine = self._postgres_engine(prepare_threshold=2, hide_parameters=True)
            event.listen(self._ingest_engine, "connect", _forbid_scans)
            self._write_lock = nullcontext()

    def __str__(self) -> str:
        if self.is_sqlite:
            return str(self.path)
        return self.url.set(drivername="postgresql", query={}).render_as_string(hide_password=True)

    @property
    def path(self) -> Path:
        return Path(self.url.database or "")

    def reading(self) -> AbstractContextManager[Connection]:
        return _connected(self.engine)

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Reads that all see the database as it was at the first of them."""
        with self.reading() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield connection

    @contextmanager
    def writing(self, *, for_ingest: bool = False) -> Iterator[Connection]:
        """One transaction, durable once the block ends."""
        engine = self._ingest_engine if for_ingest else self.engine
        with self._write_lock, _connected(engine) as connection, connection.begin():
            if self.is_sqlite:
                # A transaction that starts as a reader fails at once if it then finds the lock taken.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        self.engine.dispose()
        self._ingest_engine.dispose()

    def _postgres_engine(self, prepare_threshold: int | None, **options: Any) -> Engine:
        arguments = {"prepare_threshold": prepare_threshold, **connection_defaults(self.url)}
        try:
            engine = create_engine(
                self.url, connect_args=arguments, isolation_level="READ COMMITTED", **options
            )
        except exc.ArgumentError as error:
            raise TunebaseError(f"The database URL cannot be read: {error}") from None
        event.listen(engine, "connect", _prepare_postgres)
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


@contextmanager
def _connected(engine: Engine) -> Iterator[Connection]:
    try:
        with engine.connect() as connection:
            yield connection
    except Exception as error:
        if isinstance(getattr(error, "orig", None) or error, _OUTAGES):
            raise Unavailable(f"The database is unavailable: {first_line(error)}") from error
        raise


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


def _prepare_postgres(connection: psycopg.Connection[Any], _: Any) -> None:
    connection.execute("SET jit = off")
    connection.execute("SET cursor_tuple_fraction = 1")  # Every cursor here is read to its end.
    # A client deletes its copy when we answer, so the answer must wait for the disk.
    connection.execute(
        "SELECT set_config('synchronous_commit', 'on', false) "
        "WHERE current_setting('synchronous_commit') = 'off'"
    )
    # Frees the locks of a replica that vanished in mid-transaction.
    connection.execute("SET idle_in_transaction_session_timeout = '5min'")
    connection.commit()


def _forbid_scans(connection: psycopg.Connection[Any], _: Any) -> None:
    connection.execute("SET enable_seqscan = off")
    connection.commit()
