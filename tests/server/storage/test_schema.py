from contextlib import closing
from pathlib import Path

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect

import tunebase_migrations
from support.commands import error_of
from support.server import query_database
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


def test_a_newer_database_is_refused(any_db):
    open_database(any_db).close()
    query_database(any_db, "update alembic_version set version_num = 'tunebase_9999'")
    for command in ("serve", "best"):
        assert "newer than this program" in error_of(command, "--db", any_db)
    assert query_database(any_db, "select * from alembic_version") == [("tunebase_9999",)]


def test_another_programs_tables_are_left_alone(any_db):
    query_database(any_db, "create table runs (name text)")
    assert "another program's table runs" in error_of("db", "upgrade", "--db", any_db)
