"""The routes that change what is stored: new results, deleted runs, and rulings on configs."""

import logging
from dataclasses import replace
from typing import Annotated, Literal
from uuid import UUID

from fastapi import APIRouter, Request, Response
from msgspec import Meta, Struct
from starlette.datastructures import QueryParams

from tunebase._model.patterns import is_pattern
from tunebase._model.records import MAX_RESULTS, Batch, JsonObject, Receipt
from tunebase_server.errors import BatchFault, HttpError, InvalidBatch
from tunebase_server.http import examples, metrics, parameters
from tunebase_server.http.batches import BatchList, read_batch, read_batches
from tunebase_server.http.bodies import small_body
from tunebase_server.http.openapi import operation
from tunebase_server.http.parameters import WINNER_FILTERS, read_filters
from tunebase_server.http.responses import json_response
from tunebase_server.services import Services, authorized
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.ingest import runs
from tunebase_server.storage.listings.listing import run_facts_page
from tunebase_server.storage.listings.misses import misses, with_patterns_expanded
from tunebase_server.storage.winners import rulings

log = logging.getLogger(__name__)
router = APIRouter(prefix="/v1", tags=["Results"])

_EXAMPLE_RUN = examples.ITEM["run_id"]


class BatchAnswer(Struct, omit_defaults=True):
    """The receipt of a batch, or else why nothing of it was stored."""

    receipt: Receipt | None = None
    detail: str | None = None
    errors: list[BatchFault] = []


class BatchAnswers(Struct):
    answers: Annotated[list[BatchAnswer], Meta(description="One for each batch, in their order.")]


class Deletion(Struct):
    deleted_results: int


