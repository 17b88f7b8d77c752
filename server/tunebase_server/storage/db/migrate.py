"""Brings a database to this program's schema."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, exc, inspect, text

import tunebase_migrations
from tunebase._model.errors import TunebaseError
from tunebase._model.version import __version__
from tunebase_server.errors import Unavailable
from tunebase_server.storage.db.database import Database, first_line
from tunebase_server.storage.db.schema import metadata

# Oldest first. Listed here so that a start with nothing to migrate need not import Alembic.
REVISIONS = (
    "tunebase_0001",
    "tunebase_0002",
    "tunebase_0003",
    "tunebase_0004",
    "tunebase_0005",
    "tunebase_0006",
    "tunebase_0007",
)

_SETUP_LOCK = int.from_bytes(b"tunebase")


def open_database(db: str) -> Database:
    """Connect, and migrate if need be."""
    database = Database(db)
    try:
        upgrade(database)
    except BaseException:
        database.close()
        raise
    return database


def upgrade(database: Database) -> str | None:
    """Migrate in one transaction, and return the revision found. Many processes may do so at once."""
    with explaining_failure(database):
        with database.reading() as connection:
            found = _revision(connection)
        if found == REVISIONS[-1]:
            return found
        with database.writing() as connection:
            hold_setup_lock(connection)
            found = _revision(connection)
            if found is None:
                _check_vacant(connection)
            if found != REVISIONS[-1]:  # Another process may have migrated meanwhile.
                _run_alembic(connection)
        return found


@contextmanager
def explaining_failure(database: Database) -> Iterator[None]:
    """For the first use of a database, which may be unreachable, forbidden or no database at all."""
    try:
        yield
    except (Unavailable, exc.DBAPIError) as error:
        cause = error.__cause__ if isinstance(error, Unavailable) and error.__cause__ else error
        raise TunebaseError(f"Cannot use {database}: {first_line(cause)}") from error


def hold_setup_lock(connection: Connection) -> None:
    """Make replicas that start together take turns. On SQLite, a write transaction already does."""
    if connection.dialect.name == "postgresql":
        connection.execute(text("SELECT pg_advisory_xact_lock(:lock)"), {"lock": _SETUP_LOCK})


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    found: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if found is not None and found not in REVISIONS:
        raise TunebaseError(
            f"The database is newer than this program, or is another program's: its schema is {found}, and "
            f"tunebase {__version__} knows up to {REVISIONS[-1]}. Upgrade tunebase. Nothing was changed."
        )
    return found


def _check_vacant(connection: Connection) -> None:
    if taken := sorted(set(inspect(connection).get_table_names()) & set(metadata.tables)):
        raise TunebaseError(
            f"The database has another program's table {taken[0]}. Give tunebase its own database."
        )
    if connection.dialect.name == "postgresql":
        encoding = connection.scalar(text("SHOW server_encoding"))
        if encoding != "UTF8":
            raise TunebaseError(f"The database's encoding is {encoding}. Create it with ENCODING 'UTF8'.")


def _run_alembic(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    folder = str(Path(tunebase_migrations.__file__).parent)
    config.set_main_option("script_location", folder.replace("%", "%%"))
    command.upgrade(config, "head")
