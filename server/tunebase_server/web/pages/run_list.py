"""The list of runs."""

from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter, Request
from sqlalchemy import Connection

from tunebase._display.shapes import readable_shape
from tunebase._display.values import pairs
from tunebase_server.http.parameters import SEARCH_FILTERS, cursor_text, read_cursor
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.listings import items
from tunebase_server.storage.listings.listing import runs_page
from tunebase_server.storage.listings.misses import misses
from tunebase_server.storage.reports.reader import ReadBudget
from tunebase_server.storage.reports.run_outlines import (
    FAILURE_MEMBERS,
    INNER_ID,
    STATE_MEMBERS,
    best_latencies,
    only_problems,
    state_of,
)
from tunebase_server.web.pages.kernel_parts import carried
from tunebase_server.web.rendering import filters_of, page
from tunebase_server.web.tables import PageColumn, in_order, paged_by

router = APIRouter()

_MOST_RUNS = 10_000
_ROWS_A_PAGE = 50
_BUDGET = ReadBudget(results=100_000, problems=_MOST_RUNS)
# Without the objects, which can be large.
_MEMBERS = {name: column for name, column in items.RUN.items() if name not in items.OBJECT_MEMBERS}
_MEMBERS |= STATE_MEMBERS | FAILURE_MEMBERS | INNER_ID
_COLUMNS = (
    PageColumn("run_id", "Run"),
    PageColumn("state", "State", key=state_of),
    PageColumn("kernel", "Kernel"),
    PageColumn("problems", "Shape", key=lambda run: (run["problems"], pairs(run["shape"]))),
    PageColumn("best_ms", "Best latency", numeric=True, hint="Of the run's own winner, if it has one shape"),
    PageColumn("tuner", "Tuner", key=lambda run: run["tuner"] and (run["tuner"], run["algorithm"])),
    PageColumn("host", "Host"),
    PageColumn("device", "GPU"),
    PageColumn("results", "Results", numeric=True),
    PageColumn("failed", "Failed", numeric=True),
    PageColumn("last_received_at", "Last report", numeric=True),
)
# What a column is sorted by, where that is not its own member. Only these are read of every run.
_SORTED_BY = {"state": tuple(STATE_MEMBERS), "best_ms": (), "tuner": ("tuner", "algorithm")}


@page(router, "/runs", "run_list.html")
def run_list(request: Request, connection: Connection) -> dict[str, Any]:
    filters = filters_of(request, SEARCH_FILTERS)
    sorted_by = request.query_params.get("sort.runs", "").removeprefix("-")
    names = ("id", "run_id", *_SORTED_BY.get(sorted_by, [sorted_by]))
    members = {name: _MEMBERS[name] for name in names if name in _MEMBERS}
    found = runs_page(connection, filters, read_cursor(request.query_params, 1), _MOST_RUNS, members)
    unread = 0
    if sorted_by in ("problems", "best_ms"):
        unread = _add_shapes(connection, found.items, with_latencies=sorted_by == "best_ms")

    def read(column: PageColumn | None, descending: bool, start: int) -> Sequence[Any]:
        ordered = in_order(found.items, column.value, descending) if column else found.items
        if not (run_ids := [run["run_id"] for run in ordered[start : start + _ROWS_A_PAGE]]):
            return []
        shown = runs_page(connection, Filters({"run": run_ids}), None, _ROWS_A_PAGE, _MEMBERS).items
        _add_shapes(connection, shown, with_latencies=True)
        return sorted(
            (run | {"state": state_of(run)} for run in shown), key=lambda r: run_ids.index(r["run_id"])
        )

    return {
        "runs": paged_by(request, "runs", len(found.items), read, _COLUMNS, size=_ROWS_A_PAGE),
        "older": cursor_text(found.next),
        "carried": carried(request),
        "unread": unread,
        "misses": [] if found.items else misses(connection, filters),
    }


def _add_shapes(connection: Connection, listed: list[items.Item], with_latencies: bool) -> int:
    """Give each run of one problem its shape and best latency. Returns how many latencies were not read."""
    problems = only_problems(connection, [run["id"] for run in listed])
    latencies, unread = best_latencies(connection, problems, _BUDGET) if with_latencies else ({}, 0)
    for run in listed:
        problem = problems.get(run["id"])
        run["shape"] = problem and readable_shape(problem.kernel, problem.shape)
        run["best_ms"] = latencies.get(run["id"])
    return unread
