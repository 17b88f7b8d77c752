"""Prometheus metrics."""

import os
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from sqlalchemy import func, select

from tunebase._model.records import Receipt
from tunebase._model.searches import OUTCOMES
from tunebase_server.errors import Unavailable
from tunebase_server.http.fleet_metrics import FleetMetrics
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.schema import changes
from tunebase_server.storage.ingest.searches import StoredSearch

WORKERS_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"

# Not the default registry: a server may live inside a user's process, which has metrics of its own.
_registry = CollectorRegistry()
ProcessCollector(registry=_registry)
_results = Counter("tunebase_results", "Results received, by outcome.", ["outcome"], registry=_registry)
_accepted, _duplicates, _conflicts = map(_results.labels, ("accepted", "duplicate", "conflict"))
_searches = Counter("tunebase_searches", "Hooks' searches, by outcome.", ["outcome"], registry=_registry)
_spent = Counter("tunebase_tuning_seconds", "Time that searches took.", ["outcome"], registry=_registry)
_saved = Counter(
    "tunebase_tuning_saved_seconds", "Estimated time that searches saved.", ["outcome"], registry=_registry
)
# Each starts at 0, or Prometheus would miss its first increase.
_of_outcome = {name: [each.labels(name) for each in (_searches, _spent, _saved)] for name in OUTCOMES}
_requests = Histogram(
    "tunebase_request_seconds",
    "Time to answer a request.",
    ["method", "route", "status"],
    buckets=(0.002, 0.01, 0.05, 0.25, 1, 5, 30),
    registry=_registry,
)
_database_up = Gauge(
    "tunebase_database_up", "1 if the database answers.", registry=_registry, multiprocess_mode="mostrecent"
)
_stale_winners = Gauge(
    "tunebase_stale_winners",
    "Problems whose stored winner awaits a refresh.",
    registry=_registry,
    multiprocess_mode="mostrecent",
)


def count_results(receipt: Receipt) -> None:
    _accepted.inc(receipt.accepted)
    if receipt.duplicates or receipt.conflicts:
        _duplicates.inc(receipt.duplicates)
        _conflicts.inc(len(receipt.conflicts))


def count_search(search: StoredSearch) -> None:
    searches, spent, saved = _of_outcome[search.outcome]
    searches.inc(search.is_new)
    spent.inc(search.spent_s)
    saved.inc(search.saved_s)


def count_request(method: str, route: str, status: int, seconds: float) -> None:
    _requests.labels(method, route, status).observe(seconds)


def exposition(database: Database, fleet: FleetMetrics) -> bytes:
    up = False
    with suppress(Unavailable), database.reading() as connection:
        _stale_winners.set(connection.scalar(select(func.count(changes.c.problem_id.distinct()))) or 0)
        up = True
    _database_up.set(up)
    of_fleet = b""  # An old reading would pass for an all-clear.
    if up:
        with suppress(Unavailable):
            fleet.refresh()
            of_fleet = generate_latest(fleet)
    if WORKERS_FOLDER_VARIABLE not in os.environ:
        return generate_latest(_registry) + of_fleet
    of_all_workers = CollectorRegistry()
    MultiProcessCollector(of_all_workers)  # type: ignore[no-untyped-call]
    return generate_latest(of_all_workers) + of_fleet
