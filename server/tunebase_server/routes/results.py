"""The routes that change what is stored."""

import asyncio

from fastapi import APIRouter, Request, Response
from msgspec import Struct

from tunebase._model.records import Batch, JsonObject, Receipt
from tunebase_server.errors import HttpError
from tunebase_server.http import metrics, parameters
from tunebase_server.http.responses import json_response
from tunebase_server.routes import examples
from tunebase_server.routes.openapi import operation, schema_of
from tunebase_server.services import Services, authorized
from tunebase_server.storage.ingest import runs

router = APIRouter(prefix="/v1", tags=["Results"])


class Deletion(Struct):
    deleted_results: int


@router.post(
    "/results",
    **operation(
        "write",
        schema_of(Receipt),
        {"accepted": 1, "duplicates": 0, "conflicts": []},
        body=(Batch[JsonObject], examples.BATCHES),
    ),
)
async def post_results(request: Request) -> Response:
    """Store results of one run, plain or gzipped. The answer comes once they are on disk.

    `(run.id, seq)` names a result, so sending a batch again changes nothing. A 422 stores nothing, and names
    each bad result.
    """
    services: Services = request.app.state.services
    receipt = await services.receiver.receive(request)
    metrics.count_results(receipt)
    return json_response(receipt)


@router.delete(
    "/runs/{run_id}",
    **operation(
        "admin",
        schema_of(Deletion),
        {"deleted_results": 384},
        parameters=[{"name": "run_id", "in": "path", "required": True, "schema": {"type": "string"}}],
    ),
)
async def delete_run(request: Request) -> Response:
    """Delete a run with its results. Its id can then be used again."""
    services = await authorized(request, "admin")
    run_id = parameters.run_id(request.path_params["run_id"])

    def delete() -> int | None:
        with services.database.writing() as connection:
            return runs.delete_run(connection, run_id)

    deleted = await asyncio.wrap_future(services.readers.submit(delete))
    if deleted is None:
        raise HttpError(404, f"There is no run {run_id}.")
    return json_response(Deletion(deleted))
