"""Finds the results that a rule for picking configs can learn from."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

import msgspec
from sqlalchemy import Connection, func, select

from tunebase_server.analysis.measured import Environment, Measured
from tunebase_server.analysis.picking.borrowing import Source
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.db.schema import environments, kernels, problems, rulings, run_problems, runs
from tunebase_server.storage.reports.reader import ReadBudget, ResultReader

_BUDGET = ReadBudget(results=150_000, problems=500)
_FEWEST_PROBLEMS = 3


def kernel_ids(connection: Connection, name: str, *, or_pattern: bool = False) -> list[int]:
    """The revisions of a kernel. Where none has that very name, it may be a pattern with * and ?."""
    found = list(connection.scalars(select(kernels.c.id).filter_by(name=name)))
    if found or not or_pattern or not re.search(r"[*?]", name):
        return found
    named = connection.execute(select(kernels.c.id, kernels.c.name))
    return [each.id for each in named if fnmatchcase(each.name, name.replace("[", "[[]"))]


def sources_of(connection: Connection, of_kernels: Sequence[int], filters: Filters) -> list[Source]:
    counted = (
        select(
            runs.c.environment_id,
            run_problems.c.kernel_id,
            func.count(run_problems.c.problem_id.distinct()).label("problems"),
            func.sum(run_problems.c.outcomes).label("results"),
            func.sum(run_problems.c.ok).label("timings"),
            func.max(run_problems.c.last_received_us).label("last_us"),
        )
        .where(
            runs.c.id == run_problems.c.run_id,
            bulk.among(run_problems.c.kernel_id, of_kernels),
            *filters.on_environment(runs.c.environment_id),
            *filters.on_problem(run_problems.c.problem_id),
        )
        .group_by(runs.c.environment_id, run_problems.c.kernel_id)
        .subquery()
    )
    query = select(
        counted, *kernels.c["name", "hash"], *environments.c["label", "device", "versions", "timing"]
    ).where(kernels.c.id == counted.c.kernel_id, environments.c.id == counted.c.environment_id)
    decode = msgspec.json.decode
    return [
        Source(
            environment_id=row.environment_id,
            kernel_id=row.kernel_id,
            kernel=row.name,
            kernel_hash=row.hash,
            environment=Environment(row.label, row.device, decode(row.versions), decode(row.timing)),
            problems=row.problems,
            results=int(row.results),
            timings=int(row.timings),
            last_received_us=row.last_us,
        )
        for row in connection.execute(query.order_by(counted.c.environment_id, counted.c.kernel_id))
    ]


def newest_problems(
    connection: Connection, sources: Sequence[Source], filters: Filters
) -> tuple[Iterator[Measured], int]:
    """As many of the latest problems as one fit may read, and how many. The sources share an environment."""
    reader = ResultReader(connection, _BUDGET)
    found = reader.whole_problems(
        filters,
        runs.c.environment_id == sources[0].environment_id,
        bulk.among(run_problems.c.kernel_id, [each.kernel_id for each in sources]),
        at_least=_FEWEST_PROBLEMS,
    )
    return found, reader.coverage.problems_read


def last_ruling_us(connection: Connection, source: Source) -> int | None:
    of_kernel = select(problems.c.id).filter_by(kernel_id=source.kernel_id)
    query = select(func.max(rulings.c.made_us)).where(
        rulings.c.environment_id == source.environment_id, rulings.c.problem_id.in_(of_kernel)
    )
    made_us: int | None = connection.scalar(query)
    return made_us
