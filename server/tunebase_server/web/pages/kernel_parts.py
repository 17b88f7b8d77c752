"""What the list of kernels, a kernel's page and a problem's page have in common."""

from collections.abc import Collection, Sequence
from typing import Any

from fastapi import Request
from sqlalchemy import Connection

from tunebase._display.labels import is_unnamed
from tunebase_server.analysis.config_syntax import SYNTAXES
from tunebase_server.analysis.measured import KernelHistory
from tunebase_server.errors import HttpError
from tunebase_server.http.parameters import RUN_FILTERS, SEARCH_FILTERS
from tunebase_server.storage.db.filters import Condition
from tunebase_server.storage.reports.kernel_failures import failures, silent_sources
from tunebase_server.storage.reports.kernel_overview import files_of
from tunebase_server.web.pages.search_tables import filters_in
from tunebase_server.web.tables import PageColumn, paged

_CAUSES = [
    PageColumn("status", "Status"),
    *(PageColumn(name, name.title(), numeric=True) for name in ("results", "configs", "shapes")),
    PageColumn("message", "Cause, with an example"),
]


def carried(request: Request) -> dict[str, Any]:
    """The filters in the page's address, which every link from it keeps."""
    return filters_in(request, SEARCH_FILTERS)


def run_filter_text(request: Request) -> str:
    """Such as `host=gpu-07 tuner=triton`."""
    given = filters_in(request, RUN_FILTERS)
    return " ".join(f"{name}={value}" for name, values in given.items() for value in values)


def chosen_syntax(request: Request) -> str | None:
    syntax = request.query_params.get("syntax") or None
    if syntax and syntax not in SYNTAXES:
        raise HttpError(422, f"syntax is one of: {', '.join(SYNTAXES)}.")
    return syntax


def kernel_titles(connection: Connection, names: Collection[str]) -> dict[str, str]:
    """By name. A kernel that its log does not name is called after the log."""
    titles = {name: "unnamed kernel" if is_unnamed(name) else name for name in names}
    for name, file in files_of(connection, list(filter(is_unnamed, names))).items():
        titles[name] += f" in {'/'.join(file.split('/')[-2:])}"
    return titles


def failures_context(
    request: Request, connection: Connection, of_parts: Sequence[Condition], totals: KernelHistory | None
) -> dict[str, Any]:
    """For `failure_causes.html`. `totals` are those of the runs that `of_parts` chooses, if there are any."""
    found = failures(connection, of_parts, totals.failed if totals else 0)
    return {
        "failures": found,
        "causes": paged(request, "causes", found.causes, _CAUSES, sort="-results"),
        "totals_of_failures": totals,
        "silent": silent_sources(connection, of_parts),
        "carried": carried(request),
    }
