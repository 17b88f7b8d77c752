"""The routes that take and list what became of the hooks' searches."""

from fastapi import APIRouter, Request, Response

from tunebase._model.searches import SearchReceipt, SearchReports
from tunebase_server.errors import HttpError
from tunebase_server.http import metrics
from tunebase_server.http.bodies import small_body
from tunebase_server.http.examples import ITEM
from tunebase_server.http.openapi import listing, operation
from tunebase_server.http.parameters import MADE_FILTERS, SEARCH_FILTERS
from tunebase_server.http.responses import json_response
from tunebase_server.routes.paging import answer_page
from tunebase_server.services import authorized
from tunebase_server.storage.db.times import to_us
from tunebase_server.storage.ingest.searches import store_searches
from tunebase_server.storage.listings.searches import REPORT_FILTERS, SEARCH, searches_page

router = APIRouter(prefix="/v1", tags=["Searches"])

_FILTERS = {name: SEARCH_FILTERS[name] for name in REPORT_FILTERS} | MADE_FILTERS
_FILTERS["outcome"] = "What became of the search."
_EXAMPLE = {
    "id": "5f0c6d0e-3b1a-4c56-9d41-7a2f0e8b9c10",
    "reported_at": "2026-01-01T00:00:00Z",
    "kernel": "matmul",
    "key": {"M": 512},
    "outcome": "reused",
    "spent_s": 0.004,
}


@router.post(
    "/searches",
    **operation(
        "write",
        SearchReceipt,
        {"accepted": 1, "duplicates": 0},
        body=(SearchReports, {"A reused winner": {"searches": [_EXAMPLE]}}),
    ),
)
async def post_searches(request: Request) -> Response:
    """Store what became of searches. `id` names a search, so sending a report again changes nothing."""
    services = await authorized(request, "write")
    reports = (await small_body(request, SearchReports)).searches
    for place, report in enumerate(reports):
        try:
            to_us(report.reported_at)
        except ValueError as error:
            raise HttpError(422, f"searches[{place}].reported_at: {error}.") from None
    stored = await services.on_reader(lambda: store_searches(services.database, reports))
    for search in stored:
        metrics.count_search(search)
    return json_response(SearchReceipt(len(stored), len(reports) - len(stored)))


@router.get("/searches", **listing(SEARCH, _FILTERS, ITEM | {"outcome": "reused", "saved_s": 12.5}))
async def list_searches(request: Request) -> Response:
    """Whether each search was reused, predicted, missed or tuned, why, and at what cost. Newest first."""
    return await answer_page(request, searches_page, _FILTERS, cursor_parts=1)
