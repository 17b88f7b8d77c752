"""Runs or algorithms on one plot, and two versions or GPUs side by side."""

import math
from typing import Any

from fastapi import APIRouter, Request
from sqlalchemy import Connection

from tunebase._display import values
from tunebase._display.close_names import Hint, joined, unmatched_sides
from tunebase._display.labels import environment_label
from tunebase._display.shapes import readable_shape
from tunebase._model.storable import storable_text
from tunebase_server.analysis.compare.common import DEFAULT_THRESHOLD
from tunebase_server.analysis.compare.headline import headline
from tunebase_server.analysis.shapes import hidden_members, without
from tunebase_server.charts.convergence import OPTIONS
from tunebase_server.charts.figures import chosen
from tunebase_server.charts.naming import problem_names
from tunebase_server.charts.sides import side_by_side
from tunebase_server.errors import HttpError
from tunebase_server.http.parameters import SEARCH_FILTERS
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.listings import items
from tunebase_server.storage.listings.listing import runs_page
from tunebase_server.storage.listings.misses import DatabaseNameLookup, misses
from tunebase_server.storage.reports.compare.choices import known_sides, most_searched
from tunebase_server.storage.reports.compare.problem_labels import pairs_of
from tunebase_server.storage.reports.compare.searches import compare_runs
from tunebase_server.storage.reports.compare.sides import (
    SIDES_BUDGET,
    SideComparison,
    compare_environments,
    compare_two_runs,
    runs_of_side,
)
from tunebase_server.storage.reports.run_outlines import SideOutline, side_outline
from tunebase_server.web.links import problem_url
from tunebase_server.web.pages.search_tables import (
    READ,
    algorithms_table,
    budget_for,
    filters_in,
    is_quick,
    rows_of,
    searches_table,
)
from tunebase_server.web.rendering import filters_of, page
from tunebase_server.web.tables import PageColumn, paged

router = APIRouter(prefix="/compare")

_MOST_PERCENT = 10_000
# What can be read in half a second, beside the stored winners that need no reading.
_QUICK = SIDES_BUDGET._replace(results=110_000, results_a_problem=25_000, results_a_listing=2)
_SIDES = ("old", "new", "percent", *READ)
_OPTIONS = (*OPTIONS, *READ)
_CHANGE_COLUMNS = [
    PageColumn("kernel", "Kernel"),
    PageColumn("key", "Shape", key=lambda change: values.pairs(change.shape)),
    PageColumn("verdict", "Verdict"),
    PageColumn("old_winner_cost", "Old winner on the new side", numeric=True, hint="Above the new winner"),
    PageColumn("old_ms", "Old best", numeric=True),
    PageColumn("new_ms", "New best", numeric=True),
    PageColumn("slowdown", "Change", numeric=True),
    PageColumn("advice", "Advice"),
]


@page(router, "", "compare.html")
def searches_page(request: Request, connection: Connection) -> dict[str, Any]:
    filters = filters_of(request, SEARCH_FILTERS, own=_OPTIONS)
    given = filters_in(request, SEARCH_FILTERS)
    searched = [] if "run" in given else most_searched(connection, filters)
    problems = [problem for problem, _ in searched]
    return {
        "given": given,
        "suggested": list(zip(rows_of(problems), (count for _, count in searched), strict=True)),
        "shared": problem_names(problems).shared if len(problems) > 1 else "",
        "misses": [] if searched else misses(connection, filters),
        **chosen(request.query_params, OPTIONS | READ),
    }


@page(router, "/searches", "compare_searches.html")
def searches_section(request: Request, connection: Connection) -> dict[str, Any]:
    by = chosen(request.query_params, OPTIONS)["by"]
    compared = compare_runs(
        connection, filters_of(request, SEARCH_FILTERS, own=_OPTIONS), budget_for(request)
    )
    if by == "runs":
        rows = searches_table(request, connection, compared.items)
    else:
        rows = algorithms_table(request, compared.algorithms)
    return {"compared": compared, "by": by, "rows": rows, "is_quick": is_quick(request)}


@page(router, "/pair", "compare_changes.html")
def pair_section(request: Request, connection: Connection) -> dict[str, Any]:
    """Two ticked runs side by side. The one that started first, or else arrived first, is the old side."""
    filters = filters_of(request, SEARCH_FILTERS, own=_OPTIONS)
    members = {name: items.RUN[name] for name in ("run_id", "started_at")}
    ticked = Filters({"run": filters.named.get("run", [])})
    pair = runs_page(connection, ticked, None, 3, members).items[::-1]
    if len(pair) != 2:
        return {"refusal": "Tick two runs to see them side by side."}
    if all(run["started_at"] for run in pair):
        pair.sort(key=lambda run: run["started_at"])
    old, new = (run["run_id"] for run in pair)
    compared = compare_two_runs(connection, filters, old, new)
    sides = [(f"run {each[:8]}", side_outline(connection, Filters({"run": [each]}))) for each in (old, new)]
    return _changes(request, connection, compared, sides, size=5) | {"is_of_runs": True}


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
    budget = _QUICK if is_quick(request) else None
    try:
        compared = compare_environments(connection, filters, old, new, threshold, budget)
    except HttpError as refusal:
        return _refused([refusal.detail])
    if unmatched := unmatched_sides(DatabaseNameLookup(connection), compared.unmatched, compared.notes):
        return _refused(unmatched)
    if not compared.items and (unmatched := misses(connection, filters)):
        return _refused(unmatched)
    sides = [(side, side_outline(connection, filters, runs_of_side(connection, side))) for side in (old, new)]
    return _changes(request, connection, compared, sides)


def _refused(lines: list[str]) -> dict[str, Any]:
    return {
        "refusal": joined([line if isinstance(line, Hint) else environment_label(line) for line in lines])
    }


def _changes(
    request: Request,
    connection: Connection,
    compared: SideComparison,
    sides: list[tuple[str, SideOutline]],
    size: int = 50,
) -> dict[str, Any]:
    # There can be thousands of missing problems, which would bury those that were compared.
    rows = sorted(compared.items, key=lambda change: change.verdict == "missing")
    table = paged(request, "changes", rows, _CHANGE_COLUMNS, size=size)
    summary = headline(compared.items)
    linked = [*table.rows, *summary.worst, *filter(None, [summary.dearest])]
    ids = pairs_of(connection, [each.newest_problem for each in linked])
    addresses = {id(each): problem_url(pair[1], pair[0]) for each, pair in zip(linked, ids, strict=True)}
    shared = {
        kernel: hidden_members([change.shape for change in linked if change.kernel == kernel])
        for kernel in {change.kernel for change in linked}
    }
    # Members that the rows of this page share may still tell them from other rows.
    for change in compared.items:
        if members := shared.get(change.kernel):
            shape = change.shape
            shared[change.kernel] = {name: each for name, each in members.items() if shape.get(name) == each}
    return {
        "refusal": None,
        "is_quick": is_quick(request),
        "is_of_runs": False,
        "compared": compared,
        "sides": sides,
        "headline": summary,
        "spec": side_by_side(compared.items, sides[0][0], sides[1][0]),
        "changes": table,
        "address_of": lambda change: addresses[id(change)],
        "shape_of": lambda change: without(
            readable_shape(change.kernel, change.shape), shared[change.kernel]
        ),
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
