"""Runs or algorithms on one plot, and two versions or GPUs side by side."""

import math
from typing import Any

from fastapi import APIRouter, Request
from sqlalchemy import Connection

from tunebase._display import values
from tunebase._display.close_names import unmatched_sides
from tunebase._model.storable import storable_text
from tunebase_server.analysis.compare.common import DEFAULT_THRESHOLD
from tunebase_server.analysis.shapes import hidden_members, without
from tunebase_server.charts.convergence import MOST_SEARCHES, OPTIONS
from tunebase_server.charts.figures import chosen
from tunebase_server.charts.naming import problem_names
from tunebase_server.charts.sides import side_by_side
from tunebase_server.errors import HttpError
from tunebase_server.http.parameters import SEARCH_FILTERS
from tunebase_server.storage.listings.misses import DatabaseNameLookup, misses
from tunebase_server.storage.reports.compare.choices import known_sides, most_searched
from tunebase_server.storage.reports.compare.searches import compare_runs
from tunebase_server.storage.reports.compare.sides import compare_environments
from tunebase_server.storage.reports.reader import ReadBudget
from tunebase_server.web.pages.search_tables import algorithms_table, filters_in, rows_of, searches_table
from tunebase_server.web.rendering import filters_of, page
from tunebase_server.web.tables import PageColumn, paged

router = APIRouter(prefix="/compare")

_MOST_PERCENT = 10_000
# What can be read in half a second. `read=more` reads as much as the REST route.
_QUICK = ReadBudget(results=20_000)
_READ = {"read": ("quick", "more")}
_SIDES = ("old", "new", "percent", *_READ)
_CHANGE_COLUMNS = [
    PageColumn("kernel", "Kernel"),
    PageColumn("key", "Key", key=lambda change: values.pairs(change.shape)),
    PageColumn("verdict", "Verdict"),
    PageColumn("old_ms", "Old (ms)", numeric=True),
    PageColumn("new_ms", "New (ms)", numeric=True),
    PageColumn("slowdown", "New ÷ old", numeric=True),
    PageColumn("old_winner_cost", "Old winner there", numeric=True, hint="Over the winner of the new side"),
    PageColumn("advice", "Advice"),
]


@page(router, "", "compare.html")
def searches_page(request: Request, connection: Connection) -> dict[str, Any]:
    filters = filters_of(request, SEARCH_FILTERS, own=OPTIONS)
    given = filters_in(request, SEARCH_FILTERS)
    searched = [] if "run" in given else most_searched(connection, filters)
    problems = [problem for problem, _ in searched]
    return {
        "given": given,
        "suggested": list(zip(rows_of(problems), (count for _, count in searched), strict=True)),
        "shared": problem_names(problems).shared if len(problems) > 1 else "",
        "misses": [] if searched else misses(connection, filters),
        **chosen(request.query_params, OPTIONS),
    }


@page(router, "/searches", "compare_searches.html")
def searches_section(request: Request, connection: Connection) -> dict[str, Any]:
    by = chosen(request.query_params, OPTIONS)["by"]
    compared = compare_runs(connection, filters_of(request, SEARCH_FILTERS, own=OPTIONS), MOST_SEARCHES[by])
    if by == "runs":
        return {"compared": compared, "by": by, "rows": searches_table(request, compared.items)}
    return {"compared": compared, "by": by, "rows": algorithms_table(request, compared.algorithms)}


@page(router, "/environments", "compare_sides.html")
def sides_page(request: Request, connection: Connection) -> dict[str, Any]:
    filters_of(request, SEARCH_FILTERS, own=_SIDES)
    _threshold(request)
    return {"given": filters_in(request, SEARCH_FILTERS), "sides": known_sides(connection)}


@page(router, "/environments/changes", "compare_changes.html")
def changes_section(request: Request, connection: Connection) -> dict[str, Any]:
    old, new = (storable_text(request.query_params.get(side, "")).strip() for side in ("old", "new"))
    filters, threshold = filters_of(request, SEARCH_FILTERS, own=_SIDES), _threshold(request)
    if not old or not new:
        return {"refusal": "Name both sides."}
    budget = _QUICK if chosen(request.query_params, _READ)["read"] == "quick" else None
    try:
        compared = compare_environments(connection, filters, old, new, threshold, budget)
    except HttpError as refusal:
        return {"refusal": str(refusal)}
    if unmatched := unmatched_sides(DatabaseNameLookup(connection), compared.unmatched, compared.notes):
        return {"refusal": " ".join(unmatched)}
    if not compared.items and (unmatched := misses(connection, filters)):
        return {"refusal": " ".join(unmatched)}
    return {
        "refusal": None,
        "is_quick": budget is not None,
        "compared": compared,
        "spec": side_by_side(compared.items, old, new),
        "changes": (table := paged(request, "changes", compared.items, _CHANGE_COLUMNS)),
        "shared": {
            kernel: hidden_members([change.shape for change in table.rows if change.kernel == kernel])
            for kernel in {change.kernel for change in table.rows}
        },
        "without": without,
    }


def _threshold(request: Request) -> float:
    if not (given := request.query_params.get("percent")):
        return DEFAULT_THRESHOLD
    try:
        percent = float(given)
    except ValueError:
        percent = math.nan
    if not 0 <= percent <= _MOST_PERCENT:
        raise HttpError(422, f"percent is a number from 0 to {_MOST_PERCENT:,}, such as 5.")
    return percent / 100
