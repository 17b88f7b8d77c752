"""One run's results in any order. The database sorts them all, and only one page is read."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, case, func, select
from sqlalchemy import literal_column as sql

from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.excluded import Counted
from tunebase_server.storage.db.filters import Condition, Filters
from tunebase_server.storage.db.schema import configs, kernels, problems, results, runs
from tunebase_server.storage.listings import items

FIGURES = ("latency_ms", "spread_ms", "compile_s", "registers", "spills")


class ResultGroup(NamedTuple):
    """The results of one problem or one config."""

    id: int
    results: int
    kernel: str | None
    # The key or the config, as JSON.
    members: str


class RunResults:
    def __init__(self, connection: Connection, run_id: str, filters: Filters) -> None:
        self._connection = connection
        found = connection.scalar(select(runs.c.id).where(runs.c.uuid == run_id, *filters.of_runs()))
        self._of_run = results.c.run_id == (found or 0), items.IS_VISIBLE
        self._counted = Counted.of(connection)
        self._matching: list[Condition] = [
            *self._of_run,
            *filters.on_problem(results.c.problem_id + sql("0")),
            *filters.on_config(results.c.config_id),
            *filters.of_results(),
            *filters.in_window(),
            *filters.of_exclusion(self._counted),
        ]
        is_one = func.min(results.c.problem_id) == func.max(results.c.problem_id)
        counts = select(func.count(), is_one, *(func.count(results.c[name]) for name in FIGURES))
        self.total, self.has_one_problem, *known = connection.execute(counts.where(*self._matching)).one()
        # The figures that some result has.
        self.figures = {name for name, count in zip(FIGURES, known, strict=True) if count}

    def by_column(self, name: str, descending: bool, start: int, size: int) -> list[items.Item]:
        column = results.c[name].desc() if descending else results.c[name].asc()
        return self._page([], column.nulls_last() if name in FIGURES else column, start, size)

    def groups(self, name: str) -> list[ResultGroup]:
        """By `problem` or by `config`. Callers order these, since SQL would put 128 before 32."""
        column = results.c[f"{name}_id"] + sql("0")
        sizes = select(column.label("id"), func.count().label("size")).where(*self._matching).group_by(column)
        found = sizes.subquery()
        query = select(found, sql("NULL"), configs.c.config).where(configs.c.id == found.c.id)
        if name == "problem":
            query = select(found, kernels.c.name, problems.c.key)
            query = query.where(problems.c.id == found.c.id, kernels.c.id == problems.c.kernel_id)
        return list(map(ResultGroup._make, bulk.stream(self._connection, query.order_by(found.c.id))))

    def by_groups(self, name: str, groups: Sequence[ResultGroup], start: int, size: int) -> list[items.Item]:
        places: dict[int, int] = {}
        skipped = end = 0
        for group in groups:
            end += group.results
            if end <= start:
                skipped = end
            elif end - group.results < start + size:
                places[group.id] = len(places)
        if not places:
            return []
        column = results.c[f"{name}_id"] + sql("0")
        return self._page([bulk.among(column, places)], case(places, value=column), start - skipped, size)

    def _page(
        self, more: list[Condition], order: ColumnElement[Any], start: int, size: int
    ) -> list[items.Item]:
        chosen = select(results.c.seq).where(*self._matching, *more).order_by(order, results.c.seq)
        if not (seqs := list(self._connection.scalars(chosen.offset(start).limit(size)))):
            return []
        members = items.result_members(results, self._counted.has_exclusions)
        members |= {"problem_id": results.c.problem_id, "environment_id": runs.c.environment_id}
        del members["facts"]
        query = select(*members.values()).select_from(items.result_tables(results))
        rows = self._connection.execute(query.where(self._of_run[0], bulk.among(results.c.seq, seqs)))
        found, numbers = {item["seq"]: item for item in items.items_of(members, rows)}, self._numbers(seqs)
        return [found[seq] | {"number": numbers[seq]} for seq in seqs]

    def _numbers(self, seqs: list[int]) -> dict[int, int]:
        """Each result's place in the run, from 1. A seq is no such number: it may follow a log's lines."""
        ordered = sorted(seqs)
        steps = (
            select(func.count())
            .where(*self._of_run, results.c.seq > before, results.c.seq <= seq)
            .scalar_subquery()
            for before, seq in pairwise([-1, *ordered])
        )
        counts = self._connection.execute(select(*steps)).one()
        return dict(zip(ordered, accumulate(counts), strict=True))
