"""The table of a run's results."""

from collections.abc import Sequence
from typing import Any

import msgspec
from fastapi import Request
from sqlalchemy import Connection

from tunebase._display.shapes import readable_shape
from tunebase._display.values import pairs
from tunebase_server.analysis.shapes import hidden_members, without
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.listings.run_results import FIGURES, RunResults
from tunebase_server.web.tables import PageColumn, in_order, paged_by

_ROWS_A_PAGE = 25
_COLUMNS = [
    PageColumn("seq", "#", numeric=True, hint="Its place in the run"),
    PageColumn("problem", "Problem"),
    PageColumn("config", "Config"),
    PageColumn("status", "Status"),
    PageColumn("latency_ms", "Latency", numeric=True),
    PageColumn("spread_ms", "Spread", numeric=True, hint="The interquartile range of its samples"),
    PageColumn("compile_s", "Compile (s)", numeric=True),
    PageColumn("registers", "Registers", numeric=True),
    PageColumn("spills", "Spills", numeric=True),
]


def results_table(request: Request, connection: Connection, run_id: str, filters: Filters) -> dict[str, Any]:
    found = RunResults(connection, run_id, filters)
    hidden = {*FIGURES} - found.figures | ({"problem"} if found.has_one_problem else set())
    hidden.discard(request.query_params.get("sort.results", "").removeprefix("-"))

    def read(column: PageColumn | None, descending: bool, start: int) -> Sequence[Any]:
        name = column.name if column else "seq"
        if name not in ("problem", "config"):
            return found.by_column(name, descending, start, _ROWS_A_PAGE)
        groups = in_order(found.groups(name), lambda each: (each.kernel, pairs(each.members)), descending)
        return found.by_groups(name, groups, start, _ROWS_A_PAGE)

    columns = [column for column in _COLUMNS if column.name not in hidden]
    table = paged_by(request, "results", found.total, read, columns, size=_ROWS_A_PAGE)
    shared = {}
    for name in ("key", "config"):
        objects = [readable_shape(row["kernel"], msgspec.json.decode(row[name])) for row in table.rows]
        shared[name] = hidden_members(objects)
        for row, members in zip(table.rows, objects, strict=True):
            row[name] = without(members, shared[name])
    return {
        "results": table,
        "shared": shared,
        "has_one_kernel": len({row["kernel"] for row in table.rows}) == 1,
    }
