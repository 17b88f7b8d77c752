"""Which results are excluded, as SQL conditions. Winners and analyses read only those that count.

An exclusion names a host or a run, and a window of time. Nothing is written on the results, so it also holds
for those that arrive later. Where nothing is excluded, `Counted` adds nothing to a query.
"""

from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    Case,
    ColumnElement,
    Connection,
    FromClause,
    case,
    cast,
    exists,
    func,
    or_,
    select,
    union_all,
)
from sqlalchemy import literal_column as sql

from tunebase._model.records import FAILURES
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.schema import (
    exclusions,
    exempt_runs,
    pruned_results,
    results,
    run_problems,
    runs,
)

Condition = ColumnElement[bool]
Id = ColumnElement[Any]

_run, _result, _part = runs.alias("covered_run"), results.alias("own_result"), run_problems.alias("own_part")
_record = pruned_results.alias("own_record")
_NAMED_RUNS = union_all(
    *(
        select(_run.c.id).where(own.in_(select(named).correlate(None))).correlate(None)
        for own, named in ((_run.c.host, exclusions.c.host), (_run.c.uuid, exclusions.c.run_uuid))
    )
)
# What each of the running counts in `run_problems` counts.
_COUNTS = {
    "outcomes": _result.c.status != sql("'unfinished'"),
    "ok": _result.c.status == sql("'ok'"),
    "failed": _result.c.status.in_(sorted(FAILURES)),
}


class Window(NamedTuple):
    """From `since_us` up to but not including `before_us`. None is an open end."""

    since_us: int | None = None
    before_us: int | None = None

    def holds(self, time_us: int) -> bool:
        return (self.since_us is None or time_us >= self.since_us) and (
            self.before_us is None or time_us < self.before_us
        )

    def on(self, time_us: Id) -> list[Condition]:
        since = [] if self.since_us is None else [time_us >= self.since_us]
        return since + ([] if self.before_us is None else [time_us < self.before_us])

    def meets(self, span: FromClause) -> list[Condition]:
        """On `run_problems` or `pruned_results`: the span of a row's times reaches into the window."""
        since, before = Window(since_us=self.since_us), Window(before_us=self.before_us)
        return since.on(span.c.latest_us) + before.on(span.c.earliest_us)


def result_time(result: FromClause = results) -> ColumnElement[int]:
    """When a result was measured, or else when it arrived."""
    return func.coalesce(result.c.measured_us, result.c.received_us)


# Stands for `result_time` in a run that has no results.
RUN_TIME = func.coalesce(runs.c.started_us, runs.c.received_us)


def covers(run: FromClause = runs) -> Condition:
    """Joins `exclusions` to the runs that they name."""
    is_exempt = exists().where(
        exempt_runs.c.exclusion_id == exclusions.c.id, exempt_runs.c.run_uuid == run.c.uuid
    )
    names_it = or_(exclusions.c.host == run.c.host, exclusions.c.run_uuid == run.c.uuid)
    return names_it & ~is_exempt.correlate_except(exempt_runs)


def has_exclusion(run_id: Id, *more: Condition) -> Condition:
    found = exists().where(_run.c.id == run_id, covers(_run), *more).correlate_except(_run, exclusions)
    # IS TRUE keeps this a test. As a join, it could change the plan of the query around it.
    return found.is_(True).self_group()


def is_excluded(result: FromClause = results) -> Condition:
    return is_excluded_at(result.c.run_id, result_time(result))


def is_excluded_at(run_id: Id, time_us: Id) -> Condition:
    return _has_exclusion_over(run_id, time_us, time_us)


def _has_exclusion_over(run_id: Id, begun_by_us: Id, lasting_to_us: Id) -> Condition:
    since, before = exclusions.c["since_us", "before_us"]
    has_begun, lasts = since.is_(None) | (begun_by_us >= since), before.is_(None) | (lasting_to_us < before)
    return has_exclusion(run_id, has_begun, lasts)


def _by_span(part: FromClause, untouched: Any, all_excluded: Any, otherwise: Any) -> Case[Any]:
    """Single results are read only where an exclusion begins or ends within the span of the part's times."""
    run_id, earliest_us, latest_us = part.c["run_id", "earliest_us", "latest_us"]
    return case(
        (~_has_exclusion_over(run_id, latest_us, earliest_us), untouched),
        (_has_exclusion_over(run_id, earliest_us, latest_us), all_excluded),
        else_=otherwise,
    )


def _if_named(run_id: Id, then: Id, otherwise: Any) -> Case[Any]:
    """Over many rows, listing the runs that exclusions name is quicker than asking about each row's run."""
    return case((run_id.in_(_NAMED_RUNS), then), else_=otherwise)


