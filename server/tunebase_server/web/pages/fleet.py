"""The Fleet page."""

from typing import Any

from fastapi import APIRouter, Request
from sqlalchemy import Connection

from tunebase._display import values
from tunebase._model.searches import OUTCOMES
from tunebase_server.charts.arrivals import arrivals
from tunebase_server.http.parameters import SEARCH_FILTERS
from tunebase_server.http.recent_window import read_window
from tunebase_server.storage.db.excluded import Counted, Window
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.db.old_reports import pruned_before_us
from tunebase_server.storage.db.times import from_us, now_us
from tunebase_server.storage.listings.misses import misses
from tunebase_server.storage.listings.searches import REPORT_FILTERS
from tunebase_server.storage.reports.compare.hosts import compare_hosts
from tunebase_server.storage.reports.fleet import fleet
from tunebase_server.storage.reports.jobs import MOST_SUMMED, savings
from tunebase_server.web.rendering import filters_of, page
from tunebase_server.web.tables import PageColumn, paged

router = APIRouter()

_WHO = (PageColumn("host", "Host"), PageColumn("device", "GPU"), PageColumn("uuid", "UUID"))
_GPUS = (
    *_WHO,
    PageColumn("driver", "Driver"),
    PageColumn("runs", "Runs", numeric=True),
    PageColumn("results", "Results", numeric=True),
    PageColumn("failure_share", "Failed", numeric=True),
    PageColumn("last_report", "Last report", numeric=True),
)
_SLOW = (
    *_WHO,
    PageColumn("verdict", "Verdict"),
    PageColumn("slowdown", "Against peers", numeric=True, hint="The median of its latencies over its peers'"),
    PageColumn("low_quartile", "Middle half", numeric=True),
    PageColumn("configs", "Configs", numeric=True),
    PageColumn("peers", "Peers", numeric=True),
    PageColumn("last_timed_at", "Timed", numeric=True),
)


@page(router, "/", "fleet.html")
def fleet_page(request: Request, connection: Connection) -> dict[str, Any]:
    filters = filters_of(request, SEARCH_FILTERS, own=("window",))
    read_window(request.query_params.get("window"))
    found = fleet(connection, filters)
    results = sum(gpu.results for gpu in found.gpus)
    has_exclusions = Counted.of(connection).has_exclusions
    return {
        "is_empty": not (found.gpus or has_exclusions) and filters == Filters(),
        "has_exclusions": has_exclusions,
        "has_tokens": request.app.state.services.authorizer.has_tokens,
        "misses": [] if found.gpus else misses(connection, filters),
        "fleet": found,
        "hosts": len({gpu.host for gpu in found.gpus} - {None}),
        "devices": len({gpu.device for gpu in found.gpus} - {None}),
        "results": results,
        "failure_share": sum(gpu.failed for gpu in found.gpus) / results if results else None,
        "arrivals": arrivals(found),
        "gpus": paged(request, "gpus", found.gpus, _GPUS, "-last_report", size=25),
    }


@page(router, "/fleet/savings", "fleet_savings.html")
def savings_section(request: Request, connection: Connection) -> dict[str, Any]:
    filters = filters_of(request, SEARCH_FILTERS, own=("window",))
    window = read_window(request.query_params.get("window"))
    given = {name: wanted for name, wanted in filters.named.items() if name in REPORT_FILTERS}
    if filters != Filters(given):
        return {"applies": False}
    since_us, mark_us = now_us() - window.seconds * 10**6, pruned_before_us(connection)
    found = savings(connection, Filters(given, window=Window(since_us)))
    return {
        "applies": True,
        "given": given,
        "window": window,
        "total": found,
        "pruned_before": from_us(mark_us) if mark_us is not None and since_us < mark_us else None,
        "truncated": found.searches == MOST_SUMMED,
        "counts": [(f"Searches {name}", values.count(found.outcomes.get(name, 0))) for name in OUTCOMES],
    }


@page(router, "/fleet/slow", "slow_gpus.html")
def slow_gpus(request: Request, connection: Connection) -> dict[str, Any]:
    filters = filters_of(request, SEARCH_FILTERS, own=("window",))
    compared = compare_hosts(connection, filters, window=read_window(request.query_params.get("window")))
    suspects = [peer for peer in compared.items if peer.verdict in ("slow", "unclear")]
    return {
        "compared": compared,
        "judged": sum(peer.slowdown is not None for peer in compared.items),
        "slow": paged(request, "slow", suspects, _SLOW, "-slowdown", size=10),
    }
