"""The route that says how each value of each parameter fared."""

from fastapi import APIRouter, Request, Response

from tunebase._model.storable import storable_text
from tunebase_server.analysis.config_values import ParameterValue
from tunebase_server.analysis.explain.explanation import Explanations
from tunebase_server.errors import HttpError
from tunebase_server.http.openapi import operation
from tunebase_server.http.parameters import (
    SEARCH_FILTERS,
    read_filters,
)
from tunebase_server.services import authorized
from tunebase_server.storage.reports.explaining import explain

router = APIRouter(prefix="/v1", tags=["Analysis"])

_VALUE = {"value": "NAME=VALUE, such as `num_warps=8` or `block_sizes[0]=64`, to get a verdict on."}
_VALUE_EXAMPLE = {
    "value": 8,
    "finding": "wins",
    "tried": 1,
    "failed": {},
    "problems_timed": 1,
    "won": 1,
    "tied": 0,
    **dict.fromkeys(("best_slowdown", "geomean_slowdown", "worst_slowdown"), 1.0),
    "exclusions": [],
}
_EXAMPLE = {
    "kernel": "matmul",
    "kernel_hash": None,
    "device": "NVIDIA H200",
    "environment": "NVIDIA H200, triton 3.6",
    **dict.fromkeys(("runs", "problems", "configs", "tried"), 1),
    "failed": {},
    "space": {"source": "declared", "size": 4, "candidates": 4, "estimated": False}
    | {"tried": 1, "covered": 0.25, "rules": []},
    "parameters": [
        {"name": "num_warps", "importance": None, "values": [_VALUE_EXAMPLE], "values_left_out": 0}
    ],
    "verdict": None,
}


@router.get(
    "/explain",
    **operation("read", Explanations, {"items": [_EXAMPLE], "notes": []}, filters=SEARCH_FILTERS | _VALUE),
)
async def read_explanation(request: Request) -> Response:
    """What was tried of a kernel's space, how each value fared, and why one is never chosen.

    There is an item for each kernel revision and environment. Where several kernels match, name one or a run.
    """
    services = await authorized(request, "read")
    filters = read_filters(request.query_params, SEARCH_FILTERS, own=["value"])
    given = request.query_params.getlist("value")
    asked = ParameterValue.parse(storable_text(given[0])) if len(given) == 1 else None
    if given and asked is None:
        raise HttpError(422, "value is one NAME=VALUE, such as num_warps=8.")
    return await services.answer(lambda connection: explain(connection, filters, asked))
