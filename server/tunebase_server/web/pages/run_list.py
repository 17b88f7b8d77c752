"""The list of runs."""

from typing import Any

from fastapi import APIRouter, Request, Response
from sqlalchemy import Connection
from starlette.datastructures import QueryParams

from tunebase_server.http.parameters import (
    ENVIRONMENT_FILTERS,
    PROBLEM_FILTERS,
    RUN_FILTERS,
    cursor_text,
    read_query,
)
from tunebase_server.storage.listings import items
from tunebase_server.storage.listings.listing import runs_page
from tunebase_server.storage.listings.misses import misses
from tunebase_server.web.rendering import filters_of, show
from tunebase_server.web.tables import PageColumn, paged

router = APIRouter()

_MOST_RUNS = 1000
_FILTERS = PROBLEM_FILTERS | ENVIRONMENT_FILTERS | RUN_FILTERS
# Without the objects, which can be large.
_MEMBERS = {name: column for name, column in items.RUN.items() if name not in items.OBJECT_MEMBERS}
_COLUMNS = (
    PageColumn("run_id", "Run"),
    PageColumn("kernel", "Kernel"),
    PageColumn("tuner", "Tuner", key=lambda run: run["tuner"] and (run["tuner"], run["algorithm"])),
    PageColumn("host", "Host"),
    PageColumn("device", "GPU"),
    PageColumn("problems", "Problems", numeric=True),
    PageColumn("results", "Results", numeric=True),
    PageColumn("failed", "Failed", numeric=True),
    PageColumn("last_received_at", "Last report", numeric=True),
)


@router.get("/runs")
async def run_list(request: Request) -> Response:
    def context(connection: Connection) -> dict[str, Any]:
        filters = filters_of(request, _FILTERS)
        cursor = {"cursor": given} if (given := request.query_params.get("cursor")) else {}
        after = read_query(QueryParams(cursor), (), cursor_parts=1).after
        page = runs_page(connection, filters, after, _MOST_RUNS, _MEMBERS)
        return {
            "runs": paged(request, "runs", page.items, _COLUMNS),
            "older": cursor_text(page.next),
            "misses": [] if page.items else misses(connection, filters),
        }

    return await show(request, "run_list.html", context)