def by_exclusions(untouched: Id, all_excluded: Id, otherwise: Id) -> Case[Any]:
    """One of three values for a row of `run_problems`, by how much of its span of time is excluded."""
    by_span = _by_span(run_problems, untouched, all_excluded, otherwise)
    return _if_named(run_problems.c.run_id, by_span, untouched)


def exclusions_stamp(connection: Connection) -> tuple[int, ...]:
    """For caches: it differs whenever the exclusions do, as no row is updated and no id is used again."""
    exempt = select(func.count()).select_from(exempt_runs).scalar_subquery()
    query = select(func.count(), func.coalesce(func.max(exclusions.c.id), 0), exempt)
    return tuple(connection.execute(query).one())


def excluded_windows(connection: Connection, run_ids: Collection[int]) -> dict[int, list[Window]]:
    """By run id, for those of the runs that have any. A result is excluded if one holds its `result_time`."""
    found = defaultdict(list)
    if run_ids and Counted.of(connection).has_exclusions:
        query = select(runs.c.id, *exclusions.c["since_us", "before_us"])
        for run_id, *window in connection.execute(query.where(bulk.among(runs.c.id, run_ids), covers())):
            found[run_id].append(Window(*window))
    return dict(found)


class Counted(NamedTuple):
    """What is left without the excluded results: `query.where(*Counted.of(connection).results())`."""

    has_exclusions: bool

    @classmethod
    def of(cls, connection: Connection) -> "Counted":
        return cls(connection.exec_driver_sql("SELECT 1 FROM exclusions LIMIT 1").first() is not None)

    def results(self, result: FromClause = results) -> list[Condition]:
        return [_if_named(result.c.run_id, ~is_excluded(result), True)] if self.has_exclusions else []

    def run_problems(self, part: FromClause = run_problems, *, among_few: bool = False) -> list[Condition]:
        """The rows of `run_problems` that have a result left. A query that checks only few should say so."""
        if not self.has_exclusions:
            return []
        has_one = exists().where(*_of_part(part), ~is_excluded(_result)).correlate_except(_result)
        is_left = _record.c.last_counted_us.is_not(None)
        has_a_pruned_one = exists().where(*_of_part(part, _record), is_left).correlate_except(_record)
        counts = _by_span(part, True, False, has_one | has_a_pruned_one)
        return [counts if among_few else _if_named(part.c.run_id, counts, True)]

    def runs(self, run_id: Id = runs.c.id) -> list[Condition]:
        """The runs that no exclusion names, or that have a result left."""
        if not self.has_exclusions:
            return []
        return [or_(~has_exclusion(run_id), *self._with_a_part(_part.c.run_id == run_id))]

    def environments(self, environment_id: Id) -> list[Condition]:
        if not self.has_exclusions:
            return []
        own = runs.alias("own_run")
        return [
            exists().where(own.c.environment_id == environment_id, *self.runs(own.c.id)).correlate_except(own)
        ]

    def problems(self, problem_id: Id) -> list[Condition]:
        return self._with_a_part(_part.c.problem_id == problem_id)

    def kernels(self, kernel_id: Id) -> list[Condition]:
        return self._with_a_part(_part.c.kernel_id == kernel_id)

    def total(self, name: str) -> ColumnElement[int]:
        """`outcomes`, `ok`, `failed` or `last_received_us` of a row of `run_problems`."""
        part = run_problems
        if not self.has_exclusions:
            return part.c[name]
        if name in _COUNTS:
            gone = select(func.count()).where(*_of_part(part), _COUNTS[name], is_excluded(_result))
            pruned = _of_records(cast(func.sum(_record.c[f"excluded_{name}"]), BigInteger), part)
            left = part.c[name] - gone.correlate_except(_result).scalar_subquery() - func.coalesce(pruned, 0)
        else:
            last = select(func.max(_result.c.received_us)).where(*_of_part(part), ~is_excluded(_result))
            raw = last.correlate_except(_result).scalar_subquery()
            pruned = _of_records(func.max(_record.c.last_counted_us), part)
            left = case((pruned > raw, pruned), else_=func.coalesce(raw, pruned, part.c[name]))
        return by_exclusions(part.c[name], sql("0") if name in _COUNTS else part.c[name], left)

    def _with_a_part(self, is_own: Condition) -> list[Condition]:
        if not self.has_exclusions:
            return []
        return [exists().where(is_own, *self.run_problems(_part, among_few=True)).correlate_except(_part)]


def _of_part(part: FromClause, table: FromClause = _result) -> tuple[Condition, Condition]:
    return table.c.problem_id == part.c.problem_id, table.c.run_id == part.c.run_id


def _of_records(aggregate: ColumnElement[int], part: FromClause) -> ColumnElement[int]:
    """Over the records of the part's pruned results."""
    return select(aggregate).where(*_of_part(part, _record)).correlate_except(_record).scalar_subquery()
