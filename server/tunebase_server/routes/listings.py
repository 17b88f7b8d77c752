"""The routes that list results, runs, kernels and winners."""

from collections.abc import Callable, Collection

from fastapi import APIRouter, Request, Response
from sqlalchemy import Connection

from tunebase_server.http.examples import ITEM
from tunebase_server.http.openapi import listing
from tunebase_server.http.parameters import (
    CONFIG_FILTERS,
    RESULT_FILTERS,
    SEARCH_FILTERS,
    WINNER_FILTERS,
    cursor_text,
    read_query,
)
from tunebase_server.http.responses import json_response
from tunebase_server.services import authorized
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.listings import items
from tunebase_server.storage.listings.listing import After, best_page, kernels_page, rulings_page, runs_page
from tunebase_server.storage.listings.paging import ItemPage
from tunebase_server.storage.listings.result_pages import results_page

router = APIRouter(prefix="/v1", tags=["Queries"])

_OF_RESULTS = SEARCH_FILTERS | CONFIG_FILTERS | RESULT_FILTERS


@router.get("/best", **listing(items.BEST, WINNER_FILTERS, ITEM))
async def list_best(request: Request) -> Response:
    """The winning config of each problem in each environment, from every result committed so far."""
    return await _page(request, best_page, WINNER_FILTERS, cursor_parts=2, reads_winners=True)


@router.get("/results", **listing(items.RESULT, _OF_RESULTS, ITEM))
async def list_results(request: Request) -> Response:
    """Timings and failures, oldest run first, and by `seq` within a run."""
    return await _page(request, results_page, _OF_RESULTS, cursor_parts=2)


@router.get("/runs", **listing(items.RUN, SEARCH_FILTERS, ITEM))
async def list_runs(request: Request) -> Response:
    """Runs with their counts, newest first."""
    return await _page(request, runs_page, SEARCH_FILTERS, cursor_parts=1)


@router.get("/kernels", **listing(items.KERNEL_WITH_SOURCE, SEARCH_FILTERS, ITEM))
async def list_kernels(request: Request) -> Response:
    """Kernel revisions with their counts. Filter by `kernel` or `kernel_hash` to get the source too."""
    return await _page(request, kernels_page, SEARCH_FILTERS, cursor_parts=1)


@router.get("/rulings", **listing(items.RULING, WINNER_FILTERS, ITEM | {"ruling": "ban"}))
async def list_rulings(request: Request) -> Response:
    """The configs that people have banned, pinned or cleared."""
    return await _page(request, rulings_page, WINNER_FILTERS, cursor_parts=3)


async def _page(
    request: Request,
    read: Callable[[Connection, Filters, After, int], ItemPage],
    allowed: Collection[str],
    cursor_parts: int,
    reads_winners: bool = False,
) -> Response:
    services = await authorized(request, "read")
    query = read_query(request.query_params, allowed, cursor_parts)

    def answer() -> Response:
        if reads_winners:
            services.refresher.refresh(query.filters)
        with services.database.reading() as connection:
            page = read(connection, *query)
        return json_response({"items": page.items, "next": cursor_text(page.next)})

    return await services.on_reader(answer)
