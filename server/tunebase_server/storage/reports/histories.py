"""Totals of a kernel's results by revision and environment, and the problems that a fit reads."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import BigInteger, Connection, cast, func, select

from tunebase_server.analysis.measured import KernelHistory, MeasuredProblem
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.excluded import Counted, exclusions_stamp
from tunebase_server.storage.db.filters import Condition, Filters
from tunebase_server.storage.db.patterns import is_kernel
from tunebase_server.storage.db.schema import (
    environments,
    kernel_bans,
    kernels,
    problems,
    rulings,
    run_problems,
    runs,
)
from tunebase_server.storage.reports.measurements import ENVIRONMENT_COLUMNS, environment_from
from tunebase_server.storage.reports.reader import ReadBudget, ResultReader

_BUDGET = ReadBudget(results=150_000, problems=500)
_FEWEST_PROBLEMS = 3


class Overrides(NamedTuple):
    """Changes whenever people overrule a history, which makes a model of it unusable."""

    last_ruling_us: int | None
    exclusions: tuple[int, ...]


def kernel_ids(connection: Connection, name: str, *, or_pattern: bool = False) -> list[int]:
    """The revisions of a kernel, or of all that a pattern matches."""
    named = is_kernel([name]) if or_pattern else kernels.c.name == name
    return list(connection.scalars(select(kernels.c.id).where(named)))


def histories(connection: Connection, *conditions: Condition) -> list[KernelHistory]:
    """One for each revision and environment, counting the rows of `run_problems` and `runs` that match."""
    counted = Counted.of(connection)
    totals = (
        select(
            run_problems.c.kernel_id,
            runs.c.environment_id,
            *(func.count(column.distinct()) for column in run_problems.c["problem_id", "run_id"]),
            *(cast(func.sum(counted.total(name)), BigInteger) for name in ("outcomes", "ok", "failed")),
            func.max(counted.total("last_received_us")),
        )
        .where(runs.c.id == run_problems.c.run_id, *conditions, *counted.run_problems())
        .group_by(runs.c.environment_id, run_problems.c.kernel_id)
        .subquery()
    )
    kernel_id, environment_id, *counts = totals.c
    query = select(*kernels.c["id", "name", "hash"], environment_id, *counts, *ENVIRONMENT_COLUMNS)
    query = query.where(kernels.c.id == kernel_id, environments.c.id == environment_id)
    rows = connection.execute(query.order_by(environment_id, kernel_id))
    return [KernelHistory._make([*row[:4], environment_from(row), *row[4:10]]) for row in rows]


def histories_of(connection: Connection, of_kernels: Sequence[int], filters: Filters) -> list[KernelHistory]:
    return histories(
        connection,
        bulk.among(run_problems.c.kernel_id, of_kernels),
        *filters.on_environment(runs.c.environment_id),
        *filters.on_problem(run_problems.c.problem_id),
    )


def newest_problems(
    connection: Connection, sources: Sequence[KernelHistory], filters: Filters
) -> tuple[Iterator[MeasuredProblem], int]:
    """As many of the latest problems as one fit may read, and how many. The sources share an environment."""
    reader = ResultReader(connection, _BUDGET)
    found = reader.whole_problems(
        filters,
        runs.c.environment_id == sources[0].environment_id,
        bulk.among(run_problems.c.kernel_id, [each.kernel_id for each in sources]),
        at_least=_FEWEST_PROBLEMS,
    )
    return found, reader.coverage.problems_read


def overrides_of(connection: Connection, source: KernelHistory) -> Overrides:
    of_kernel = select(problems.c.id).filter_by(kernel_id=source.kernel_id)
    query = select(func.max(rulings.c.made_us)).where(
        rulings.c.environment_id == source.environment_id, rulings.c.problem_id.in_(of_kernel)
    )
    on_all_shapes = select(func.max(kernel_bans.c.made_us)).filter_by(kernel=source.kernel)
    times: list[int | None] = [connection.scalar(query), connection.scalar(on_all_shapes)]
    return Overrides(max(filter(None, times), default=None), exclusions_stamp(connection))
