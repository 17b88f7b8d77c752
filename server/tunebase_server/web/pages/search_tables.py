"""The tables of searches and of algorithms, which the pages of runs and of comparisons share."""

import json
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from fastapi import Request

from tunebase_server.analysis.compare.common import ProblemLabel
from tunebase_server.analysis.compare.searches import AlgorithmSummary, SearchCurve
from tunebase_server.charts.naming import problem_names
from tunebase_server.web.tables import PageColumn, PagedTable, paged

# A query may filter on no more members of one object.
_MOST_KEY_MEMBERS = 32


class ProblemRow(NamedTuple):
    item: Any
    # What tells its problem apart from those of the other rows.
    problem: str
    filters: dict[str, str]


def _figure(name: str, title: str, hint: str = "") -> PageColumn:
    return PageColumn(name, title, numeric=True, key=lambda row: getattr(row.item, name), hint=hint)


_PROBLEM = PageColumn("problem", "Problem")
_ALGORITHM = PageColumn("algorithm", "Algorithm", key=lambda row: row.item.algorithm or row.item.tuner)
_FIGURES = [
    _figure("slowdown", "Over best known", "Its best over the winner of all runs in this environment"),
    _figure("configs", "Configs"),
    _figure("seconds", "Seconds"),
    _figure("configs_to_5pct", "To 5%", "The first config that was within 5% of the best known"),
    _figure("configs_to_1pct", "To 1%", "The first config that was within 1% of the best known"),
    _figure("compile_share", "Compile", "Compiler seconds over wall seconds"),
]


def searches_table(request: Request, searches: Sequence[SearchCurve], of_one_run: bool = False) -> PagedTable:
    run = [PageColumn("run", "Run", key=lambda row: row.item.run_id), _ALGORITHM]
    rows = rows_of(searches)
    first = [_PROBLEM] if of_one_run else [*_problem_column(request, rows), *run]
    columns = [*first, _figure("best_ms", "Best (ms)"), *_FIGURES]
    return paged(request, "searches", rows, columns, size=15 if of_one_run else 50)


def algorithms_table(request: Request, algorithms: Sequence[AlgorithmSummary]) -> PagedTable:
    rows = rows_of(algorithms)
    columns = [*_problem_column(request, rows), _ALGORITHM, _figure("runs", "Runs"), *_FIGURES]
    return paged(request, "algorithms", rows, columns)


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
        if value and "".join(name.partition(".")[:2]) in allowed:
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
