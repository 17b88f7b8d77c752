"""The routes that list results, runs, kernels and winners."""

from fastapi import APIRouter, Request, Response
from msgspec import Struct
from sqlalchemy import Connection

from tunebase._model.column_page import ColumnPage
from tunebase_server.errors import HttpError
from tunebase_server.http.examples import ITEM
from tunebase_server.http.openapi import listing, operation
from tunebase_server.http.parameters import (
    CONFIG_FILTERS,
    EXCLUDED_FILTER,
    MADE_FILTERS,
    RESULT_FILTERS,
    SEARCH_FILTERS,
    TIME_FILTERS,
    WINNER_FILTERS,
    cursor_text,
    read_arrived,
    read_filters,
    read_query,
    whole_number,
)
from tunebase_server.http.responses import json_response
from tunebase_server.routes.paging import answer_page
from tunebase_server.services import authorized
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.listings import items
from tunebase_server.storage.listings.listing import After, kernels_page, pruned_count, runs_page
from tunebase_server.storage.listings.misses import with_patterns_expanded
from tunebase_server.storage.listings.paging import ItemPage
from tunebase_server.storage.listings.result_columns import column_page
from tunebase_server.storage.listings.result_pages import results_page
from tunebase_server.storage.reports.winner_pages import RULING, all_rulings_page, best_page

router = APIRouter(prefix="/v1", tags=["Queries"])

_OF_KERNELS = SEARCH_FILTERS | TIME_FILTERS
_OF_RUNS = _OF_KERNELS | EXCLUDED_FILTER
_OF_RULINGS = WINNER_FILTERS | MADE_FILTERS
_OF_RESULTS = _OF_RUNS | CONFIG_FILTERS | RESULT_FILTERS
_OF_BEST = (
    WINNER_FILTERS
    | TIME_FILTERS
    | {
        "model": "The problems that this model's runs or search reports name. Winners come from all runs.",
        "min_hosts": "Give the best config that was timed on this many hosts, or is pinned.",
        "servable": "`true` leaves out each Helion problem with no finished search, as look-ups do.",
    }
)
_MOST_HOSTS = 1_000_000
_OF_COLUMNS = _OF_RESULTS | {"arrived": "SINCE-UNTIL, in microseconds since 1970: the time of arrival."}
_PAGING = {"limit": "The most results a page.", "cursor": "The `next` of the page before."}
_COLUMN_PAGE = {
    "results": {"seq": [0, 1], "latency_ms": [0.0101, 0.0124]},
    "shared": [{"columns": {"key": [{"M": 512}]}, "places": [0, 0]}],
    "next": None,
}


class PrunedCount(Struct):
    pruned: int


@router.get("/best", **listing(items.BEST, _OF_BEST, ITEM))
async def list_best(request: Request) -> Response:
    """The winning config of each problem in each environment, from every result committed so far."""

    def read(connection: Connection, filters: Filters, after: After, limit: int) -> ItemPage:
        min_hosts = whole_number(request.query_params, "min_hosts", _MOST_HOSTS) or 1
        if (servable := request.query_params.get("servable", "false").lower()) not in ("true", "false"):
            raise HttpError(422, "servable is true or false.")
        if min_hosts > 1 and filters.config:
            raise HttpError(422, "min_hosts cannot be combined with a filter on the config.")
        return best_page(connection, filters, after, limit, min_hosts, servable == "true")

    return await answer_page(request, read, _OF_BEST, cursor_parts=2, reads_winners=True)


@router.get("/results", **listing(items.RESULT, _OF_RESULTS, ITEM))
async def list_results(request: Request) -> Response:
    """Timings and failures, oldest run first, and by `seq` within a run."""
    return await answer_page(request, results_page, _OF_RESULTS, cursor_parts=2)


@router.get("/results/columns", **operation("read", ColumnPage, _COLUMN_PAGE, filters=_OF_COLUMNS | _PAGING))
async def list_result_columns(request: Request) -> Response:
    """The results of `/v1/results` as columns, with the facts of their runs and their kernels' sources."""
    services = await authorized(request, "read")
    query = read_query(request.query_params, _OF_COLUMNS, cursor_parts=2)
    arrived = read_arrived(request.query_params)

    def answer() -> Response:
        with services.database.snapshot() as connection:
            page = column_page(
                connection, query.filters.without("arrived"), query.after, query.limit, arrived
            )
        return json_response(ColumnPage(page.results, page.shared, cursor_text(page.next)))

    return await services.on_reader(answer)


@router.get("/results/pruned", **operation("read", PrunedCount, {"pruned": 3060}, filters=_OF_RESULTS))
async def count_pruned_results(request: Request) -> Response:
    """How many results `/v1/results` may lack: those that were pruned from the matching runs and problems."""
    services = await authorized(request, "read")
    filters = read_filters(request.query_params, _OF_RESULTS)
    return await services.answer(lambda connection: PrunedCount(pruned_count(connection, filters)))


@router.get("/runs", **listing(items.RUN, _OF_RUNS, ITEM))
async def list_runs(request: Request) -> Response:
    """Runs with their counts, newest first."""
    return await answer_page(request, runs_page, _OF_RUNS, cursor_parts=1)


@router.get("/kernels", **listing(items.KERNEL_WITH_SOURCE, _OF_KERNELS, ITEM))
async def list_kernels(request: Request) -> Response:
    """Kernel revisions with their counts. Filter by `kernel` or `kernel_hash` to get the source too."""
    return await answer_page(request, kernels_page, _OF_KERNELS, cursor_parts=1)


@router.get("/rulings", **listing(RULING, _OF_RULINGS, ITEM | {"ruling": "ban"}))
async def list_rulings(request: Request) -> Response:
    """The configs that people have banned, pinned or cleared."""

    def read(connection: Connection, filters: Filters, after: After, limit: int) -> ItemPage:
        return all_rulings_page(connection, with_patterns_expanded(connection, filters), after, limit)

    return await answer_page(request, read, _OF_RULINGS, cursor_parts=3, reads_winners=True)
