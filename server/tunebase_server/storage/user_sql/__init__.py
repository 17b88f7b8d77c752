"""Runs users' queries. The database itself keeps each to reading, and within its limits."""

import re
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct

from tunebase_server.errors import HttpError
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.schema import VIEWS

_LEADING = re.compile(r"(?:\s|\(|--[^\n]*+|/\*.*?\*/)*+(\w*)", re.DOTALL)
_WHAT_MAY_BE_READ = f"A query is one SELECT over the views {', '.join(VIEWS)}."


class SqlLimits(NamedTuple):
    timeout_s: float
    rows: int
    bytes: int
    spent_s: float = 0  # on refreshing the winners

    @property
    def left_s(self) -> float:
        """Never 0, which both databases would take for no limit."""
        return max(0.001, self.timeout_s - self.spent_s)


class SqlRows(Struct):
    columns: list[str]
    rows: list[list[Any]]
    truncated: Annotated[bool, Meta(description="There was more than the row or byte cap allows.")]


def check_is_a_query(sql: str) -> None:
    """Only for the sake of a clear message: the database would refuse anything else too."""
    leading = _LEADING.match(sql)
    if not leading or leading[1].lower() not in ("select", "with", "values", "table"):
        raise forbidden("This is not a SELECT")
    if "\0" in sql or re.search("[\ud800-\udfff]", sql):
        raise HttpError(400, "The query holds a NUL byte or a lone surrogate.")


def forbidden(reason: str) -> HttpError:
    return HttpError(400, f"{reason.rstrip('.')}. {_WHAT_MAY_BE_READ}")


def timed_out(limits: SqlLimits) -> HttpError:
    return HttpError(400, f"The query was stopped at the time limit of {limits.timeout_s:g} s.")


def winners_not_ready(limits: SqlLimits) -> HttpError:
    return HttpError(
        400,
        f"The query was stopped at the time limit of {limits.timeout_s:g} s, while the winners that it reads "
        "were being brought up to date. That goes on in the background, so try again shortly.",
    )


@lru_cache(maxsize=1)
def view_columns(database: Database) -> dict[str, list[str]]:
    with database.reading() as connection:
        return {
            view: list(connection.exec_driver_sql(f"SELECT * FROM {view} LIMIT 0").keys()) for view in VIEWS
        }
