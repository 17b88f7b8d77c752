"""The page of one problem: every config that was tried on it in one environment, best first."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from fastapi import APIRouter, Request, Response
from sqlalchemy import Connection

from tunebase._display.shapes import shape_of
from tunebase._model.records import FAILURES, JsonObject
from tunebase_server.analysis.config_syntax import config_text
from tunebase_server.analysis.config_values import spelled, token, unset_token
from tunebase_server.analysis.measured import KernelHistory
from tunebase_server.analysis.shapes import hidden_members
from tunebase_server.analysis.winners.ranking import RankedTrial
from tunebase_server.errors import HttpError
from tunebase_server.http.parameters import SEARCH_FILTERS
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.reports import problem_ranking as stored
from tunebase_server.storage.reports.histories import histories
from tunebase_server.storage.reports.kernel_failures import FailedResult, silent_sources
from tunebase_server.storage.reports.kernel_samples import NO_HASH
from tunebase_server.storage.reports.problem_ranking import ProblemRanking, Resources, StoredProblem
from tunebase_server.web.access import viewer
from tunebase_server.web.links import url
from tunebase_server.web.pages.kernel_parts import (
    carried,
    chosen_syntax,
    failures_context,
    kernel_titles,
    run_filter_text,
)
from tunebase_server.web.rendering import filters_of, render
from tunebase_server.web.tables import PageColumn, paged

router = APIRouter()

_ID = re.compile("[0-9]{1,18}")
_RESOURCES = {"registers": "Registers", "spills": "Spills", "shared_bytes": "Shared memory"}
_RULINGS = [
    PageColumn("ruling", "Ruling"),
    PageColumn("reason", "Reason"),
    PageColumn("made_us", "Made"),
    PageColumn("config_id", "Config"),
]


class _ConfigRow(NamedTuple):
    trial: RankedTrial
    config: JsonObject
    # Each setting's name and value, and whether the winner has another value. None is a missing setting.
    settings: list[tuple[str, Any, bool]]
    resources: Resources
    failures: list[FailedResult]


@router.get("/problems/{problem_id}")
async def problem_page(request: Request, problem_id: str) -> Response:
    services = await viewer(request)
    environment_id = request.query_params.get("in") or None
    if not all(map(_ID.fullmatch, (problem_id, environment_id or "0"))):
        raise HttpError(404, "There is no such problem.")
    filters = filters_of(request, SEARCH_FILTERS, own=["in", "config", "syntax"])
    of_problem = stored.of_problem(int(problem_id))

    def refresh() -> None:
        with services.database.reading() as connection:
            ids = stored.environment_ids(connection, int(problem_id))
        services.refresher.refresh_pairs([(each, int(problem_id)) for each in ids])

    def show(connection: Connection) -> Response:
        if not (problem := stored.stored_problem(connection, int(problem_id))):
            raise HttpError(404, "There is no such problem.")
        every = sorted(histories(connection, *of_problem), key=lambda each: -each.results)
        shown = next(
            (h for h in every if not environment_id or h.environment_id == int(environment_id)), None
        )
        of_shown = stored.of_pair((shown.environment_id, problem.id)) if shown else of_problem
        context = _heading(request, connection, problem, shown) | {
            "environments": every,
            "exclusions": stored.exclusions_in_force(connection, of_shown),
            "most_exclusions": stored.MOST_EXCLUSIONS,
        }
        if shown:
            context |= _ranking(request, connection, problem, shown, filters)
        return render(request, "problem.html", context)

    await services.on_reader(refresh)
    return await services.answer(show)


def _heading(
    request: Request, connection: Connection, problem: StoredProblem, shown: KernelHistory | None
) -> dict[str, Any]:
    named = carried(request) | {"kernel": problem.kernel, "kernel_hash": problem.kernel_hash or NO_HASH}
    named |= {"environment": shown.environment.label} if shown else {}
    of_shape = {f"key.{name}": spelled(value) for name, value in list(problem.key.items())[:16]}
    return {
        "problem": problem,
        "shown": shown,
        "title": kernel_titles(connection, [problem.kernel])[problem.kernel],
        "shape": shape_of(problem.key, problem.specialization),
        "kernel_page": url("/kernel", named, syntax=chosen_syntax(request)),
        "runs_page": url("/runs", named | of_shape, kernel_hash=problem.kernel_hash),
        "run_filters": run_filter_text(request),
    }


def _ranking(
    request: Request, connection: Connection, problem: StoredProblem, shown: KernelHistory, filters: Filters
) -> dict[str, Any]:
    pair = shown.environment_id, problem.id
    found = stored.problem_ranking(connection, pair)
    decision = found.decided.winner if found.decided else None
    winner = found.trials[0] if decision else None
    table = paged(request, "configs", found.trials, _columns(found), sort="rank")
    ruled = stored.rulings_in_force(connection, problem, pair[0], found.decided) if found.decided else []
    rulings = paged(request, "rulings", ruled, _RULINGS, size=20)
    wanted = request.query_params.get("config")
    picked = [each for each in found.trials if wanted and each.config_hash.startswith(wanted)][:1]
    on_page = [*found.trials[:1], *picked, *table.rows]
    configs = stored.decoded_configs(connection, {each.config_id for each in (*on_page, *rulings.rows)})
    shared = hidden_members([configs[each] for each in {trial.config_id for trial in on_page}])

    narrowed = [*stored.of_pair(pair), *filters.without("device", "environment").of_runs()]
    of_runs = histories(connection, *narrowed) if run_filter_text(request) else [shown]
    failing = failures_context(request, connection, narrowed, of_runs[0] if of_runs else None)

    def rows(trials: Sequence[RankedTrial]) -> list[_ConfigRow]:
        best = configs[winner.config_id] if winner else None
        return [
            _ConfigRow(
                trial,
                configs[trial.config_id],
                _settings(configs[trial.config_id], best, shared),
                found.resources.get(trial.config_id, Resources()),
                [each for each in failing["failures"].read if each.config_id == trial.config_id],
            )
            for trial in trials
        ]

    return failing | {
        "ranking": found,
        "decision": decision,
        "winner": winner,
        "configs": replace(table, rows=rows(table.rows)),
        "picked": rows(picked),
        "is_not_tried": bool(wanted and not picked),
        "shared": shared,
        "rulings": rulings,
        "reasons": {each.config_id: each.reason for each in ruled},
        "stored_configs": configs,
        "spell": lambda config: config_text(config, found.tuners, chosen_syntax(request)),
        "hidden_losers": silent_sources(connection, stored.of_pair(pair)).on_losers,
        "failed_configs": sum(each.standing.status in FAILURES for each in found.trials),
        "most_for_resources": stored.MOST_RESULTS_FOR_RESOURCES,
    }


def _columns(found: ProblemRanking) -> list[PageColumn]:
    def resource(name: str) -> PageColumn:
        def of(trial: RankedTrial) -> int | None:
            return getattr(found.resources.get(trial.config_id), name, None)

        return PageColumn(name, _RESOURCES[name], numeric=True, key=of)

    return [
        PageColumn("rank", "Rank", numeric=True),
        PageColumn("latency_ms", "Latency", numeric=True, hint="The median over runs"),
        PageColumn("gap", "Gap", numeric=True, hint="How much slower than the winner, within one stage"),
        PageColumn("status", "Outcome", key=lambda trial: trial.standing.status),
        PageColumn("runs", "Runs", numeric=True, key=lambda trial: trial.standing.runs, hint="That timed it"),
        *map(resource, _RESOURCES if found.resources else ()),
        PageColumn("config_hash", "Config"),
    ]


def _settings(config: JsonObject, best: JsonObject | None, shared: JsonObject) -> list[tuple[str, Any, bool]]:
    def value_in(each: JsonObject, name: str) -> str:
        return unset_token(name) if each.get(name) is None else token(each[name])

    best = config if best is None else best
    # Choices of different backends have no settings in common, so the winner's are not missing here.
    # Others take the winner's order, so that each setting stands under the same one of the row above.
    names = best | config if config.get("backend") == best.get("backend") else config
    marked = ((name, config.get(name), value_in(config, name) != value_in(best, name)) for name in names)
    return [each for each in marked if each[0] not in shared and (each[0] in config or each[2])]
