"""The route by which a person bans, pins or clears a config."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Request, Response
from msgspec import Meta, Struct

from tunebase_server.errors import HttpError
from tunebase_server.http.bodies import small_body
from tunebase_server.http.parameters import WINNER_FILTERS, read_query
from tunebase_server.http.responses import json_response
from tunebase_server.routes.openapi import filter_parameters, operation, schema_of
from tunebase_server.services import authorized
from tunebase_server.storage.winners import rulings

router = APIRouter(prefix="/v1", tags=["Results"])


class RulingRequest(Struct):
    ruling: Literal["ban", "pin", "clear"]
    config_hash: (
        Annotated[str, Meta(pattern="^[0-9a-f]{6,32}$", description="The hash, or its start.")] | None
    ) = None
    reason: Annotated[str, Meta(max_length=2000)] | None = None


class RulingReceipt(Struct):
    problems: Annotated[int, Meta(description="Problems, counted once for each environment.")]
    configs: int


@router.post(
    "/rulings",
    **operation(
        "admin",
        schema_of(RulingReceipt),
        {"problems": 1, "configs": 1},
        body=(
            RulingRequest,
            {"A ban": {"ruling": "ban", "config_hash": "5d41402a", "reason": "hangs under load"}},
        ),
        parameters=filter_parameters(WINNER_FILTERS),
    ),
)
async def post_ruling(request: Request) -> Response:
    """Ban, pin or clear the configs that match, on each matching problem where they have results.

    The filters must name a `kernel`, and either they or the body must name a config.
    """
    services = await authorized(request, "admin")
    filters = read_query(request.query_params, WINNER_FILTERS, cursor_parts=0).filters
    given = await small_body(request, RulingRequest)
    if "kernel" not in filters.named or not (filters.config or given.config_hash):
        raise HttpError(422, "A ruling names a kernel, and a config by its hash or by its members.")

    def rule() -> RulingReceipt:
        with services.database.reading() as connection:
            ruled_on = rulings.subjects(connection, filters, given.config_hash, working=given.ruling == "pin")
        pairs = {subject[:2] for subject in ruled_on}
        if not ruled_on:
            needed = "worked" if given.ruling == "pin" else "results"
            raise HttpError(404, f"No such config has {needed} on a problem that the filters match.")
        if given.ruling == "pin" and len(pairs) < len(ruled_on):
            raise HttpError(422, "Several configs match, and a problem has one pin. Give the config's hash.")
        with services.database.writing() as connection:
            rulings.rule(connection, ruled_on, given.ruling, given.reason)
        return RulingReceipt(len(pairs), len({config_id for *_, config_id in ruled_on}))

    return json_response(await asyncio.wrap_future(services.readers.submit(rule)))
