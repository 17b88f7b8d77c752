"""The page of a run, and its sections that load by themselves."""

from decimal import Decimal
from typing import Any

import msgspec
from fastapi import APIRouter, Request
from sqlalchemy import Connection
from starlette.datastructures import QueryParams

from tunebase._display import values as wording
from tunebase._display.labels import readable_facts
from tunebase_server.analysis.compare.searches import SearchCurve
from tunebase_server.analysis.explain.explanation import Explanation
from tunebase_server.charts.convergence import OPTIONS
from tunebase_server.charts.figures import chosen
from tunebase_server.charts.naming import identity_of
from tunebase_server.errors import HttpError
from tunebase_server.http import parameters
from tunebase_server.http.parameters import CONFIG_FILTERS, PROBLEM_FILTERS, RESULT_FILTERS
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.listings import items
from tunebase_server.storage.listings.listing import runs_page
from tunebase_server.storage.reports.compare.searches import compare_runs
from tunebase_server.storage.reports.explaining import explain
from tunebase_server.storage.reports.run_outlines import (
    FAILURE_MEMBERS,
    STATE_MEMBERS,
    is_of_an_import,
    named_winners,
    state_of,
)
from tunebase_server.web.pages.run_results import results_table
from tunebase_server.web.pages.search_tables import budget_for, filters_in, searches_table
from tunebase_server.web.rendering import UNKNOWN, filters_of, page
from tunebase_server.web.tables import PageColumn, paged

router = APIRouter()

_MOST_SPACES = 5
_OF_PROBLEMS = PROBLEM_FILTERS | {"environment": ""}
_OF_RESULTS = _OF_PROBLEMS | CONFIG_FILTERS | RESULT_FILTERS
_DESCRIBED = {name: column for name, column in items.RUN.items() if name != "search_space"}
_DESCRIBED |= STATE_MEMBERS | FAILURE_MEMBERS
_VALUE_COLUMNS = [
    PageColumn("parameter", "Parameter", key=lambda row: row[0].name),
    PageColumn(
        "importance",
        "Variance explained",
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
        "Slowdown if always used",
        numeric=True,
        key=lambda row: row[1].geomean_slowdown,
        hint="The fastest config with this value against the winner, as a geometric mean over problems",
    ),
    PageColumn("reasons", "Failures and reasons", key=lambda row: sum(row[1].failed.values())),
]


@page(router, "/runs/{run_id}", "run.html")
def run_page(request: Request, connection: Connection) -> dict[str, Any]:
    run = find_run(connection, request.path_params["run_id"])
    # Saved links may hold a cursor. They open on the first page, since the table pages over all results.
    filters_of(request, _OF_RESULTS, own=("x", "cursor"))
    objects = {name: msgspec.json.decode(run[name] or "{}") for name in items.OBJECT_MEMBERS & run.keys()}
    facts = readable_facts(objects["facts"])
    objects["facts"] = {name: value for name, value in facts.items() if not name.startswith("import_")}
    return {
        "run": run | objects | {"origin": None if is_of_an_import(run["origin"]) else run["origin"]},
        "is_live": is_live(run),
        "x": chosen(request.query_params, {"x": OPTIONS["x"]})["x"],
        "narrowed": filters_in(request, _OF_PROBLEMS),
        "given": filters_in(request, _OF_RESULTS),
        "statuses": parameters.CHOICES["status"],
    }


@page(router, "/runs/{run_id}/progress", "run_progress.html")
def progress_section(request: Request, connection: Connection) -> dict[str, Any]:
    """What an open page asks for again and again, to learn whether its other sections are out of date."""
    return {"run": find_run(connection, request.path_params["run_id"])}


@page(router, "/runs/{run_id}/searches", "run_searches.html")
def searches_section(request: Request, connection: Connection) -> dict[str, Any]:
    run = find_run(connection, request.path_params["run_id"])
    filters = _of_run(request, run)
    compared = compare_runs(connection, filters, budget_for(request))
    searches = compared.items + _untimed(connection, run, filters, compared.items)
    return {"compared": compared, "searches": searches_table(request, connection, searches, of_one_run=True)}


@page(router, "/runs/{run_id}/space", "run_space.html")
def space_section(request: Request, connection: Connection) -> dict[str, Any]:
    filters = _of_run(request, find_run(connection, request.path_params["run_id"]))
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
    run = find_run(connection, request.path_params["run_id"])
    return results_table(request, connection, run["run_id"], _of_run(request, run, of_results=True))


def find_run(connection: Connection, run_id: str) -> items.Item:
    run_id = parameters.run_id(run_id)
    if not (found := runs_page(connection, Filters({"run": [run_id]}), None, 1, _DESCRIBED).items):
        raise HttpError(404, f"There is no run {run_id}.")
    return found[0] | {"state": state_of(found[0])}


def is_live(run: items.Item) -> bool:
    """Whether more results may be expected."""
    return bool(run["state"] == "running")


def _untimed(
    connection: Connection, run: items.Item, filters: Filters, timed: list[SearchCurve]
) -> list[SearchCurve]:
    """The searches of which only the selected config is known. Those that also tried others just gain it."""
    facts = {name: run[name] for name in ("run_id", "host", "tuner", "algorithm", "shard")}
    known = {identity_of(search): search for search in timed}
    found = []
    for problem, config in named_winners(connection, filters):
        if search := known.get(identity_of(problem)):
            search.config = search.config or config
        else:
            found.append(SearchCurve(**msgspec.structs.asdict(problem), **facts, config=config))
    return found


def _of_run(request: Request, run: items.Item, of_results: bool = False) -> Filters:
    given = filters_in(request, _OF_RESULTS if of_results else _OF_PROBLEMS)
    pairs = [(name, value) for name, values in given.items() for value in values]
    query = QueryParams([*pairs, ("run", run["run_id"])])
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
