"""Finds results by their time of arrival. An index on that would slow ingest, so the runs' counts lead."""

from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, exists, func, literal, select, tuple_
from sqlalchemy import literal_column as sql

from tunebase_server.storage.db.filters import Condition, Filters
from tunebase_server.storage.db.schema import results, run_problems, runs
from tunebase_server.storage.listings import items
from tunebase_server.storage.listings.listing import After
from tunebase_server.storage.listings.paging import ItemPage, read_page
from tunebase_server.storage.listings.result_pages import ResultFinder

SUPERSEDED: items.Members = {name: items.RESULT[name] for name in ("run_id", "seq", "received_at")}


class Arrived(NamedTuple):
    """From `since_us` on, and before `until_us`."""

    since_us: int
    until_us: int


class ArrivedFinder(ResultFinder):
    def __init__(self, connection: Connection, filters: Filters, arrived: Arrived) -> None:
        super().__init__(connection, filters)
        self._arrived = arrived

    def _results(self, run_ids: list[int], resumes: list[Condition], limit: int) -> Select[Any]:
        since_us, until_us = self._arrived
        in_time = [results.c.received_us >= since_us, results.c.received_us < until_us]
        return super()._results(run_ids, [*resumes, *in_time], limit)

    def _candidate_runs(self) -> Select[Any]:
        query, since_us = super()._candidate_runs(), self._arrived.since_us
        return query.where(_got_results_since(query.selected_columns[0], since_us)) if since_us else query


def superseded_page(connection: Connection, since_us: int, after: After, limit: int) -> ItemPage:
    """The unfinished results from before this time, whose first outcome has arrived since."""
    later = results.alias("later")
    outcome = exists().where(
        *(later.c[name] == results.c[name] for name in ("problem_id", "run_id", "config_id")),
        later.c.seq > results.c.seq,
        later.c.status != sql("'unfinished'"),
    )
    order = (results.c.run_id, results.c.seq)
    query = select(*SUPERSEDED.values(), *order).where(
        runs.c.id == results.c.run_id,
        _got_results_since(runs.c.id, since_us),
        results.c.status == sql("'unfinished'"),
        results.c.status != sql("'ok'"),  # For the index of failures.
        results.c.received_us < since_us,
        outcome,
        ~outcome.where(later.c.received_us < since_us),
    )
    if after:
        query = query.where(tuple_(*order) > tuple_(*map(literal, after)))
    return read_page(connection, SUPERSEDED, query.order_by(*order), limit)


def _got_results_since(run_id: ColumnElement[Any], since_us: int) -> Condition:
    # As a join, Postgres may read all the counts again for each page.
    counts = run_problems.alias()
    latest = select(func.max(counts.c.last_received_us)).where(counts.c.run_id == run_id)
    return latest.scalar_subquery() >= since_us
