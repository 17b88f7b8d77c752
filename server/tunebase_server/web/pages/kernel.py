"""The page of one kernel: one revision, with figures of one of its environments."""

import textwrap
from dataclasses import replace
from typing import Any

import msgspec
from fastapi import APIRouter, Request, Response
from sqlalchemy import Connection

from tunebase._display.close_names import joined
from tunebase._display.labels import distinct_labels, environment_label, shortened
from tunebase._display.specializations import told_apart
from tunebase._display.values import pairs
from tunebase._model.records import JsonObject
from tunebase_server.analysis.config_syntax import SYNTAXES, config_text
from tunebase_server.analysis.measured import KernelHistory
from tunebase_server.analysis.shapes import members_text, shape_order, shared_members, shortest_texts, without
from tunebase_server.analysis.winners.winner import MOST_TIES
from tunebase_server.errors import HttpError
from tunebase_server.http.parameters import SEARCH_FILTERS
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.listings.items import Item
from tunebase_server.storage.listings.misses import ALL_EXCLUDED, are_all_excluded, misses, one_kernel
from tunebase_server.storage.reports import kernel_overview
from tunebase_server.storage.reports.kernel_failures import can_report_failures
from tunebase_server.storage.reports.kernel_overview import MOST_WINNERS
from tunebase_server.storage.reports.kernel_samples import NO_HASH, in_history, matching_histories
from tunebase_server.web.access import viewer
from tunebase_server.web.links import url
from tunebase_server.web.pages.kernel_parts import (
    carried,
    chosen_syntax,
    failures_context,
    kernel_titles,
    run_filter_text,
)
from tunebase_server.web.pages.kernels import TOTALS
from tunebase_server.web.rendering import filters_of, page, render
from tunebase_server.web.tables import TABLE_PARAMETERS, PageColumn, paged

router = APIRouter()

_WINNERS_A_PAGE = 20
_SHAPE_CHARS = 60
_HISTORIES = [
    PageColumn("kernel_hash", "Revision"),
    PageColumn("environment", "Environment", key=lambda row: row.environment.label),
    *TOTALS,
]
_WINNERS = [
    PageColumn("shape", "Shape", key=lambda winner: (shape_order(winner["key"]), winner["told_apart"])),
    PageColumn("environment", "Environment"),
    PageColumn("latency_ms", "Latency", numeric=True, hint="The median over runs"),
    PageColumn("spread_ms", "Spread", numeric=True, hint="The interquartile range"),
    PageColumn("speedup", "Speed-up", numeric=True, hint="Over the baseline"),
    PageColumn("runs", "Evidence"),
    PageColumn("config_hash", "Config"),
]


@router.get("/kernel")
async def kernel_page(request: Request) -> Response:
    filters = filters_of(request, SEARCH_FILTERS, own=["syntax"])
    # Stored filters cannot name the revision that has no hash.
    of_any_revision = replace(filters, named={"kernel": filters.named.get("kernel", [])})
    services = await viewer(request)
    return await services.answer(
        lambda each: render(request, "kernel.html", _context(request, each, filters)), of_any_revision
    )


@page(router, "/kernel/failures", "kernel_failures.html")
def failures_section(request: Request, connection: Connection) -> dict[str, Any]:
    filters = filters_of(request, SEARCH_FILTERS)
    _kernel_name(filters)
    if not (matching := matching_histories(connection, filters)):
        raise HttpError(404, "No results match.")
    return failures_context(request, connection, in_history(matching[0], filters), matching[0])


def _kernel_name(filters: Filters) -> str:
    if len(names := filters.named.get("kernel", ())) != 1:
        raise HttpError(422, "Name one kernel, as in /kernel?kernel=matmul.")
    return str(names[0])


