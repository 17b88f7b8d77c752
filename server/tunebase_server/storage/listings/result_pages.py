"""Pages of results, in the order of their runs and then their seq.

One query with every filter would leave both planners free to scan or sort millions of rows. So the runs that
can match are found first, in small tables, and the results are then read a few runs at a time.
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

from sqlalchemy import Connection, Select, exists, select

from tunebase_server.storage.db.config_runs import has_any
from tunebase_server.storage.db.excluded import Counted, has_exclusion
from tunebase_server.storage.db.filters import Condition, Filters
from tunebase_server.storage.db.schema import (
    config_runs,
    configs,
    kernels,
    problems,
    results,
    run_problems,
    runs,
)
from tunebase_server.storage.listings import items
from tunebase_server.storage.listings.listing import After
from tunebase_server.storage.listings.paging import ItemPage, Rows, page_of, rows_of

_MOST_RUNS_AT_ONCE = 512
# Up to this many matching kernels, problems or configs are looked up once, and then named in each query.
_FEW = 500


def results_page(connection: Connection, filters: Filters, after: After, limit: int) -> ItemPage:
    finder = ResultFinder(connection, filters)
    shaped = partial(_as_items, finder.counted.has_exclusions)
    return page_of(items.RESULT, finder.rows(after, limit + 1, shaped), limit)


def _as_items(has_exclusions: bool, found: Select[Any]) -> Select[Any]:
    page = found.subquery()
    order = (page.c.run_id, page.c.seq)
    members = items.result_members(page, has_exclusions)
    return select(*members.values(), *order).select_from(items.result_tables(page)).order_by(*order)


class ResultFinder:
    def __init__(self, connection: Connection, filters: Filters) -> None:
        self.counted = Counted.of(connection)
        self._connection = connection
        self._filters = filters
        self._problem_ids = self._few(
            select(problems.c.id),
            filters.names_members and filters.on_problem(problems.c.id),
        )
        self._config_ids = self._few(select(configs.c.id), filters.of_configs())
        # Given a name alone, Postgres walks through every run's problems to find the kernel's.
        self._kernel_ids = self._few(select(kernels.c.id), self._problem_ids is None and filters.of_kernels())

    def rows(self, after: After, wanted: int, shaped: Callable[[Select[Any]], Select[Any]]) -> Rows:
        """`shaped` turns a query for whole rows of `results` into one for the columns that are wanted."""
        if [] in (self._kernel_ids, self._problem_ids, self._config_ids):
            return
        for run_ids in self._runs(after[0] if after else 0):
            resumes = [results.c.seq > after[1]] if after and run_ids == [after[0]] else []
            query = shaped(self._results(run_ids, resumes, wanted))
            with closing(rows_of(self._connection, query, wanted)) as rows:
                for row in rows:
                    wanted -= 1
                    yield row

    def _runs(self, first: int) -> Iterator[list[int]]:
        """Runs that may have matches, from `first` on: one to start with, then ever more at a time."""
        query, count = self._candidate_runs(), 1
        run_id = query.selected_columns[0]
        while run_ids := list(self._connection.scalars(query.where(run_id >= first).limit(count))):
            yield run_ids
            first, count = run_ids[-1] + 1, min(4 * count, _MOST_RUNS_AT_ONCE)

    def _results(self, run_ids: list[int], resumes: list[Condition], limit: int) -> Select[Any]:
        filters = self._filters
        conditions = [results.c.run_id.in_(run_ids), *resumes, *filters.of_results(), items.IS_VISIBLE]
        conditions += [*filters.in_window(), *filters.of_exclusion(self.counted)]
        if self._problem_ids:
            conditions.append(results.c.problem_id.in_(self._problem_ids))
        elif on_problem := self._on_run_problems():
            of_runs = select(run_problems.c.problem_id).where(run_problems.c.run_id.in_(run_ids), *on_problem)
            # IS TRUE keeps this a test. As a join, Postgres may read the runs again for each problem.
            conditions.append(results.c.problem_id.in_(of_runs).is_(True))
        if self._config_ids:
            conditions.append(results.c.config_id.in_(self._config_ids))
        elif filters.config:
            conditions.append(exists().where(configs.c.id == results.c.config_id, *filters.of_configs()))
        return results.select().where(*conditions).order_by(results.c.run_id, results.c.seq).limit(limit)

    def _candidate_runs(self) -> Select[Any]:
        filters = self._filters
        of_runs = filters.of_runs() + ([has_exclusion(runs.c.id)] if filters.excluded else [])
        part = run_problems.alias("timed_part")
        if meets_window := filters.window.meets(part):
            of_runs.append(exists().where(part.c.run_id == runs.c.id, *meets_window))
        on_problem = self._on_run_problems()
        if "run" in filters.named:
            query = select(runs.c.id).where(*of_runs)
        elif on_problem:
            run_id = run_problems.c.run_id
            query = select(run_id).where(*on_problem).distinct()
            if self._config_ids:
                query = query.where(
                    exists().where(config_runs.c.run_id == run_id, *has_any(self._config_ids))
                )
            if of_runs:
                query = query.where(runs.c.id == run_id, *of_runs)
        elif self._config_ids and not filters.unusual:
            query = select(config_runs.c.run_id).where(*has_any(self._config_ids)).distinct()
            if of_runs:
                query = query.where(exists().where(runs.c.id == config_runs.c.run_id, *of_runs))
        elif filters.unusual and not of_runs:
            query = select(results.c.run_id).where(*filters.of_results()).distinct()
        else:
            query = select(runs.c.id).where(*of_runs)
        return query.order_by(query.selected_columns[0])

    def _on_run_problems(self) -> list[Condition]:
        if self._problem_ids:
            return [run_problems.c.problem_id.in_(self._problem_ids)]
        on_key = self._filters.on_key(run_problems.c.problem_id + 0)
        if self._kernel_ids:
            return [run_problems.c.kernel_id.in_(self._kernel_ids), *on_key]
        return [*self._filters.on_kernel(run_problems.c.kernel_id), *on_key]

    def _few(self, ids: Select[Any], conditions: Any) -> list[int] | None:
        """The ids that match; None where there is no condition, or where many match."""
        if not conditions:
            return None
        found = list(self._connection.scalars(ids.where(*conditions).limit(_FEW + 1)))
        return found if len(found) <= _FEW else None
