"""The routes that take results out of every winner and analysis, and put them back."""

import logging
from typing import Annotated

from fastapi import APIRouter, Request, Response
from msgspec import Meta, Struct
from sqlalchemy import Connection

from tunebase_server.errors import HttpError
from tunebase_server.http.bodies import small_body
from tunebase_server.http.openapi import listing, operation
from tunebase_server.http.parameters import MADE_FILTERS, TIME_FILTERS, cursor_text, read_filters, read_query
from tunebase_server.http.responses import json_response
from tunebase_server.services import authorized
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.db.times import from_us
from tunebase_server.storage.listings.exclusions import EXCLUSION, count_results, exclusions_page
from tunebase_server.storage.listings.misses import misses, unknown_runs
from tunebase_server.storage.winners.excluding import Scope, exclude, include

log = logging.getLogger(__name__)
router = APIRouter(prefix="/v1", tags=["Results"])

_WHOSE = {"host": "A host's name.", "run": "A run's id."}
_OF_A_SCOPE, _OF_THE_LIST = _WHOSE | TIME_FILTERS, _WHOSE | MADE_FILTERS
_RECEIPT = {"results": 384, "runs": 2, "notes": []}
_ITEM = {"host": "gpu-17", "since": "2026-03-01T00:00:00Z", "except_runs": [], "reason": "a failing fan"}


class ExclusionRequest(Struct, forbid_unknown_fields=True):
    reason: Annotated[str, Meta(max_length=2000)] | None = None


class ExclusionReceipt(Struct):
    results: Annotated[int, Meta(description="The stored results that were excluded, or included again.")]
    runs: int
    notes: list[str]


@router.get("/exclusions", **listing(EXCLUSION, _OF_THE_LIST, _ITEM))
async def list_exclusions(request: Request) -> Response:
    """The exclusions in force, oldest first."""
    services = await authorized(request, "read")
    query = read_query(request.query_params, _OF_THE_LIST, cursor_parts=1)

    def read(connection: Connection) -> object:
        page = exclusions_page(connection, *query)
        return {"items": page.items, "next": cursor_text(page.next)}

    # Not `answer_page`: the exclusions and their exempt runs are two queries, which need one snapshot.
    return await services.answer(read)


@router.post(
    "/exclusions",
    **operation(
        "admin",
        ExclusionReceipt,
        _RECEIPT,
        body=(ExclusionRequest, {"With a reason": {"reason": "a failing fan"}}),
        filters=_OF_A_SCOPE,
    ),
)
async def post_exclusion(request: Request) -> Response:
    """Take a host's or a run's results out of every winner and analysis, later ones too. None is deleted."""
    services = await authorized(request, "admin")
    filters = _filters_of(request)
    given = await small_body(request, ExclusionRequest)
    database, token_name = services.database, services.authorizer.token_name(request)

    def work() -> ExclusionReceipt:
        with database.reading() as connection:
            scope = _scope(connection, filters, runs_must_exist=True)
            counts = count_results(connection, scope.of_runs, scope.window, only_excluded=False)
            notes = misses(connection, Filters({"host": scope.hosts})) if scope.hosts else []
        exclude(database, scope, given.reason, token_name)
        _log_change("excluded", scope, counts[0], token_name)
        if not counts[0]:
            notes.append("No stored result matches. The exclusion is kept, for any that arrive later.")
        return ExclusionReceipt(*counts, list(map(str, notes)))

    return json_response(await services.on_reader(work))


@router.delete("/exclusions", **operation("admin", ExclusionReceipt, _RECEIPT, filters=_OF_A_SCOPE))
async def delete_exclusion(request: Request) -> Response:
    """Let a host's or a run's results count again. An exclusion that reaches further keeps the rest."""
    services = await authorized(request, "admin")
    filters = _filters_of(request)

    def work() -> ExclusionReceipt:
        with services.database.reading() as connection:
            scope = _scope(connection, filters, runs_must_exist="host" in filters.named)
            counts = count_results(connection, scope.of_runs, scope.window, only_excluded=True)
        include(services.database, scope)
        _log_change("included", scope, counts[0], services.authorizer.token_name(request))
        with services.database.reading() as connection:
            left = exclusions_page(connection, Filters(filters.named), None, 1).items
        return ExclusionReceipt(
            *counts, ["Other times stay excluded: see `tunebase exclusions`."] * len(left)
        )

    return json_response(await services.on_reader(work))


def _log_change(event: str, scope: Scope, results: int, token_name: str | None) -> None:
    """The database holds only the exclusions in force, so their history is in the log."""
    since, before = map(from_us, scope.window)
    whose = {"hosts": scope.hosts, "runs": scope.run_uuids, "since": since, "before": before}
    log.info(event, extra={**whose, "results": results, "token_name": token_name})


def _filters_of(request: Request) -> Filters:
    filters = read_filters(request.query_params, _OF_A_SCOPE)
    if not filters.named or "" in filters.named.get("host", ()):
        raise HttpError(422, "Name a host or a run.")
    return filters


def _scope(connection: Connection, filters: Filters, *, runs_must_exist: bool) -> Scope:
    hosts, uuids = filters.named.get("host", ()), filters.named.get("run", ())
    if uuids and runs_must_exist and (absent := unknown_runs(connection, filters)):
        where = " on that host" if hosts else ""
        raise HttpError(404, f"There is no run {min(absent)}{where}. `tunebase runs` lists them.")
    return Scope(hosts, uuids, filters.window)
