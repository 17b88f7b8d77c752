"""The tables of searches and of algorithms, which the pages of runs and of comparisons share."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from fastapi import Request
from sqlalchemy import Connection

from tunebase._display.values import pairs
from tunebase_server.analysis.compare.common import ProblemLabel
from tunebase_server.analysis.compare.searches import AlgorithmSummary, SearchCurve
from tunebase_server.analysis.config_syntax import ConfigText, config_text
from tunebase_server.charts.figures import chosen
from tunebase_server.charts.naming import algorithm_name, problem_names, run_name
from tunebase_server.http.parameters import is_among
from tunebase_server.storage.reports.compare.problem_labels import pairs_of
from tunebase_server.storage.reports.compare.searches import BUDGET
from tunebase_server.storage.reports.reader import ReadBudget
from tunebase_server.web.links import problem_url
from tunebase_server.web.tables import PageColumn, PagedTable, paged

# A query may filter on no more members of one object.
_MOST_KEY_MEMBERS = 32
# `read=more` reads as much as the REST routes.
READ = {"read": ("quick", "more")}
# What can be read in half a second.
_QUICK = BUDGET._replace(results=60_000, results_a_problem=60_000)


class ProblemRow(NamedTuple):
    item: Any
    # What tells its problem apart from those of the other rows.
    problem: str
    filters: dict[str, str]
    # Only the rows that are shown have these.
    problem_url: str = ""
    source: ConfigText | None = None

    @property
    def name(self) -> str:
        return run_name(self.item) if isinstance(self.item, SearchCurve) else algorithm_name(self.item)


def _figure(name: str, title: str, hint: str = "") -> PageColumn:
    return PageColumn(name, title, numeric=True, key=lambda row: getattr(row.item, name), hint=hint)


_PROBLEM = PageColumn("problem", "Problem")
_WINNER = PageColumn("winner", "Winner", key=lambda row: pairs(row.item.config) or None)
_FIGURES = [
    _figure("best_ms", "Best latency"),
    PageColumn(
        "slowdown",
        "Above best known",
        numeric=True,
        key=lambda row: None if row.item.against_own_best else row.item.slowdown,
        hint="Its best against the winner of all runs in this environment",
    ),
    _figure("configs", "Configs"),
    _figure("seconds", "Seconds"),
    _figure("configs_to_5pct", "Within 5% at", "The first config that was within 5% of the best known"),
    _figure("configs_to_1pct", "Within 1% at", "The first config that was within 1% of the best known"),
    _figure("compile_share", "Compiling", "Compiler seconds over wall seconds"),
]


def is_quick(request: Request) -> bool:
    """Runs that were picked one by one are read as the REST routes would read them."""
    is_picked = "run" in request.query_params or "run_id" in request.path_params
    return chosen(request.query_params, READ)["read"] == "quick" and not is_picked


def budget_for(request: Request) -> ReadBudget:
    return _QUICK if is_quick(request) else BUDGET


def searches_table(
    request: Request, connection: Connection, searches: Sequence[SearchCurve], of_one_run: bool = False
) -> PagedTable:
    rows = rows_of(searches)
    first = [*_problem_column(request, rows), PageColumn("run", "Run", key=lambda row: row.name)]
    first = [_PROBLEM, _WINNER] if of_one_run else first
    sort = "problem" if first[0] is _PROBLEM else ""
    table = paged(request, "searches", rows, [*first, *_FIGURES], sort, size=15 if of_one_run else 50)
    ids = pairs_of(connection, [row.item for row in table.rows])
    shown = [
        row._replace(problem_url=problem_url(problem_id, environment_id), source=_source(row.item))
        for row, (environment_id, problem_id) in zip(table.rows, ids, strict=True)
    ]
    return replace(table, rows=shown)


def algorithms_table(request: Request, algorithms: Sequence[AlgorithmSummary]) -> PagedTable:
    rows = rows_of(algorithms)
    name = PageColumn("algorithm", "Algorithm", key=lambda row: row.name)
    return paged(
        request,
        "algorithms",
        rows,
        [*_problem_column(request, rows), name, _figure("runs", "Runs"), *_FIGURES],
    )


def _source(search: SearchCurve) -> ConfigText | None:
    return None if search.config is None else config_text(search.config, [search.tuner])


def _problem_column(request: Request, rows: Sequence[ProblemRow]) -> list[PageColumn]:
    is_sorted_by = any(value.removeprefix("-") == "problem" for value in request.query_params.values())
    return [_PROBLEM] if is_sorted_by or len({row.problem for row in rows}) > 1 else []


def rows_of(items: Sequence[ProblemLabel]) -> list[ProblemRow]:
    names = problem_names(items)
    return [
        ProblemRow(item, name or names.shared, _filters_for(item))
        for item, name in zip(items, names.own, strict=True)
    ]


def filters_in(request: Request, allowed: Collection[str]) -> dict[str, list[str]]:
    """Those of the URL's parameters that are such filters, to pass on in a link or a form."""
    found: dict[str, list[str]] = {}
    for name, value in request.query_params.multi_items():
        if value and is_among(name, allowed):
            found.setdefault(name, []).append(value)
    return found


def _filters_for(problem: ProblemLabel) -> dict[str, str]:
    objects = {"key": problem.key, "specialization": problem.specialization or {}}
    revision = {"kernel_hash": problem.kernel_hash} if problem.kernel_hash else {}
    key = {
        f"{kind}.{name}": json.dumps(value, separators=(",", ":"))
        for kind, members in objects.items()
        for name, value in list(members.items())[:_MOST_KEY_MEMBERS]
    }
    return {"kernel": problem.kernel, **revision, **key, "environment": problem.environment}
