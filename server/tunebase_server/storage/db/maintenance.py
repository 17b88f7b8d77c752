"""Backups and copies. Both read one snapshot, so the server can keep running."""

import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from sqlalchemy import Connection, Table, func, select, text

from tunebase._model.errors import TunebaseError
from tunebase_server.storage.db import bulk, pruned
from tunebase_server.storage.db.arrivals import copy_horizon
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.old_reports import mark_pruned, pruned_before_us
from tunebase_server.storage.db.schema import metadata, pruned_results, secrets

_ROWS_AT_ONCE = 10_000
_RECORDS_AT_ONCE = 200  # Each may hold thousands of pruned results.
# Secrets belong to one installation: a copy makes its own.
_COPIED = [table for table in metadata.sorted_tables if table is not secrets]


def back_up(database: Database, file: Path) -> None:
    """Write a SQLite file, or an archive for pg_restore. The file appears only once it is whole."""
    if file.exists():
        raise TunebaseError(f"{file} exists already, and a backup never replaces a file.")
    if not file.parent.is_dir():
        raise TunebaseError(f"The folder {file.parent} does not exist.")
    partial = file.with_name(f"{file.name}.{os.getpid()}.partial")
    partial.touch(0o600)
    try:
        if database.is_sqlite:
            with database.reading() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(partial),))
        else:
            _pg_dump(database, partial)
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.rename(file)
    finally:
        partial.unlink(missing_ok=True)


def _pg_dump(database: Database, file: Path) -> None:
    if shutil.which("pg_dump") is None:
        raise TunebaseError(
            "A backup of Postgres needs pg_dump, of the server's version or newer, on the PATH."
        )
    if _shares_sessions(database):
        raise TunebaseError(
            "This URL leads to a pooler in transaction mode, which would hand pg_dump's session settings to "
            "other clients. Give --db the URL of Postgres itself, or of a pool with pool_mode=session."
        )
    url = database.url
    # Any user of the host can read a command line, so the password goes in the environment.
    password = url.password or url.normalized_query.get("password", ("",))[0]
    address = url.difference_update_query(["password"])._replace(drivername="postgresql", password=None)
    done = subprocess.run(
        [
            "pg_dump",
            "--format=custom",
            "--no-owner",
            "--no-acl",
            "-w",
            f"--file={file}",
            f"--dbname={address}",
        ],
        env=os.environ | ({"PGPASSWORD": password} if password else {}),
        capture_output=True,
        text=True,
    )
    if done.returncode != 0:
        raise TunebaseError(done.stderr.strip())


def _shares_sessions(database: Database) -> bool:
    """Whether two clients fail to keep a Postgres process each. A pooler does not tell them its mode."""
    with database.engine.connect() as one, database.engine.connect() as other:
        # Each statement is a transaction. Uneven turns also show a pool that deals connections in rotation.
        seen = {(client, client.scalar(select(func.pg_backend_pid()))) for client in [one, one, other] * 10}
    database.engine.dispose()  # pg_dump may need their places in a pool.
    return not len(seen) == len({process for _, process in seen}) == 2


def copy(source: Database, target: Database, on_rows: Callable[[int], None]) -> int:
    """Copy every row, ids included, into an empty database in one transaction. Count the results."""
    with source.snapshot() as reading, target.writing() as writing:
        if not target.is_sqlite:
            writing.execute(
                text(f"LOCK TABLE {', '.join(table.name for table in _COPIED)} IN EXCLUSIVE MODE")
            )
        if any(writing.execute(table.select().limit(1)).first() for table in _COPIED):
            raise TunebaseError(f"{target} holds data already. A copy goes into an empty database.")
        copied = {table.name: _copy_table(reading, writing, table, on_rows) for table in _COPIED}
        copy_horizon(reading, writing)
        if (before_us := pruned_before_us(reading)) is not None:
            mark_pruned(writing, before_us)
        return copied["results"] + pruned.total(reading)


def _copy_table(
    reading: Connection, writing: Connection, table: Table, on_rows: Callable[[int], None]
) -> int:
    count, at_once = 0, _RECORDS_AT_ONCE if table is pruned_results else _ROWS_AT_ONCE
    with reading.execute(table.select(), execution_options={"yield_per": at_once}) as cursor:
        for rows in cursor.partitions(at_once):
            bulk.insert(writing, table, bulk.to_columns(table.c.keys(), rows))
            count += len(rows)
            on_rows(len(rows))
    if writing.dialect.name == "postgresql":
        writing.execute(text(f"ANALYZE {table.name}"))
        if "id" in table.c and count:
            writing.execute(
                select(func.setval(func.pg_get_serial_sequence(table.name, "id"), func.max(table.c.id)))
            )
    return count