@router.post(
    "/results",
    **operation(
        "write",
        Receipt,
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
    (receipt,) = await services.receiver.receive(request, read_batch)
    if isinstance(receipt, InvalidBatch):
        raise receipt
    metrics.count_results(receipt)
    return json_response(receipt)


@router.post(
    "/batches",
    **operation(
        "write",
        BatchAnswers,
        {"answers": [{"receipt": {"accepted": 1, "duplicates": 0, "conflicts": []}}]},
        body=(BatchList[JsonObject], {"Several runs": {"batches": list(examples.BATCHES.values())}}),
    ),
)
async def post_batches(request: Request) -> Response:
    """Store results of many runs in one transaction. Each batch is a body of `POST /v1/results`.

    That route's limits hold for the whole request. A batch that is refused does not hold up the others.
    """
    services: Services = request.app.state.services
    answers = []
    for outcome in await services.receiver.receive(request, read_batches):
        if isinstance(outcome, InvalidBatch):
            answers.append(BatchAnswer(detail=str(outcome), errors=outcome.faults))
        else:
            metrics.count_results(outcome)
            answers.append(BatchAnswer(outcome))
    return json_response(BatchAnswers(answers))


class FactsRequest(Struct):
    runs: Annotated[list[UUID], Meta(max_length=MAX_RESULTS)]
    cursor: Annotated[str, Meta(description="The `next` of the page before.")] | None = None


class RunFacts(Struct):
    run_id: UUID
    facts: JsonObject | None


class FactsPage(Struct):
    items: list[RunFacts]
    next: str | None


@router.post(
    "/runs/facts",
    **operation(
        "read",
        FactsPage,
        {"items": [{"run_id": _EXAMPLE_RUN, "facts": None}], "next": None},
        body=(FactsRequest, {"One run": {"runs": [_EXAMPLE_RUN]}}),
    ),
)
async def post_run_facts(request: Request) -> Response:
    """The facts of those of the runs that are stored. An import asks this to recognise a file."""
    services = await authorized(request, "read")
    given = await small_body(request, FactsRequest)
    after = parameters.read_cursor(QueryParams(cursor=given.cursor or ""), 1)

    def answer() -> Response:
        with services.database.reading() as connection:
            page = run_facts_page(connection, list(map(str, given.runs)), after)
        return json_response({"items": page.items, "next": parameters.cursor_text(page.next)})

    return await services.on_reader(answer)


@router.delete(
    "/runs/{run_id}",
    **operation(
        "admin",
        Deletion,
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

    deleted = await services.on_reader(delete)
    if deleted is None:
        raise HttpError(404, f"There is no run {run_id}.")
    token_name = services.authorizer.token_name(request)
    log.info("deleted", extra={"runs": [run_id], "results": deleted, "token_name": token_name})
    return json_response(Deletion(deleted))


class RulingRequest(Struct):
    ruling: Literal["ban", "pin", "clear"]
    config_hash: (
        Annotated[str, Meta(pattern="^[0-9a-f]{6,32}$", description="The hash, or its start.")] | None
    ) = None
    reason: Annotated[str, Meta(max_length=2000)] | None = None
    all_shapes: Annotated[bool, Meta(description="The ban also holds on shapes that come later.")] = False


class RulingReceipt(Struct, omit_defaults=True):
    problems: Annotated[int, Meta(description="Problems, counted once for each environment.")]
    configs: int
    kernels: Annotated[list[str], Meta(description="Those that a ruling by pattern touched.")] = []


@router.post(
    "/rulings",
    **operation(
        "admin",
        RulingReceipt,
        {"problems": 1, "configs": 1},
        body=(
            RulingRequest,
            {"A ban": {"ruling": "ban", "config_hash": "5d41402a", "reason": "hangs under load"}},
        ),
        filters=WINNER_FILTERS,
    ),
)
async def post_ruling(request: Request) -> Response:
    """Ban, pin or clear the configs that match, on each matching problem where they have results.

    The filters must name a `kernel`, and either they or the body must name a config.
    """
    services = await authorized(request, "admin")
    filters = read_filters(request.query_params, WINNER_FILTERS)
    given = await small_body(request, RulingRequest)
    if "kernel" not in filters.named or not (filters.config or given.config_hash):
        raise HttpError(
            422, "A ruling needs a kernel and a config. Give the config's hash, or some of its members."
        )
    if given.all_shapes and not (given.ruling == "ban" and rulings.spans_all_shapes(filters)):
        raise HttpError(
            422,
            "Only a ban can cover all shapes. Such a ban takes no filter except the kernel, its revision, "
            "the device and the config.",
        )
    name = services.authorizer.token_name(request)
    return json_response(await services.on_reader(lambda: _rule(services.database, filters, given, name)))


def _rule(
    database: Database, filters: Filters, given: RulingRequest, token_name: str | None
) -> RulingReceipt:
    with database.reading() as connection:
        # One kernel at a time, so that none gets a ban of a config that only another has.
        of_each = {
            name: replace(filters, named={**filters.named, "kernel": [name]})
            for name in with_patterns_expanded(connection, filters).named["kernel"]
        }
        if not of_each:
            raise HttpError(404, " ".join(misses(connection, filters)))
        ruled_on: list[rulings.Subject] = []
        config_ids: dict[str, set[int]] = {}
        for name, own in of_each.items():
            found = rulings.subjects(connection, own, given.config_hash, working=given.ruling == "pin")
            ruled_on += found
            config_ids[name] = {config_id for *_, config_id in found}
            if given.all_shapes:
                config_ids[name] = rulings.configs_tried(connection, own, given.config_hash)
    pairs = {subject[:2] for subject in ruled_on}
    if given.ruling == "pin" and len(pairs) < len(ruled_on):
        raise HttpError(
            422, "Several configs match, but only one can be pinned on a problem. Give the config's hash."
        )
    with database.writing() as connection:
        if not given.all_shapes:
            rulings.rule(connection, sorted(ruled_on), given.ruling, given.reason, token_name)
        for name, own in of_each.items():
            if given.all_shapes and config_ids[name]:
                rulings.ban_on_all_shapes(connection, own, config_ids[name], given.reason, token_name)
            if given.ruling == "clear" and rulings.spans_all_shapes(filters):
                config_ids[name] |= rulings.lift_bans_on_all_shapes(connection, own, given.config_hash)
        if not (touched := [name for name in of_each if config_ids[name]]):
            needed = "worked" if given.ruling == "pin" else "results"
            raise HttpError(
                404,
                f"No such config has {needed} on a problem that the filters match. `tunebase results` "
                "lists the configs and their hashes.",
            )
    if given.all_shapes:
        # Again, for a problem that arrived and was decided while the ban was not yet committed.
        with database.writing() as connection:
            rulings.mark_kernel_changed(connection, filters)
    by_pattern = any(map(is_pattern, filters.named["kernel"]))
    return RulingReceipt(len(pairs), len(set().union(*config_ids.values())), touched if by_pattern else [])
