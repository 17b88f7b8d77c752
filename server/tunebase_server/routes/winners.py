"""The route that tuners ask before they time anything."""

from fastapi import APIRouter, Request, Response

from tunebase._model.lookup import Winners, WinnersRequest
from tunebase_server.http.bodies import small_body
from tunebase_server.http.openapi import operation
from tunebase_server.http.responses import json_response
from tunebase_server.services import authorized
from tunebase_server.storage.winners.lookup import is_quick_to_refresh, problem_id_of, stored_winners

router = APIRouter(prefix="/v1", tags=["Queries"])

_PROBLEM = {"kernel": "matmul", "key": {"M": 512, "N": 512, "K": 512}, "device": "NVIDIA H100 80GB HBM3"}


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
    """The stored winners of exactly one problem, one for each environment.

    A problem with more than 20,000 results is not refreshed first, so its winner may lag as `v_best` does.
    """
    services = await authorized(request, "read")
    asked = await small_body(request, WinnersRequest)

    def answer() -> Response:
        with services.database.reading() as connection:
            problem_id = problem_id_of(connection, asked.kernel, asked.kernel_hash, asked.key)
            if problem_id is None:
                return json_response(Winners([]))
            is_quick = is_quick_to_refresh(connection, problem_id)
        if is_quick:
            services.refresher.refresh_problem(problem_id)
        problem = {"kernel": asked.kernel, "kernel_hash": asked.kernel_hash or None, "key": asked.key}
        with services.database.snapshot() as connection:
            return json_response(Winners(stored_winners(connection, problem_id, problem, asked.device)))

    return await services.on_reader(answer)
