"""The routes that compare runs, backends, models, environments, revisions and hosts."""

from collections.abc import Callable, Mapping
from typing import Any

from fastapi import APIRouter, Request, Response

from tunebase._model.storable import storable_text
from tunebase_server.analysis.compare.common import DEFAULT_THRESHOLD, Comparison
from tunebase_server.errors import HttpError
from tunebase_server.http.openapi import operation
from tunebase_server.http.parameters import (
    SEARCH_FILTERS,
    read_filters,
)
from tunebase_server.http.recent_window import WINDOW_PATTERN, read_window
from tunebase_server.services import authorized
from tunebase_server.storage.reports.compare.hosts import HostComparison, compare_hosts
from tunebase_server.storage.reports.compare.revisions import compare_revisions
from tunebase_server.storage.reports.compare.searches import RunComparison, compare_runs
from tunebase_server.storage.reports.compare.sides import SideComparison, compare_environments
from tunebase_server.storage.reports.compare.tuning import (
    BackendComparison,
    ModelComparison,
    compare_backends,
    compare_models,
)

router = APIRouter(prefix="/v1/compare", tags=["Comparisons"])

_MOST_THRESHOLD = 100
_SIDE = {"required": True, "schema": {"type": "string", "minLength": 1}}
_ENVIRONMENT = "Versions, as in `triton=3.6,torch=2.11`; a GPU model; or an environment's label."
_REVISION = "A kernel's hash or its start; a tag, as in `commit=1f3a`; or a value that only one tag has."
_OPTIONS: dict[str, dict[str, Any]] = {
    "old": _SIDE,
    "new": _SIDE,
    "window": {
        "description": "How far back a timing counts as recent, as in `30m` or `12h`. Default: `7d`.",
        "schema": {"type": "string", "pattern": f"^{WINDOW_PATTERN}$"},
    },
    "threshold": {
        "description": "The least slowdown that counts, as a fraction.",
        "schema": {"type": "number", "minimum": 0, "maximum": _MOST_THRESHOLD, "default": DEFAULT_THRESHOLD},
    },
}


def _described(
    answer: type[Comparison], *options: str, sides: Mapping[str, Any] = {}, **example: Any
) -> dict[str, Any]:
    parameters = [{"name": name, "in": "query", **_OPTIONS[name], **sides.get(name, {})} for name in options]
    example |= {"items": [], "truncated": False, "notes": []}
    return operation("read", answer, example, parameters=parameters, filters=SEARCH_FILTERS)


def _of_two_sides(meaning: str, **examples: str) -> dict[str, Any]:
    sides = {name: {"description": meaning, "example": each} for name, each in examples.items()}
    return _described(SideComparison, *sides, "threshold", sides=sides, outcome="inconclusive", counts={})


@router.get("/runs", **_described(RunComparison, algorithms=[]))
async def runs(request: Request) -> Response:
    """How fast each run, and each algorithm over its runs, closed in on the best known config."""
    return await _answer(request, compare_runs)


@router.get("/backends", **_described(BackendComparison, ops=[]))
async def backends(request: Request) -> Response:
    """Triton against each library that competed with it, by problem and by op."""
    return await _answer(request, compare_backends)


@router.get("/models", **_described(ModelComparison))
async def models(request: Request) -> Response:
    """What tuning gained on each kernel of each model."""
    return await _answer(request, compare_models)


@router.get("/environments", **_of_two_sides(_ENVIRONMENT, old="triton=3.5", new="triton=3.6"))
async def environments(request: Request) -> Response:
    """Between two versions or GPUs: what got slower, what the old winner costs, and what to tune again."""
    return await _answer(request, compare_environments, "old", "new", "threshold")


@router.get("/revisions", **_of_two_sides(_REVISION, old="branch=main", new="pr=128"))
async def revisions(request: Request) -> Response:
    """Between two revisions of kernels, within each environment: what got slower, and what broke."""
    return await _answer(request, compare_revisions, "old", "new", "threshold")


@router.get("/hosts", **_described(HostComparison, "threshold", "window", window="7 days", since=None))
async def hosts(request: Request) -> Response:
    """Which GPUs are slow now: their newest timings against their peers' of the same configs."""
    return await _answer(request, compare_hosts, "threshold", "window")


async def _answer(request: Request, compare: Callable[..., Comparison], *options: str) -> Response:
    services = await authorized(request, "read")
    given = request.query_params
    filters = read_filters(given, SEARCH_FILTERS, own=options)
    arguments = {name: _option(given, name) for name in options}
    return await services.answer(lambda connection: compare(connection, filters, **arguments))


def _option(given: Mapping[str, str], name: str) -> object:
    if name == "threshold":
        return _threshold(given)
    if name == "window":
        return read_window(given.get(name))
    return _side(given, name)


def _side(given: Mapping[str, str], name: str) -> str:
    if not (side := storable_text(given.get(name, "")).strip()):
        raise HttpError(
            422, f"Give {name}: a version such as triton=3.6, a GPU model, an environment, a hash or a tag."
        )
    return side


def _threshold(given: Mapping[str, str]) -> float:
    try:
        if 0 <= (threshold := float(given.get("threshold", DEFAULT_THRESHOLD))) <= _MOST_THRESHOLD:
            return threshold
    except ValueError:
        pass
    raise HttpError(422, f"threshold is a fraction from 0 to {_MOST_THRESHOLD}, such as 0.05.")
