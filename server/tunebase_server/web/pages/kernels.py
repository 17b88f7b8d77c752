"""The list of kernels."""

from typing import Any

from fastapi import APIRouter, Request
from sqlalchemy import Connection

from tunebase._display.labels import distinct_labels
from tunebase._model.storable import storable_text
from tunebase_server.errors import HttpError
from tunebase_server.http.parameters import SEARCH_FILTERS
from tunebase_server.storage.db.times import from_us
from tunebase_server.storage.listings.misses import misses
from tunebase_server.storage.reports.kernel_failures import can_report_failures
from tunebase_server.storage.reports.kernel_overview import MOST_KERNELS, kernel_totals, of_kernel
from tunebase_server.web.pages.kernel_parts import carried, kernel_titles
from tunebase_server.web.rendering import filters_of, page
from tunebase_server.web.tables import PageColumn, paged

router = APIRouter()

_LONGEST_SEARCH = 200

# Of a kernel, or of one revision in one environment.
TOTALS = [
    PageColumn("shapes", "Shapes", numeric=True),
    PageColumn("runs", "Runs", numeric=True),
    PageColumn("results", "Results", numeric=True),
    PageColumn(
        "failed", "Failed", numeric=True, key=lambda row: row.failed / row.results if row.results else None
    ),
    PageColumn("last", "Last result", key=lambda row: from_us(row.last_received_us)),
]
_COLUMNS = [
    PageColumn("kernel", "Kernel"),
    PageColumn("revisions", "Revisions", numeric=True),
    PageColumn("environments", "Environments", numeric=True),
    *TOTALS,
]


@page(router, "/kernels", "kernels.html")
def kernels_page(request: Request, connection: Connection) -> dict[str, Any]:
    search = storable_text(request.query_params.get("q", ""))
    if len(search) > _LONGEST_SEARCH:
        raise HttpError(422, f"A search has at most {_LONGEST_SEARCH} characters.")
    filters = filters_of(request, SEARCH_FILTERS, own=["q"])
    found = kernel_totals(connection, filters, search.split())
    cut = f"These are the {MOST_KERNELS:,} kernels that reported last. Search to find the others."

    def reports_failures(name: str) -> bool:
        return can_report_failures(connection, [of_kernel(name), *filters.of_run_problems()])

    table = paged(request, "kernels", found[:MOST_KERNELS], _COLUMNS, sort="-results")
    titles = kernel_titles(connection, [row.kernel for row in table.rows])
    return {
        "kernels": table,
        "titles": distinct_labels(titles, titles.__getitem__),
        "silent": [row for row in table.rows if not (row.failed or reports_failures(row.kernel))],
        "carried": carried(request),
        "cuts": [cut] if len(found) > MOST_KERNELS else [],
        "misses": [] if found else misses(connection, filters),
        "totals": TOTALS,
    }
