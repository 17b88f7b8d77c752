"""The list of runs."""

from typing import Any

from fastapi import APIRouter, Request
from sqlalchemy import Connection

from tunebase_server.http.parameters import (
    SEARCH_FILTERS,
    cursor_text,
    read_cursor,
)
from tunebase_server.storage.db.filters import RUN_FILE
from tunebase_server.storage.listings import items
from tunebase_server.storage.listings.listing import runs_page
from tunebase_server.storage.listings.misses import misses
from tunebase_server.web.rendering import filters_of, page
from tunebase_server.web.tables import PageColumn, paged

router = APIRouter()

_MOST_RUNS = 1000
# Without the objects, which can be large.
_MEMBERS = {name: column for name, column in items.RUN.items() if name not in items.OBJECT_MEMBERS}
_MEMBERS["file"] = RUN_FILE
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


@page(router, "/runs", "run_list.html")
def run_list(request: Request, connection: Connection) -> dict[str, Any]:
    filters = filters_of(request, SEARCH_FILTERS)
    found = runs_page(connection, filters, read_cursor(request.query_params, 1), _MOST_RUNS, _MEMBERS)
    return {
        "runs": paged(request, "runs", found.items, _COLUMNS),
        "older": cursor_text(found.next),
        "misses": [] if found.items else misses(connection, filters),
    }