def _context(request: Request, connection: Connection, filters: Filters) -> dict[str, Any]:
    name = one_kernel(connection, _kernel_name(filters))
    every = matching_histories(connection, Filters(named={"kernel": [name]}))
    if not every:
        lines = [ALL_EXCLUDED] if are_all_excluded(connection, filters) else misses(connection, filters)
        raise HttpError(404, joined(lines) or f"No kernel named {name[:100]!r} has results.")
    syntax = chosen_syntax(request)
    is_filtered = carried(request).keys() != {"kernel"}
    matching = matching_histories(connection, filters) if is_filtered else every
    # The table of revisions and environments offers the others, within the remaining filters.
    of_others = filters.without("kernel_hash", "environment")
    has_more = carried(request).keys() - {"kernel", "kernel_hash", "environment"}
    if of_others == filters:
        listed = matching
    else:
        listed = matching_histories(connection, of_others) if has_more else every
    labels = distinct_labels(sorted({each.environment.label for each in every}), environment_label)
    table = paged(request, "revisions", listed, _HISTORIES, size=10)
    context = {
        "kernel": name,
        "histories": table,
        "silent": [
            each
            for each in table.rows
            if not (each.failed or can_report_failures(connection, in_history(each, of_others)))
        ],
        "title": kernel_titles(connection, [name])[name],
        "carried": carried(request),
        "run_filters": run_filter_text(request),
        "revisions": [(each, each[:12]) for each in dict.fromkeys(s.kernel_hash or NO_HASH for s in every)],
        "environments": labels,
        "syntaxes": SYNTAXES,
        "totals": TOTALS,
        "no_hash": NO_HASH,
        "shown": None,
    }
    if matching:
        shown = matching[0]
        path, source = kernel_overview.path_and_source(connection, shown.kernel_id)
        context |= {
            "shown": shown,
            "others": sum(each.kernel_id == shown.kernel_id for each in matching) - 1,
            "of_other_revisions": sum(each.results for each in matching if each.kernel_id != shown.kernel_id),
            "failing_elsewhere": [each for each in matching[1:] if each.failed],
            **_sections(request, shown),
            "path": path,
            "source": source and textwrap.dedent(source),
            **_winners(request, connection, shown, filters, syntax),
        }
    return context | {"misses": [] if matching else misses(connection, filters)}


def _sections(request: Request, shown: KernelHistory) -> dict[str, str]:
    """The URLs of the sections. They name the revision and environment, which new results may change."""

    named = carried(request) | {
        "kernel": shown.kernel,
        "kernel_hash": shown.kernel_hash or NO_HASH,
        "environment": shown.environment.label,
    }
    of_tables = {
        name: value for name, value in request.query_params.items() if name.startswith(TABLE_PARAMETERS)
    }
    return {
        "heatmap_url": url("/charts/heatmap.json", named),
        "params_url": url("/charts/params.json", named),
        "failures_url": url("/kernel/failures", named | of_tables),
    }


def _winners(
    request: Request, connection: Connection, shown: KernelHistory, filters: Filters, syntax: str | None
) -> dict[str, Any]:
    found = kernel_overview.winners_of(connection, shown.kernel_id, filters)
    cut = f"These are the winners of the {MOST_WINNERS:,} newest shapes. Filter by shape to see the others."
    winners = [
        winner | {name: msgspec.json.decode(winner[name] or "null") for name in ("key", "specialization")}
        for winner in found[:MOST_WINNERS]
    ]
    for winner, text in zip(winners, told_apart(winners), strict=True):
        winner["told_apart"] = text
    keys = list({winner["problem_id"]: winner["key"] for winner in winners}.values())
    shared = shared_members(keys)
    unused = {"speedup"} if all(winner["speedup"] is None for winner in winners) else set()
    unused |= {"environment"} if len({winner["environment"] for winner in winners}) == 1 else set()
    table = paged(request, "winners", winners, _WINNERS, sort="shape", size=_WINNERS_A_PAGE)
    shapes = _shape_texts([without(winner["key"], shared) for winner in table.rows])
    completed = zip(kernel_overview.completed(connection, table.rows), shapes, strict=True)
    rows = [_spelled(winner, syntax) | {"shape": shape} for winner, shape in completed]
    return {
        "winners": replace(table, rows=rows, columns=[each for each in _WINNERS if each.name not in unused]),
        "unused": unused,
        "most_ties": MOST_TIES,
        "winner_notes": [f"Every shape has {members_text(shared)}."] * bool(shared)
        + [cut] * (len(found) > MOST_WINNERS),
    }


def _shape_texts(keys: list[JsonObject]) -> list[str]:
    """A long key, such as Inductor's, keeps the members that tell it from the others."""
    return [
        whole if len(whole := pairs(key)) <= _SHAPE_CHARS else shortened(short, 2 * _SHAPE_CHARS)
        for key, short in zip(keys, shortest_texts(keys), strict=True)
    ]


def _spelled(winner: Item, syntax: str | None) -> Item:
    config, ties = map(msgspec.json.decode, (winner["config"], winner["ties"]))
    return winner | {
        "source": config_text(config, winner["tuners"], syntax),
        "ties": [tie | {"source": config_text(tie["config"], winner["tuners"], syntax)} for tie in ties],
    }
