"""The route that says how each value of each parameter fared."""

from fastapi import APIRouter, Request, Response
from starlette.datastructures import QueryParams

from tunebase._model.storable import storable_text
from tunebase_server.analysis.config_values import ParameterValue
from tunebase_server.analysis.explain.explanation import Explanations
from tunebase_server.errors import HttpError
from tunebase_server.http.parameters import ENVIRONMENT_FILTERS, PROBLEM_FILTERS, RUN_FILTERS, read_query
from tunebase_server.routes.openapi import filter_parameters, operation, schema_of
from tunebase_server.routes.reading import answer_from_snapshot
from tunebase_server.services import authorized
from tunebase_server.storage.reports.explaining import explain

router = APIRouter(prefix="/v1", tags=["Analysis"])

_FILTERS = PROBLEM_FILTERS | ENVIRONMENT_FILTERS | RUN_FILTERS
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
    **operation(
        "read",
        schema_of(Explanations),
        {"items": [_EXAMPLE], "notes": []},
        parameters=filter_parameters(_FILTERS | _VALUE),
    ),
)
async def read_explanation(request: Request) -> Response:
    """What was tried of a kernel's space, how each value fared, and why one is never chosen.

    There is an item for each kernel revision and environment. Where several kernels match, name one or a run.
    """
    services = await authorized(request, "read")
    others = QueryParams([pair for pair in request.query_params.multi_items() if pair[0] != "value"])
    filters = read_query(others, _FILTERS, cursor_parts=0).filters
    given = request.query_params.getlist("value")
    asked = ParameterValue.parse(storable_text(given[0])) if len(given) == 1 else None
    if given and asked is None:
        raise HttpError(422, "value is one NAME=VALUE, such as num_warps=8.")
    return await answer_from_snapshot(services, lambda connection: explain(connection, filters, asked))
