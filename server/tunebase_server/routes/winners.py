"""The routes that tuners ask before they time anything."""

from fastapi import APIRouter, Request, Response

from tunebase._model.lookup import WiderRequest, Winners, WinnersRequest
from tunebase_server.http.bodies import small_body
from tunebase_server.http.openapi import operation
from tunebase_server.services import authorized
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.reports.winner_pages import wider_winners

router = APIRouter(prefix="/v1", tags=["Queries"])

_PROBLEM = {"kernel": "matmul", "key": {"M": 512, "N": 512, "K": 512}, "device": "NVIDIA H100 80GB HBM3"}
_REVISION = {
    "kernel": "matmul",
    "kernel_hash": "f9905a5e",
    "device": _PROBLEM["device"],
    "versions": {"triton": "3.6"},
}


@router.post(
    "/winners",
    **operation(
        "read",
        Winners,
        {"items": [_PROBLEM | {"versions": {"triton": "3.6"}, "config": {"BLOCK_M": 64, "num_warps": 4}}]},
        body=(WinnersRequest, {"A matmul": _PROBLEM}),
    ),
)
async def look_up_winners(request: Request) -> Response:
    """The winners of one problem, one for each environment, from every result and ruling committed so far."""
    services = await authorized(request, "read")
    asked = await small_body(request, WinnersRequest)
    problem = asked.kernel, asked.kernel_hash, asked.key
    return Response(await services.lookups.answer(problem, asked), media_type="application/json")


@router.post(
    "/wider",
    **operation(
        "read",
        Winners,
        {
            "items": [
                _PROBLEM | _REVISION | {"config": {"BLOCK_M": 64}, "wider": {"3f9c01": {"BLOCK_M": 256}}}
            ]
        },
        body=(WiderRequest, {"A matmul": _REVISION}),
    ),
)
async def look_up_wider(request: Request) -> Response:
    """The winners of one kernel revision that a checked config from outside the kernel's list has beaten."""
    services = await authorized(request, "read")
    asked = await small_body(request, WiderRequest)
    filters = Filters({"kernel": [asked.kernel], "kernel_hash": [asked.kernel_hash]})
    return await services.answer(lambda connection: wider_winners(connection, filters, asked), filters)
