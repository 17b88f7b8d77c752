import json
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect

import tunebase_migrations
from support.commands import error_of
from support.records import result
from support.server import Server, query_database
from tunebase_server.storage.db import schema
from tunebase_server.storage.db.migrate import REVISIONS, open_database


def test_the_listed_revisions_are_alembics():
    scripts = ScriptDirectory(str(Path(tunebase_migrations.__file__).parent))
    assert tuple(script.revision for script in scripts.walk_revisions()) == REVISIONS[::-1]


def test_migrations_make_the_declared_schema(any_db):
    with closing(open_database(any_db)) as database, database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"compare_server_default": True})
        assert compare_metadata(context, schema.metadata) == []
        found = inspect(connection)
        assert sorted(found.get_view_names()) == sorted(schema.VIEWS)
        # Alembic compares neither of these.
        for table in schema.metadata.sorted_tables:
            assert (
                found.get_pk_constraint(table.name)["constrained_columns"] == table.primary_key.columns.keys()
            )
        assert [check["name"] for check in found.get_check_constraints("results")] == [
            "only_ok_has_a_latency"
        ]


@pytest.mark.parametrize("revision", REVISIONS)
def test_a_database_of_each_release_opens_whole(any_db, revision):
    folder = Path(__file__).parent / "released" / revision
    if any_db.startswith("postgres"):
        with psycopg.connect(any_db) as connection:
            connection.execute((folder / "postgres.sql").read_bytes())
    else:
        with closing(sqlite3.connect(any_db)) as connection:
            connection.executescript((folder / "sqlite.sql").read_text())
    expected = json.loads((folder / "expected.json").read_text())

    with Server(any_db) as server:
        server.http.headers["Authorization"] = f"Bearer {expected['token']}"
        for route, items in expected["answers"].items():
            found = server.items(route)
            assert [{name: new[name] for name in old} for old, new in zip(items, found, strict=True)] == items
        # These hold only while every stored hash is still made in the same way.
        for run, results in expected["batches"]:
            assert server.post(run, results) == {"accepted": 0, "duplicates": len(results), "conflicts": []}
        run = expected["batches"][0][0] | {"id": "00000000-0000-0000-0000-0000000000ff"}
        server.post(run, [result(0, latency_ms=0.1)])
        (best,) = server.items("best", kernel="matmul", device=run["device"]["name"], **{"key.M": 512})
        assert (best["runs"], best["latency_ms"]) == (2, pytest.approx(0.2))


def test_a_newer_database_is_refused(any_db):
    open_database(any_db).close()
    query_database(any_db, "update alembic_version set version_num = 'tunebase_9999'")
    for command in ("serve", "best"):
        assert "newer than this program" in error_of(command, "--db", any_db)
    assert query_database(any_db, "select * from alembic_version") == [("tunebase_9999",)]


def test_another_programs_tables_are_left_alone(any_db):
    query_database(any_db, "create table runs (name text)")
    assert "another program's table runs" in error_of("db", "upgrade", "--db", any_db)
