"""Postgres logins that can select from the views and do nothing else."""

import secrets as random_secrets

import psycopg
from psycopg import sql
from sqlalchemy import URL, Connection, select, text

from tunebase._model.errors import TunebaseError
from tunebase._model.identity import text_hash
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.migrate import hold_setup_lock
from tunebase_server.storage.db.schema import VIEWS, secrets

_PASSWORD_SECRET = "sql_login_password"
_LONGEST_NAME_BYTES = 63  # Postgres would cut a longer one.
_LOG_WRITERS = """
SELECT CAST(CAST(oid AS regprocedure) AS text) FROM pg_proc
WHERE proname = 'pg_logical_emit_message' AND pronamespace = CAST('pg_catalog' AS regnamespace)
"""


class CannotCreateLogin(TunebaseError):
    pass


def server_login(database: Database) -> URL:
    """The server's own second login. Replicas share it, through the table of secrets."""
    with database.writing() as connection:
        hold_setup_lock(connection)
        password = connection.scalar(select(secrets.c.value).filter_by(name=_PASSWORD_SECRET))
        if password is None:
            password = random_secrets.token_urlsafe(32)
            connection.execute(secrets.insert().values(name=_PASSWORD_SECRET, value=password))
        # Roles belong to the whole cluster, which may hold several tunebase databases.
        home = connection.scalar(text("SELECT current_database() || '.' || current_schema()"))
        name = f"tunebase_sql_{text_hash(home)[:12]}"
        _grant_views(connection, name, password)
    return _as_user(database.url, name, password)


def create_login(database: Database, name: str) -> URL:
    """A new login for psql, Grafana or `TUNEBASE_SQL_DB`."""
    if not name.isprintable() or not 0 < len(name.encode()) <= _LONGEST_NAME_BYTES:
        raise TunebaseError(f"A login's name is 1 to {_LONGEST_NAME_BYTES} bytes of printable text.")
    password = random_secrets.token_urlsafe(24)
    with database.writing() as connection:
        hold_setup_lock(connection)
        if _exists(connection, name):
            raise TunebaseError(f"The role {name} already exists. Choose another name, or drop it first.")
        _grant_views(connection, name, password)
    return _as_user(database.url, name, password)


def _exists(connection: Connection, name: str) -> bool:
    return bool(connection.scalar(text("SELECT 1 FROM pg_roles WHERE rolname = :name"), {"name": name}))


def _grant_views(connection: Connection, name: str, password: str) -> None:
    driver = connection.connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    database_name, schema = connection.execute(text("SELECT current_database(), current_schema()")).one()
    parts = {
        "role": sql.Identifier(name),
        "database": sql.Identifier(database_name),
        "schema": sql.Identifier(schema),
        "views": sql.SQL(", ").join(map(sql.Identifier, VIEWS)),
        # Hashed here, so that the password cannot reach Postgres's log.
        "verifier": sql.Literal(driver.pgconn.encrypt_password(password.encode(), name.encode()).decode()),
    }
    statements = [
        sql.SQL("ALTER ROLE {role} LOGIN PASSWORD {verifier}")
        if _exists(connection, name)
        else sql.SQL("CREATE ROLE {role} LOGIN PASSWORD {verifier}"),
        sql.SQL("ALTER ROLE {role} SET default_transaction_read_only = on"),
        sql.SQL("ALTER ROLE {role} SET search_path = {schema}"),
        sql.SQL("ALTER ROLE {role} SET jit = off"),
        sql.SQL("GRANT CONNECT ON DATABASE {database} TO {role}"),
        sql.SQL("GRANT USAGE ON SCHEMA {schema} TO {role}"),
        sql.SQL("GRANT SELECT ON {views} TO {role}"),
    ]
    if driver.info.parameter_status("is_superuser") == "on":
        statements.append(sql.SQL("ALTER ROLE {role} SET temp_file_limit = '4GB'"))
        # By default any login may fill the write-ahead log with these, even in a read-only transaction.
        statements += [
            sql.SQL(f"REVOKE EXECUTE ON FUNCTION {signature} FROM PUBLIC")
            for signature in connection.scalars(text(_LOG_WRITERS))
        ]
    try:
        for statement in statements:
            driver.execute(statement.format(**parts))
    except (psycopg.errors.InsufficientPrivilege, psycopg.errors.ReservedName) as error:
        raise CannotCreateLogin(
            f"Postgres would not make the login: {error.diag.message_primary}."
        ) from error


def _as_user(url: URL, name: str, password: str) -> URL:
    return url.difference_update_query(["user", "password"]).set(username=name, password=password)
