"""The route that ranks configs for a shape."""

import asyncio
from collections.abc import Iterator
from itertools import chain, zip_longest

from fastapi import APIRouter, Request, Response
from sqlalchemy import Connection
from starlette.datastructures import QueryParams

from tunebase._display.shapes import shape_of
from tunebase._model.identity import environment_versions
from tunebase._model.records import JsonObject
from tunebase._tuners.specialization import serves
from tunebase_server.analysis.measured import KernelHistory, MeasuredProblem
from tunebase_server.analysis.picking.suggestions import (
    Suggestion,
    Suggestions,
    SuggestionTarget,
    closest_histories,
    listed,
)
from tunebase_server.analysis.shapes import members_text
from tunebase_server.errors import HttpError
from tunebase_server.http.openapi import operation
from tunebase_server.http.parameters import one_of_each, read_filters, whole_number
from tunebase_server.http.responses import json_response
from tunebase_server.services import authorized
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.listings.misses import one_kernel
from tunebase_server.storage.reports.histories import histories_of, kernel_ids, overrides_of
from tunebase_server.storage.reports.measurements import measured
from tunebase_server.storage.reports.rankers import FittedRanker, Rankers
from tunebase_server.storage.reports.specializations import specializations_of
from tunebase_server.storage.winners.rulings import banned_on_all_shapes

router = APIRouter(prefix="/v1", tags=["Analysis"])

_MOST_SUGGESTIONS = 1000
_OF_SHAPE = ("key.", "specialization.")
_PARAMETERS = {
    "kernel": "The kernel's name, or a pattern that matches one. Required.",
    "key.": "A member of the key to suggest for, as in `key.M=512`.",
    "specialization.": "A member of the specialisation to suggest for, as in `specialization.T=4096`.",
    "kernel_hash": "The revision to suggest for. By default the one measured last.",
    "device": "The GPU model to suggest for. Required if there are results of several.",
    "environment": "An environment's whole label, in place of device, versions and timing.",
    "version.": "A version to suggest for, as in `version.triton=3.6`.",
    "timing.": "A part of the timing method to suggest for, as a run's `timing` has it.",
    "n": f"How many configs, up to {_MOST_SUGGESTIONS:,}. By default 8.",
}
_EXAMPLE = {
    "config": {"BLOCK_M": 64, "num_warps": 4},
    "config_hash": "5d1b0c7e9a3f4e62b8c0d2a47f19e3b5",
    "basis": "predicted",
    "slowdown": 1.02,
    "latency_ms": None,
    "borrowed": ["versions"],
    "environment": "NVIDIA H100 80GB HBM3, triton 3.6",
    "kernel_hash": None,
}


@router.get(
    "/suggest",
    **operation("read", Suggestions, {"items": [_EXAMPLE], "notes": [], "next": None}, filters=_PARAMETERS),
)
async def read_suggestions(request: Request) -> Response:
    """Configs for a key, the most promising first. The first request for a kernel waits for a model's fit."""
    services = await authorized(request, "read")
    given = one_of_each(request.query_params, _PARAMETERS)
    of_shape = QueryParams([(name, text) for name, text in given.items() if name.startswith(_OF_SHAPE)])
    filters = read_filters(of_shape, _OF_SHAPE)
    key, specialization = (
        {name: readings[0] for name, readings in each.items()}
        for each in (filters.key, filters.specialization)
    )
    target = SuggestionTarget(
        kernel_hash=given.get("kernel_hash"),
        device=given.get("device"),
        versions=environment_versions(_members(given, "version.")),
        timing=_members(given, "timing."),
    )
    count = whole_number(given, "n", _MOST_SUGGESTIONS) or 8
    arguments = (services.database, services.rankers, given["kernel"], key, target, count)
    answer = services.suggesters.submit(suggestions, *arguments, given.get("environment"), specialization)
    return json_response(await asyncio.wrap_future(answer))


