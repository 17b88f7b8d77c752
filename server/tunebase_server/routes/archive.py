"""What `tunebase export --to archive` needs besides the listings."""

from functools import partial

from fastapi import APIRouter, Request, Response

from tunebase._model.arrivals import Horizon
from tunebase_server.errors import HttpError
from tunebase_server.http.bodies import small_body
from tunebase_server.http.examples import ITEM
from tunebase_server.http.openapi import listing, operation
from tunebase_server.http.parameters import cursor_text, read_arrived, read_query
from tunebase_server.http.responses import json_response
from tunebase_server.routes.paging import answer_page
from tunebase_server.services import authorized
from tunebase_server.storage.db.arrivals import advance
from tunebase_server.storage.listings import items
from tunebase_server.storage.listings.arrived import SUPERSEDED, superseded_page
from tunebase_server.storage.listings.listing import runs_page
from tunebase_server.storage.listings.result_columns import RUN_RECEIVED

router = APIRouter(prefix="/v1/archive", tags=["Queries"])

_EXAMPLE = {"database": "0b6f1c1e-5d0a-4c57-9f0e-3a1d2b7c8e90", "until_us": 1_790_000_000_000_000}
_RUN = items.RUN | RUN_RECEIVED
_ARRIVED = {"arrived": "The `arrived` of the export. Needed."}


@router.post("/horizon", **operation("read", Horizon, _EXAMPLE, body=(Horizon, {"A new archive": {}})))
async def advance_horizon(request: Request) -> Response:
    """Give a time before which no more results will arrive. The body is the last answer that was used."""
    services = await authorized(request, "read")
    known = await small_body(request, Horizon)
    return json_response(await services.on_reader(partial(advance, services.database, known)))


@router.get("/runs", **listing(_RUN, {}, ITEM))
async def list_archived_runs(request: Request) -> Response:
    """The items of `/v1/runs`, each with the time at which the run arrived."""
    return await answer_page(request, partial(runs_page, members=_RUN), (), cursor_parts=1)


@router.get("/superseded", **listing(SUPERSEDED, _ARRIVED, ITEM))
async def list_superseded(request: Request) -> Response:
    """The `unfinished` results from before `arrived`, which an outcome has hidden since."""
    services = await authorized(request, "read")
    _, after, limit = read_query(request.query_params, _ARRIVED, cursor_parts=2)
    if (arrived := read_arrived(request.query_params)) is None:
        raise HttpError(422, "This route needs arrived=SINCE-UNTIL.")

    def answer() -> Response:
        with services.database.reading() as connection:
            page = superseded_page(connection, arrived.since_us, after, limit)
        return json_response({"items": page.items, "next": cursor_text(page.next)})

    return await services.on_reader(answer)
