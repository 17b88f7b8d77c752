"""The route that fits and scores ways of picking a config with no timing."""

import asyncio
import re

from fastapi import APIRouter, Request, Response
from starlette.datastructures import QueryParams

from tunebase_server.analysis.comparable import left_out_note
from tunebase_server.analysis.measured import KernelHistory
from tunebase_server.analysis.picking.heuristic import METHODS, RULES, Heuristic, HeuristicOptions
from tunebase_server.analysis.picking.suggestions import listed
from tunebase_server.errors import HttpError
from tunebase_server.http.openapi import operation
from tunebase_server.http.parameters import (
    ENVIRONMENT_FILTERS,
    PROBLEM_FILTERS,
    one_of_each,
    read_filters,
    whole_number,
)
from tunebase_server.http.responses import json_response
from tunebase_server.services import authorized
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.reports.histories import histories_of, kernel_ids, newest_problems

router = APIRouter(prefix="/v1", tags=["Analysis"])

_FEWEST_SHAPES = 3
_MOST_CONFIGS = 1000
_MOST_DEPTH = 8
_FILTERS = PROBLEM_FILTERS | ENVIRONMENT_FILTERS
_OPTIONS = {
    "kernel": "The kernel's name, or a pattern with * and ? for several kernels. Required.",
    "rule": f"The rule to return: {', '.join(RULES)}. By default the one that scores best.",
    "max_configs": "The most configs that any method may use.",
    "goal": "The slowdown within which the smallest set must bring every problem. By default 1.1.",
    "depth": f"The depth of the small tree, up to {_MOST_DEPTH}. By default 3.",
}
_EXAMPLE = {
    "kernel": "matmul",
    "environment": "NVIDIA H100 80GB HBM3, triton 3.6",
    "problems": 64,
    "methods": [],
    "chosen": "learned",
    "rule": {"format": "tunebase-rule", "version": 1},
    "notes": [],
}


@router.get(
    "/heuristic",
    **operation("read", Heuristic, _EXAMPLE, filters=_FILTERS | _OPTIONS),
)
async def read_heuristic(request: Request) -> Response:
    """The best single config, a small set, a small tree and a learned rule, scored by cross-validation."""
    services = await authorized(request, "read")
    given = one_of_each(request.query_params, _FILTERS | _OPTIONS)
    filters = read_filters(QueryParams(given), _FILTERS, own=_OPTIONS)
    answer = services.fitter.submit(heuristic, services.database, given["kernel"], filters, _options(given))
    return json_response(await asyncio.wrap_future(answer))


def heuristic(database: Database, kernel: str, filters: Filters, options: HeuristicOptions) -> Heuristic:
    with database.snapshot() as connection:
        sources = histories_of(connection, kernel_ids(connection, kernel, or_pattern=True), filters)
        sources = [each for each in sources if each.timings]
        _check_one_environment(kernel, sources)

        from tunebase_server.analysis.picking.scoring import scored, shapes_of
        from tunebase_server.analysis.picking.table import table_of

        newest, problems_read = newest_problems(connection, sources, filters)
        table = table_of(newest)
    if (shapes := len(shapes_of(table))) < _FEWEST_SHAPES:
        raise HttpError(
            422,
            f"A heuristic is scored on shapes that it was not fitted on, so it needs timings on "
            f"{_FEWEST_SHAPES} different keys. Leaving out barred configs, there are timings on {shapes}.",
        )
    reports, rules, costs = {}, {}, {}
    for method in METHODS:
        reports[method], rule, costs[method] = scored(method, table, options)
        if rule:
            rules[method] = rule
    chosen = min(rules, key=costs.__getitem__) if options.rule == "best" else options.rule

    notes = left_out_note(table.incomparable)
    if table.specialized_by:
        notes.append(
            f"Problems of one key differ in {listed(list(table.specialized_by))}. The scores are for "
            "picks that are given those too; with the key alone, typical values are assumed."
        )
    if len(sources) > 1:
        notes.append(f"This is for {len(sources):,} kernels or revisions together.")
    if problems_read < (problems := sum(each.shapes for each in sources)):
        notes.append(f"Fitted on the latest {problems_read:,} of {problems:,} problems.")
    if table.barred:
        notes.append(f"Left out {len(table.barred):,} config(s) that are barred on some problem.")
    if table.configs_left_out:
        notes.append(f"Left out the {table.configs_left_out:,} configs that were furthest from winning.")
    if len(reports["set"].configs) == options.max_configs:
        notes.append(f"The set is held to {options.max_configs} config(s), so it may miss the goal.")
    label = sources[0].environment.label
    return Heuristic(kernel, label, len(table.keys), list(reports.values()), chosen, rules[chosen], notes)


def _check_one_environment(kernel: str, sources: list[KernelHistory]) -> None:
    labels = list({each.environment_id: each.environment.label for each in sources}.values())
    if not labels:
        raise HttpError(404, f"There are no timings of a kernel {kernel[:200]!r} that match.")
    if len(labels) > 1:
        raise HttpError(
            422, f"There are timings in several environments. Name a device or one of: {listed(labels)}"
        )


def _options(given: dict[str, str]) -> HeuristicOptions:
    usual = HeuristicOptions()
    rule, goal = given.get("rule", usual.rule), given.get("goal", str(usual.goal))
    if rule not in RULES:
        raise HttpError(422, f"rule is one of {', '.join(RULES)}.")
    if not re.fullmatch(r"[0-9]{1,2}(\.[0-9]{1,20})?", goal) or float(goal) < 1:
        raise HttpError(422, "goal is a slowdown of at least 1 and under 100, such as 1.05 for 5%.")
    depth = whole_number(given, "depth", _MOST_DEPTH) or usual.depth
    return HeuristicOptions(rule, whole_number(given, "max_configs", _MOST_CONFIGS), float(goal), depth)
