"""The route that fits and scores ways of picking a config with no timing."""

import asyncio
import re

from fastapi import APIRouter, Request, Response
from starlette.datastructures import QueryParams

from tunebase._display.values import counted
from tunebase._heuristic.nearness import kind_of
from tunebase._heuristic.pick_file import GENERATED_VERSION, VERSION
from tunebase_server.analysis.comparable import left_out_note
from tunebase_server.analysis.measured import KernelHistory
from tunebase_server.analysis.picking.heuristic import GOAL_OF_SET, RULES, Heuristic, HeuristicOptions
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
from tunebase_server.storage.reports.measurements import models_of, traits_of

router = APIRouter(prefix="/v1", tags=["Analysis"])

_MOST_CONFIGS = 1000
_MOST_DEPTH = 8
_FILTERS = PROBLEM_FILTERS | ENVIRONMENT_FILTERS
_OPTIONS = {
    "kernel": "The kernel's name, or a pattern with * and ? for several kernels. Required.",
    "rule": f"The rule to return: {', '.join(RULES)}. By default the one that scores best.",
    "max_configs": "The most configs that any method may use.",
    "goal": "The slowdown within which the smallest set must bring every problem. By default 1.1, or "
    "1.05 with rule=set.",
    "depth": f"The depth of the small tree, up to {_MOST_DEPTH}. By default 3.",
    "model": "Score on the problems of this model, and fit on the others. By default, cross-validate.",
    "rule_version": "The newest form of rule that the caller reads: 1, or 2 to learn from the traits of "
    "Inductor's generated kernels and clamp their blocks. By default 1, or 2 with `model`.",
}
_EXAMPLE = {
    "kernel": "matmul",
    "environment": "NVIDIA H100 80GB HBM3, triton 3.6",
    "problems": 64,
    "methods": [],
    "chosen": "learned",
    "rule": {"format": "tunebase-rule", "version": 1},
    "notes": [],
    "model": None,
    "fitted_on": 64,
    "goal": 1.1,
}


@router.get(
    "/heuristic",
    **operation("read", Heuristic, _EXAMPLE, filters=_FILTERS | _OPTIONS),
)
async def read_heuristic(request: Request) -> Response:
    """The best single config, a small set, a small tree and a learned rule, scored on held-out problems."""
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

        from tunebase_server.analysis.picking.choosing import chosen_rule
        from tunebase_server.analysis.picking.table import table_of

        is_generated = all(kind_of(each.kernel) for each in sources)
        newest, problems_read = newest_problems(connection, sources, filters)
        traits = None
        if is_generated and options.rule_version >= GENERATED_VERSION:
            read = list(newest)
            newest = iter(read)
            # Older logs give no size hints by axis.
            if any("x" in each.key for each in read):
                traits = traits_of(connection, [each.problem_id for each in read])
        table = table_of(newest, traits)
        of_model: set[int] = set()
        if options.model is not None:
            models = models_of(connection, [each.problem_id for each in table.origins])
            if not (of_model := models.get(options.model, set())):
                others = f"The models are: {listed(list(models))}" if models else "No run names a model."
                raise HttpError(
                    422, f"No timed problem belongs to the model {options.model[:200]!r}. {others}"
                )
    scores, chosen, rule, fitted_on, notes = chosen_rule(table, options, of_model)

    notes += left_out_note(table.incomparable)
    if is_generated and options.rule_version < GENERATED_VERSION:
        notes.append(
            "This rule ignores the traits of Inductor's kernels, and does not limit block sizes to fit "
            "them. Upgrade the client, or ask for rule_version=2."
        )
    if traits is not None and (bare := sum("num_load" not in key for key in table.keys)):
        notes.append(
            f"{bare:,} of {len(table.keys):,} problems have only size hints and dtypes to learn from."
        )
    if unusable := problems_read - len(table.keys):
        notes.append(f"Left out {unusable:,} of {problems_read:,} problems, which have no usable timing.")
    if table.specialized_by:
        notes.append(
            f"Problems of one key differ in {listed(list(table.specialized_by))}. The scores assume that "
            "`pick` is given those members too. With the key alone, it assumes typical values."
        )
    if len(sources) > 1:
        notes.append(f"The problems come from {len(sources):,} kernels or revisions, which share one rule.")
    if problems_read < (problems := sum(each.shapes for each in sources)):
        notes.append(f"Fitted on the latest {problems_read:,} of {problems:,} problems.")
    if table.barred:
        notes.append(
            f"Left out {counted(len(table.barred), 'config that is', 'configs that are')} barred on some "
            "problem."
        )
    if table.configs_left_out:
        notes.append(f"Left out the {counted(table.configs_left_out, 'config')} furthest from winning.")
    if len(scores["set"].configs) == options.max_configs:
        notes.append(
            f"The set is limited to {counted(len(scores['set'].configs), 'config')}, so it may miss the goal."
        )
    label = sources[0].environment.label
    rule |= {"kernel": kernel, "environment": label}
    methods = list(scores.values())
    return Heuristic(
        kernel, label, len(table.keys), methods, chosen, rule, notes, options.model, fitted_on, options.goal
    )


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
    rule = given.get("rule", usual.rule)
    goal = given.get("goal", str(GOAL_OF_SET if rule == "set" else usual.goal))
    if rule not in RULES:
        raise HttpError(422, f"rule is one of {', '.join(RULES)}.")
    if not re.fullmatch(r"[0-9]{1,2}(\.[0-9]{1,20})?", goal) or float(goal) < 1:
        raise HttpError(422, "goal is a slowdown of at least 1 and under 100, such as 1.05 for 5%.")
    depth = whole_number(given, "depth", _MOST_DEPTH) or usual.depth
    model, most = given.get("model"), whole_number(given, "max_configs", _MOST_CONFIGS)
    version = whole_number(given, "rule_version", 1000) or (VERSION if model is None else GENERATED_VERSION)
    return HeuristicOptions(rule, most, float(goal), depth, model, version)
