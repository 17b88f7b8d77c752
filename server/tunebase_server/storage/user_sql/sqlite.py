"""Users' queries on SQLite."""

import json
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tunebase._model.storable import storable
from tunebase_server.errors import HttpError
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.schema import VIEWS
from tunebase_server.storage.listings.items import OBJECT_MEMBERS
from tunebase_server.storage.user_sql import SqlLimits, SqlRows, forbidden, timed_out

_BEHIND_THE_VIEWS = (
    "results",
    "runs",
    "run_problems",
    "environments",
    "problems",
    "kernels",
    "configs",
    "winners",
    "rulings",
    "kernel_bans",
    "exclusions",
    "exempt_runs",
    "searches",
    "pruned_results",
)
_CHILD = str(Path(__file__).with_name("sqlite_child.py"))


class SqliteReader:
    def __init__(self, database: Database) -> None:
        self._uri = f"{database.path.as_uri()}?mode=ro"

    def query(self, sql: str, limits: SqlLimits) -> SqlRows:
        request = {
            "uri": self._uri,
            "sql": sql,
            "readable": [*VIEWS, *_BEHIND_THE_VIEWS],
            "timeout_s": limits.left_s,
            "rows": limits.rows,
            "size": limits.bytes,
        }
        child = subprocess.run(
            [sys.executable, "-I", "-S", _CHILD], input=json.dumps(request).encode(), capture_output=True
        )
        if child.returncode == -signal.SIGALRM:
            raise timed_out(limits)
        if child.returncode != 0:
            raise HttpError(400, f"The query's process ended with status {child.returncode}.")
        answer = json.loads(child.stdout)
        if "error" in answer:
            raise forbidden(f"SQLite refused the query: {answer['error']}")
        rows = storable(answer["rows"])
        _decode_objects(answer["columns"], rows)
        return SqlRows(answer["columns"], rows, answer["truncated"])


def _decode_objects(columns: list[str], rows: list[list[object]]) -> None:
    """SQLite has no JSON type. Give the views' JSON columns as objects, as Postgres does."""
    for index in (index for index, name in enumerate(columns) if name in OBJECT_MEMBERS):
        for row in rows:
            if isinstance(value := row[index], str) and value.startswith(("{", "[")):
                with suppress(ValueError, RecursionError):
                    row[index] = storable(json.loads(value))