def suggestions(
    database: Database,
    rankers: Rankers,
    kernel: str,
    key: JsonObject,
    target: SuggestionTarget,
    count: int,
    environment: str | None = None,
    specialization: JsonObject | None = None,
) -> Suggestions:
    with database.snapshot() as connection:
        kernel = one_kernel(connection, kernel)
        sources = histories_of(connection, kernel_ids(connection, kernel), Filters())
        if not any(each.timings for each in sources):
            return Suggestions([], [f"There are no timings of a kernel named {kernel[:200]!r}."])
        if environment is not None:
            target = _in_environment(target, environment, sources)
        chosen = closest_histories(target, sources)
        # The key's own results are read anew, so that they count however old a model is.
        facts = [
            (
                *_results_on(connection, each, key, specialization or {}),
                overrides_of(connection, each),
            )
            for each, _ in chosen
        ]
        excluded: set[str] = set()
        for source, _ in chosen:
            revision = target.kernel_hash or source.kernel_hash
            for device in {target.device, source.environment.device}:
                excluded |= banned_on_all_shapes(connection, kernel, revision, device)

    from tunebase_server.analysis.picking.table import has_failed

    rankings: list[list[Suggestion]] = []
    notes: list[str] = []
    for (source, borrowed), (seen, remarks, overrides) in zip(chosen, facts, strict=True):
        fitted = rankers.of(source, overrides)
        excluded |= {
            t.config_hash for t in (seen.configs if seen else ()) if t.standing.barred or has_failed(t)
        }
        shape = shape_of(key, seen.specialization if seen else specialization)
        origin = (borrowed, source.environment.label, source.kernel_hash)
        rankings.append(
            [
                Suggestion(config, identity, "predicted" if ms is None else "measured", slowdown, ms, *origin)
                for config, identity, slowdown, ms in fitted.ranker.rank(shape, seen)
                if identity not in excluded
            ]
        )
        excluded |= fitted.ranker.unusable
        notes += remarks
        notes += _notes(fitted, source, borrowed, shape, is_seen=seen is not None)
    if len(sources) > 1 and not chosen[0][1] and not (target.kernel_hash and target.versions):
        notes.append(
            f"Several revisions or environments match. The suggestions are for {_named(chosen[0][0])}."
        )
    # Items of two histories alternate, since their timings cannot be ranked together.
    items: dict[str, Suggestion] = {}
    for each in filter(None, chain.from_iterable(zip_longest(*rankings))):
        items.setdefault(each.config_hash, each)
    if not items:
        notes.append("Every config that was timed is barred, or failed on this key.")
    return Suggestions(list(items.values())[:count], list(dict.fromkeys(notes)))


def _results_on(
    connection: Connection, source: KernelHistory, key: JsonObject, wanted: JsonObject
) -> tuple[MeasuredProblem | None, list[str]]:
    """The key's problem with just this specialisation, or else the only one with its members; and notes."""
    fitting = {
        n: each for n, each in specializations_of(connection, source, key).items() if serves(wanted, each)
    }
    exact = {n: each for n, each in fitting.items() if len(each) == len(wanted)}
    if len(exact or fitting) > 1:
        return None, [
            f"The key has results for {len(fitting):,} specialisations. Name one to use its timings."
        ]
    for problem_id, found in (exact or fitting).items():
        notes = [] if exact else [f"The timings are those of the specialisation {members_text(found)[:200]}."]
        for seen in list(measured(connection, [(source.environment_id, problem_id)])):
            return seen._replace(specialization=found), notes
    return None, []


def _members(given: dict[str, str], prefix: str) -> dict[str, str]:
    return {name.removeprefix(prefix): text for name, text in given.items() if name.startswith(prefix)}


def _in_environment(target: SuggestionTarget, label: str, sources: list[KernelHistory]) -> SuggestionTarget:
    known = {each.environment.label: each.environment for each in sources}
    if label not in known:
        raise HttpError(
            422, f"The kernel has no timings in that environment. It has timings in: {listed(list(known))}"
        )
    found = known[label]
    return SuggestionTarget(target.kernel_hash, found.device or label, found.versions, found.timing)


def _named(source: KernelHistory) -> str:
    return source.environment.label + (f", revision {source.kernel_hash[:12]}" if source.kernel_hash else "")


def _notes(
    fitted: FittedRanker, source: KernelHistory, borrowed: list[str], key: JsonObject, is_seen: bool
) -> Iterator[str]:
    if borrowed:
        yield f"Borrowed from {_named(source)}, which differs in {' and '.join(borrowed)}."
    if fitted.problems_read < fitted.source.shapes:
        yield f"Fitted on the latest {fitted.problems_read:,} of {fitted.source.shapes:,} problems."
    if is_seen or not fitted.ranker.members:
        return
    if unknown := key.keys() - fitted.ranker.members:
        yield f"No earlier key has these members, so they are ignored: {listed(list(unknown))}."
    if missing := fitted.ranker.usual_members - key.keys():
        yield f"The key lacks these members, so typical values are assumed: {listed(list(missing))}."
