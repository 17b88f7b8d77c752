"""Finds the results that a rule for picking configs can learn from."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

import msgspec
from sqlalchemy import Connection, func, select

from tunebase._model.records import JsonObject
from tunebase_server.analysis.measured import Environment, Measured
from tunebase_server.analysis.picking.borrowing import Source
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.db.identities import kernel_digest, problem_digest, read_key
from tunebase_server.storage.db.schema import environments, kernels, problems, rulings, run_problems, runs
from tunebase_server.storage.reports.measurements import measured

_MOST_PROBLEMS = 500
_MOST_RESULTS = 150_000
_FEWEST_PROBLEMS = 3
_PROBLEMS_AT_ONCE = 10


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


def newest_pairs(
    connection: Connection, sources: Sequence[Source], filters: Filters
) -> list[tuple[int, int]]:
    """As many of the latest problems as one fit may read. The sources share an environment."""
    environment_id = sources[0].environment_id
    query = (
        select(run_problems.c.problem_id, func.sum(run_problems.c.outcomes))
        .where(
            runs.c.id == run_problems.c.run_id,
            runs.c.environment_id == environment_id,
            bulk.among(run_problems.c.kernel_id, [each.kernel_id for each in sources]),
            *filters.on_problem(run_problems.c.problem_id),
        )
        .group_by(run_problems.c.problem_id)
        .order_by(func.max(run_problems.c.last_received_us).desc(), run_problems.c.problem_id)
        .limit(_MOST_PROBLEMS)
    )
    pairs: list[tuple[int, int]] = []
    held = 0
    for problem_id, size in connection.execute(query).all():
        if (held := held + size) > _MOST_RESULTS and len(pairs) >= _FEWEST_PROBLEMS:
            break
        pairs.append((environment_id, problem_id))
    return sorted(pairs)


def few_at_a_time(connection: Connection, pairs: Sequence[tuple[int, int]]) -> Iterator[Measured]:
    """Like `measured`, but it holds less, which leaves room for the libraries that a fit loads."""
    for chunk in bulk.chunks(pairs, _PROBLEMS_AT_ONCE):
        yield from measured(connection, chunk)


def last_ruling_us(connection: Connection, source: Source) -> int | None:
    of_kernel = select(problems.c.id).filter_by(kernel_id=source.kernel_id)
    query = select(func.max(rulings.c.made_us)).where(
        rulings.c.environment_id == source.environment_id, rulings.c.problem_id.in_(of_kernel)
    )
    made_us: int | None = connection.scalar(query)
    return made_us


def measured_on(connection: Connection, source: Source, key: JsonObject) -> Measured | None:
    digest = problem_digest(
        kernel_digest(source.kernel, source.kernel_hash), read_key(msgspec.json.encode(key))
    )
    problem_id = connection.scalar(select(problems.c.id).filter_by(digest=digest))
    found = list(measured(connection, [(source.environment_id, problem_id)])) if problem_id else []
    return found[0] if found else None
