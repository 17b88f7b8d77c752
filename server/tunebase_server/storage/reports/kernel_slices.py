"""A kernel's results, split into the parts within which timings can be compared."""

import math
from dataclasses import replace
from typing import NamedTuple

import msgspec
from sqlalchemy import BigInteger, Connection, cast, func, select

from tunebase_server.analysis.measured import Measured
from tunebase_server.analysis.shapes import shape_order
from tunebase_server.errors import HttpError
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.filters import Condition, Filters
from tunebase_server.storage.db.schema import environments, kernels, problems, run_problems, runs
from tunebase_server.storage.reports.reader import ReadBudget, ResultReader, by_pair

# As a `kernel_hash`, this names the revision whose source is unknown.
NO_HASH = "unknown"
_BUDGET = ReadBudget(results=32_000, results_a_problem=32_000, problems=96, parts=None)
_MOST_KEYS_READ = 2000


class Slice(NamedTuple):
    """One revision in one environment."""

    kernel_id: int
    kernel: str
    kernel_hash: str | None
    environment_id: int
    environment: str
    shapes: int
    runs: int
    results: int
    failed: int
    last_received_us: int


class Sample(NamedTuple):
    """As much of a slice as one figure may read, in the order of its shapes. `notes` say what was cut."""

    of: Slice
    shapes: list[Measured]
    notes: list[str]


def slices(connection: Connection, filters: Filters) -> list[Slice]:
    """The revision that reported last comes first, and within a revision the fullest environment."""
    hashes = filters.named.get("kernel_hash")
    totals = (
        select(
            run_problems.c.kernel_id,
            runs.c.environment_id,
            func.count(run_problems.c.problem_id.distinct()),
            func.count(run_problems.c.run_id.distinct()),
            *(cast(func.sum(run_problems.c[name]), BigInteger) for name in ("outcomes", "failed")),
            func.max(run_problems.c.last_received_us),
        )
        .where(*_matching(filters), *_without(filters, "kernel_hash").on_kernel(run_problems.c.kernel_id))
        .group_by(run_problems.c.kernel_id, runs.c.environment_id)
        .subquery()
    )
    kernel_id, environment_id, *counts = totals.c
    query = select(
        kernel_id, kernels.c.name, kernels.c.hash, environment_id, environments.c.label, *counts
    ).where(kernels.c.id == kernel_id, environments.c.id == environment_id)
    found = [
        Slice(*row) for row in connection.execute(query) if not hashes or (row.hash or NO_HASH) in hashes
    ]
    latest = {
        each.kernel_id: each.last_received_us for each in sorted(found, key=lambda s: s.last_received_us)
    }
    return sorted(found, key=lambda s: (-latest[s.kernel_id], s.kernel_id, -s.results, s.environment_id))


def in_slice(chosen: Slice, filters: Filters) -> list[Condition]:
    """Conditions on `run_problems` and `runs`, which they also join."""
    return [
        run_problems.c.kernel_id == chosen.kernel_id,
        runs.c.environment_id + 0 == chosen.environment_id,
        *_matching(filters),
    ]


def sample(connection: Connection, filters: Filters) -> Sample | None:
    """Of the first slice that matches. The connection must hold one snapshot."""
    found = slices(connection, filters)
    if not found:
        return None
    if len({each.kernel for each in found}) > 1:
        raise HttpError(422, "This figure shows one kernel, and several match. Name one.")
    chosen = found[0]
    notes = [f"one of {len(found)} matching revisions and environments"] if len(found) > 1 else []
    reader = ResultReader(connection, _BUDGET)
    of_any_kernel = _without(filters, "kernel", "kernel_hash")
    matching = reader.find(of_any_kernel, *in_slice(chosen, Filters()), with_unfinished=True)
    parts = {problem_id: group for (_, problem_id), group in by_pair(matching).items()}
    sizes = {problem_id: sum(part.results for part in group) for problem_id, group in parts.items()}
    problem_ids = _spread_over(_in_order(connection, sorted(sizes)), sizes)
    if len(problem_ids) < len(sizes):
        notes.append(f"{len(problem_ids)} of {len(sizes):,} shapes; filter by key to see the others")
    wanted = [part for each in problem_ids for part in parts[each]]
    if not (taken := reader.take(wanted)):
        raise HttpError(
            422, f"Each run has over {_BUDGET.results:,} results for this shape: too many to draw."
        )
    if reader.coverage.truncated:
        notes.append(f"the newest {len(taken):,} of {len(wanted):,} runs")
    shapes = sorted(reader.problems(taken), key=lambda shape: shape_order(shape.key))
    return Sample(chosen, shapes, notes)


def _matching(filters: Filters) -> list[Condition]:
    return [
        runs.c.id == run_problems.c.run_id,
        *filters.of_runs(),
        *filters.on_key(run_problems.c.problem_id),
    ]


def _without(filters: Filters, *names: str) -> Filters:
    return replace(
        filters, named={each: values for each, values in filters.named.items() if each not in names}
    )


def _in_order(connection: Connection, ids: list[int]) -> list[int]:
    """By shape. Of very many, a part is enough to choose from."""
    some = ids[:: math.ceil(len(ids) / _MOST_KEYS_READ)]
    rows = connection.execute(select(problems.c.id, problems.c.key).where(bulk.among(problems.c.id, some)))
    return [row.id for row in sorted(rows, key=lambda row: shape_order(msgspec.json.decode(row.key)))]


def _spread_over(ids: list[int], sizes: dict[int, int]) -> list[int]:
    """Problems at even steps through all of them, as many as the limits allow."""
    for count in range(min(len(ids), _BUDGET.problems), 1, -1):
        picked = [ids[place * (len(ids) - 1) // (count - 1)] for place in range(count)]
        if sum(map(sizes.__getitem__, picked)) <= _BUDGET.results:
            return picked
    return ids[-1:]
