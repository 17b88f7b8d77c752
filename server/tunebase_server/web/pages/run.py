"""The page of a run, and its sections that load by themselves."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

import msgspec
from fastapi import APIRouter, Request
from sqlalchemy import Connection
from starlette.datastructures import QueryParams

from tunebase._display import values as wording
from tunebase_server.analysis.explain.explanation import Explanation
from tunebase_server.analysis.shapes import hidden_members, without
from tunebase_server.charts.convergence import OPTIONS
from tunebase_server.charts.figures import chosen
from tunebase_server.errors import HttpError
from tunebase_server.http import parameters
from tunebase_server.http.parameters import CONFIG_FILTERS, PROBLEM_FILTERS, RESULT_FILTERS, cursor_text
from tunebase_server.storage.db.filters import RUN_FILE, Filters
from tunebase_server.storage.listings import items
from tunebase_server.storage.listings.listing import runs_page
from tunebase_server.storage.listings.result_pages import results_page
from tunebase_server.storage.reports.compare.searches import compare_runs
from tunebase_server.storage.reports.explaining import explain
from tunebase_server.web.pages.search_tables import filters_in, searches_table
from tunebase_server.web.rendering import UNKNOWN, filters_of, page
from tunebase_server.web.tables import PageColumn, paged

router = APIRouter()

_RESULTS_AT_ONCE = 5000
_MOST_SEARCHES = 200
_MOST_SPACES = 5
# A run that was killed never says that it has finished.
_GIVEN_UP_AFTER = timedelta(hours=1)
_OF_PROBLEMS = PROBLEM_FILTERS | {"environment": ""}
_OF_RESULTS = _OF_PROBLEMS | CONFIG_FILTERS | RESULT_FILTERS
_DESCRIBED = {name: column for name, column in items.RUN.items() if name != "search_space"}
_DESCRIBED["file"] = RUN_FILE
_RESULT_COLUMNS = [
    PageColumn("seq", "#", numeric=True),
    PageColumn("problem", "Problem", key=lambda row: (row["kernel"], wording.pairs(row["key"]))),
    PageColumn("config", "Config", key=lambda row: wording.pairs(row["config"])),
    PageColumn("status", "Status"),
    PageColumn("latency_ms", "Latency (ms)", numeric=True),
    PageColumn("spread_ms", "Spread (ms)", numeric=True, hint="The interquartile range of its samples"),
    PageColumn("compile_s", "Compile (s)", numeric=True),
    PageColumn("registers", "Registers", numeric=True),
    PageColumn("spills", "Spills", numeric=True),
]
_VALUE_COLUMNS = [
    PageColumn("parameter", "Parameter", key=lambda row: row[0].name),
    PageColumn(
        "importance",
        "Matters",
        numeric=True,
        key=lambda row: row[0].importance,
        hint="The share of the variance in log latency that the parameter alone explains",
    ),
    PageColumn("value", "Value", key=lambda row: row[1].value),
    PageColumn("finding", "Finding", key=lambda row: row[1].finding),
    PageColumn("tried", "Tried", numeric=True, key=lambda row: row[1].tried),
    PageColumn("won", "Won", numeric=True, key=lambda row: row[1].won, hint="Problems whose winner has it"),
    PageColumn(
        "slowdown",
        "Cost of fixing it",
        numeric=True,
        key=lambda row: row[1].geomean_slowdown,
        hint="The fastest config with this value against the winner, as a geometric mean over problems",
    ),
    PageColumn("reasons", "Failures and reasons", key=lambda row: sum(row[1].failed.values())),
]


@page(router, "/runs/{run_id}", "run.html")
def run_page(request: Request, connection: Connection) -> dict[str, Any]:
    run = find_run(connection, request.path_params["run_id"])
    filters_of(request, _OF_RESULTS, own=("x", "cursor"))
    objects = {name: msgspec.json.decode(run[name] or "{}") for name in items.OBJECT_MEMBERS & run.keys()}
    return {
        "run": run | objects,
        "is_live": is_live(run),
        "x": chosen(request.query_params, {"x": OPTIONS["x"]})["x"],
        "narrowed": filters_in(request, _OF_PROBLEMS),
        "given": filters_in(request, _OF_RESULTS),
        "statuses": parameters.CHOICES["status"],
    }


@page(router, "/runs/{run_id}/searches", "run_searches.html")
def searches_section(request: Request, connection: Connection) -> dict[str, Any]:
    compared = compare_runs(connection, _of_run(connection, request), _MOST_SEARCHES)
    return {"compared": compared, "searches": searches_table(request, compared.items, of_one_run=True)}


@page(router, "/runs/{run_id}/space", "run_space.html")
def space_section(request: Request, connection: Connection) -> dict[str, Any]:
    filters = _of_run(connection, request)
    try:
        explained = explain(connection, filters)
    except HttpError as nothing:
        return {"spaces": [], "lines": [str(nothing)]}
    lines = list(explained.notes)
    if len(explained.items) > _MOST_SPACES:
        lines.append(f"These are the first {_MOST_SPACES} kernels. Choose a problem above to see another.")
    spaces = [_space(request, *each) for each in enumerate(explained.items[:_MOST_SPACES], 1)]
    return {"spaces": spaces, "lines": lines}


@page(router, "/runs/{run_id}/results", "run_results.html")
def results_section(request: Request, connection: Connection) -> dict[str, Any]:
    filters = _of_run(connection, request, of_results=True)
    found = results_page(
        connection, filters, parameters.read_cursor(request.query_params, 2), _RESULTS_AT_ONCE
    )
    rows = found.items
    has_one_problem = len({(row["kernel"], bytes(row["key"])) for row in rows}) == 1
    columns = [
        column
        for column in _RESULT_COLUMNS
        if request.query_params.get("sort.results", "").removeprefix("-") == column.name
        or not (has_one_problem if column.name == "problem" else all(r[column.name] is None for r in rows))
    ]
    table = paged(request, "results", rows, columns if rows else _RESULT_COLUMNS, size=25)
    shared = {}
    for name in ("key", "config"):
        objects = [msgspec.json.decode(row[name]) for row in table.rows]
        shared[name] = hidden_members(objects)
        for row, members in zip(table.rows, objects, strict=True):
            row[name] = without(members, shared[name])
    return {
        "results": table,
        "shared": shared,
        "following": cursor_text(found.next),
        "has_one_kernel": len({row["kernel"] for row in rows}) == 1,
    }


def find_run(connection: Connection, run_id: str) -> items.Item:
    run_id = parameters.run_id(run_id)
    if not (found := runs_page(connection, Filters({"run": [run_id]}), None, 1, _DESCRIBED).items):
        raise HttpError(404, f"There is no run {run_id}.")
    return found[0]


def is_live(run: items.Item) -> bool:
    """Whether more results may be expected."""
    return run["finished_at"] is None and datetime.now(UTC) - run["last_received_at"] < _GIVEN_UP_AFTER


def _of_run(connection: Connection, request: Request, of_results: bool = False) -> Filters:
    given = filters_in(request, _OF_RESULTS if of_results else _OF_PROBLEMS)
    pairs = [(name, value) for name, values in given.items() for value in values]
    query = QueryParams([*pairs, ("run", find_run(connection, request.path_params["run_id"])["run_id"])])
    return parameters.read_filters(query, {*_OF_RESULTS, "run"})


def _space(request: Request, number: int, explanation: Explanation) -> dict[str, Any]:
    varied = [parameter for parameter in explanation.parameters if len(parameter.values) != 1]
    rows = [(parameter, value) for parameter in varied for value in parameter.values]
    return {
        "explained": explanation,
        "size": _huge(explanation.space.size),
        "candidates": _huge(explanation.space.candidates),
        "constant": {
            each.name: each.values[0].value for each in explanation.parameters if len(each.values) == 1
        },
        "table": paged(request, f"space{number}", rows, _VALUE_COLUMNS, size=30),
        "left_out": sum(parameter.values_left_out for parameter in varied),
    }


def _huge(count: int | None) -> str:
    return wording.count(count) or UNKNOWN if count is None or count < 10**12 else f"{Decimal(count):.2e}"
