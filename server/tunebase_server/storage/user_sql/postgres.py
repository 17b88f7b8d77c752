"""Users' queries on Postgres.

Each runs under a second login, since `SET ROLE` can be undone from within a query, and on a connection of its
own, so that no setting or lock outlives it. That connection is closed in mid-transaction, which makes a
pooler drop its own connection to Postgres too: a rollback would keep a session's advisory locks.
"""

import threading
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import psycopg
from psycopg import pq
from sqlalchemy import URL

from tunebase._model.storable import storable
from tunebase_server.errors import HttpError, Unavailable
from tunebase_server.storage.db.database import Database, connection_defaults, database_url, first_line
from tunebase_server.storage.user_sql import SqlLimits, SqlRows, forbidden, timed_out
from tunebase_server.storage.user_sql.logins import CannotCreateLogin, server_login

_HOW_TO_ADD_A_LOGIN = (
    "SQL needs a second Postgres login that can only read the views. As a user who may create roles, run "
    "`tunebase db read-only-login tunebase_sql --db postgresql://ADMIN@HOST/DATABASE`, and start the server "
    "with TUNEBASE_SQL_DB set to the URL that it prints."
)
# An aggregate, so that there is a row even where the login cannot see the schema.
_TOO_MUCH_POWER = """
SELECT bool_or(has_table_privilege(oid, 'SELECT, INSERT, UPDATE, DELETE'))
    OR pg_has_role('pg_read_server_files', 'MEMBER')
FROM pg_class WHERE relname IN ('tokens', 'secrets') AND relnamespace = (
    SELECT relnamespace FROM pg_class WHERE oid = to_regclass('v_results'))
"""
_MOST_DIGITS = 4300  # Python writes no longer integer.


class PostgresReader:
    def __init__(self, database: Database, sql_db: str | None) -> None:
        self._database = database
        self._given = database_url(sql_db) if sql_db else None
        self._provisioned: URL | None = None
        self._provisioning = threading.Lock()

    def query(self, sql: str, limits: SqlLimits) -> SqlRows:
        with closing(self._connect()) as connection:
            _begin(connection, limits)
            return self._answer(connection, sql, limits)

    def _answer(self, connection: psycopg.Connection[Any], sql: str, limits: SqlLimits) -> SqlRows:
        try:
            return _run(connection, sql, limits)
        except psycopg.errors.QueryCanceled:
            raise timed_out(limits) from None
        except psycopg.Error as error:
            # Not a 503 even if the connection is gone: the query itself may have ended it.
            reason = (error.diag.message_primary or first_line(error))[:1000]
            raise forbidden(f"Postgres refused the query: {reason}") from None
        except (RecursionError, ValueError, OverflowError) as error:
            raise HttpError(400, f"A value of the answer cannot be given as JSON: {error}") from None

    def _connect(self) -> psycopg.Connection[Any]:
        url = self._given or self._login()
        conninfo = url.set(drivername="postgresql").render_as_string(hide_password=False)
        try:
            return psycopg.connect(conninfo, prepare_threshold=None, **connection_defaults(url))
        except psycopg.Error as error:
            self._provisioned = None
            raise Unavailable(
                f"The SQL login cannot connect: {first_line(error)}. If Postgres is up, check pg_hba.conf, "
                f"and that a pooler has an auth_query or lists the login. {_HOW_TO_ADD_A_LOGIN}"
            ) from error

    def _login(self) -> URL:
        with self._provisioning:
            try:
                url = self._provisioned = self._provisioned or server_login(self._database)
            except CannotCreateLogin as error:
                raise HttpError(409, f"{error} {_HOW_TO_ADD_A_LOGIN}") from error
            return url


def _begin(connection: psycopg.Connection[Any], limits: SqlLimits) -> None:
    connection.read_only = True
    settings = {"statement_timeout": round(limits.left_s * 1000), "jit": "off", "timezone": "UTC"}
    try:
        connection.execute(";".join(f"SET LOCAL {name} = '{value}'" for name, value in settings.items()))
    except psycopg.errors.QueryCanceled:
        raise timed_out(limits) from None
    except psycopg.Error as error:
        # A pooler takes a client though Postgres is down, or none of its connections is free.
        raise Unavailable(f"The database is unavailable: {first_line(error)}") from error


def _run(connection: psycopg.Connection[Any], sql: str, limits: SqlLimits) -> SqlRows:
    if connection.execute(_TOO_MUCH_POWER).fetchall()[0][0]:
        raise HttpError(409, f"The SQL login can reach more than the views. {_HOW_TO_ADD_A_LOGIN}")

    columns = _describe(connection, sql)
    rows: list[list[Any]] = []
    truncated = False
    capped = _capped(_without_ending(connection, sql), len(columns), limits)
    for fits, *values in connection.cursor().stream(capped.encode()):
        if truncated := not fits:
            break
        rows.append([_plain(value) for value in values])
    # Large objects can be written even in a read-only transaction. Nothing is committed, but say so.
    if not truncated and connection.execute("SELECT txid_current_if_assigned()").fetchall()[0][0]:
        raise forbidden("The query tried to write")
    return SqlRows(columns, rows, truncated)


def _describe(connection: psycopg.Connection[Any], sql: str) -> list[str]:
    """Have Postgres parse the text as one whole statement, without running it, and name its columns."""
    parsed = connection.pgconn.prepare(b"", sql.encode())
    if parsed.status != pq.ExecStatus.COMMAND_OK:
        raise psycopg.errors.error_from_result(parsed)
    described = connection.pgconn.describe_prepared(b"")
    if not described.nfields:
        raise forbidden("The statement returns no columns")
    return [(described.fname(index) or b"").decode() for index in range(described.nfields)]


def _without_ending(connection: psycopg.Connection[Any], sql: str) -> str:
    """Cut one statement at its closing semicolon, which Postgres points at when it is put in parentheses."""
    if ";" not in sql:
        return sql
    with connection.transaction(force_rollback=True):
        parsed = connection.pgconn.prepare(b"", f"({sql}\n)".encode())
    place = int(parsed.error_field(pq.DiagnosticField.STATEMENT_POSITION) or 0) - 2
    return sql[:place] if place >= 0 and sql.startswith(";", place) else sql


def _capped(sql: str, width: int, limits: SqlLimits) -> str:
    """Wrap a query so that Postgres blanks each row past a cap, before a huge one can reach this process."""
    names = [f"c{index}" for index in range(width)]
    listed = ", ".join(names)
    return f"""
        SELECT fits, {", ".join(f"CASE WHEN fits THEN {name} END" for name in names)} FROM (
            SELECT *, row_number() OVER so_far <= {limits.rows}
                AND sum(octet_length(ROW({listed})::text)) OVER so_far <= {limits.bytes} AS fits
            FROM (SELECT * FROM (\n{sql}\n) given LIMIT {limits.rows + 1}) q({listed})
            WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)
        ) capped
    """


def _plain(value: Any) -> Any:
    if isinstance(value, Decimal):
        if value.adjusted() >= _MOST_DIGITS:
            return str(value)
        is_whole = value.is_finite() and value.as_tuple().exponent == 0
        return int(value) if is_whole else storable(float(value))
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC).isoformat().replace("+00:00", "Z")
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return storable(value)
