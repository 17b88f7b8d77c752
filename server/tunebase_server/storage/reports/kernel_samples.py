"""Chooses the revision, environment and shapes of a kernel that its page and figures show."""

import math
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, select

from tunebase._display.shapes import shape_of
from tunebase_server.analysis.comparable import ComparableLatencies, comparable
from tunebase_server.analysis.measured import KernelHistory, MeasuredProblem
from tunebase_server.analysis.shapes import shape_order
from tunebase_server.errors import HttpError
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.filters import Condition, Filters
from tunebase_server.storage.db.schema import problems, run_problems, runs
from tunebase_server.storage.listings.misses import several_kernels
from tunebase_server.storage.reports.histories import histories
from tunebase_server.storage.reports.kernel_failures import HIDES_LOSERS
from tunebase_server.storage.reports.reader import ReadBudget, ResultReader, by_pair
from tunebase_server.storage.reports.specializations import decoded

# As a `kernel_hash`, this names the revision whose source is unknown.
NO_HASH = "unknown"
_BUDGET = ReadBudget(results=32_000, results_a_problem=32_000, problems=96, parts=None)
_MOST_KEYS_READ = 2000


class ShapeSample(NamedTuple):
    """As much of a history as one figure may read, sorted by shape. `notes` say what was left out."""

    of: KernelHistory
    shapes: list[MeasuredProblem]
    compared: list[ComparableLatencies[str]]  # One for each shape.
    notes: list[str]
    # The ids of the problems for which some source lists only the fastest configs.
    lacking_losers: set[int]


def matching_histories(connection: Connection, filters: Filters) -> list[KernelHistory]:
    """The histories that match: the revision that reported last first, then the fullest environment."""
    hashes = filters.named.get("kernel_hash")
    of_kernel = filters.without("kernel_hash").on_kernel(run_problems.c.kernel_id)
    every = histories(connection, *_matching(filters), *of_kernel)
    found = [each for each in every if not hashes or (each.kernel_hash or NO_HASH) in hashes]
    latest = {
        each.kernel_id: each.last_received_us for each in sorted(found, key=lambda s: s.last_received_us)
    }
    return sorted(found, key=lambda s: (-latest[s.kernel_id], s.kernel_id, -s.results, s.environment_id))


def in_history(chosen: KernelHistory, filters: Filters) -> list[Condition]:
    """Conditions on `run_problems` and `runs`, which they also join."""
    return [
        runs.c.id == run_problems.c.run_id,
        run_problems.c.kernel_id == chosen.kernel_id,
        runs.c.environment_id + 0 == chosen.environment_id,
        *_matching(filters),
    ]


def sample(connection: Connection, filters: Filters) -> ShapeSample | None:
    """A sample of the first history that matches. The connection must hold one snapshot."""
    found = matching_histories(connection, filters)
    if not found:
        return None
    if len(names := {each.kernel for each in found}) > 1:
        raise several_kernels(names)
    chosen = found[0]
    notes = [f"one of {len(found)} matching revisions and environments"] if len(found) > 1 else []
    reader = ResultReader(connection, _BUDGET)
    of_any_kernel = filters.without("kernel", "kernel_hash")
    matching = reader.find(of_any_kernel, *in_history(chosen, Filters()), with_unfinished=True)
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
    shapes = sorted(reader.problems(taken), key=lambda each: shape_order(each.shape))
    lacking = select(run_problems.c.problem_id).where(
        runs.c.id == run_problems.c.run_id,
        bulk.among(runs.c.id, {part.run_id for part in taken}),
        bulk.among(run_problems.c.problem_id + 0, problem_ids),
        HIDES_LOSERS,
    )
    return ShapeSample(chosen, shapes, list(map(comparable, shapes)), notes, set(connection.scalars(lacking)))


def _matching(filters: Filters) -> list[Condition]:
    return [*filters.of_runs(), *filters.on_key(run_problems.c.problem_id)]


def _in_order(connection: Connection, ids: list[int]) -> list[int]:
    """Problem ids sorted by shape. If there are very many, an even sample of them."""
    some = ids[:: math.ceil(len(ids) / _MOST_KEYS_READ)]
    rows = connection.execute(
        select(*problems.c["id", "key", "specialization"]).where(bulk.among(problems.c.id, some))
    )
    shapes = {row.id: shape_of(msgspec.json.decode(row.key), decoded(row.specialization)) for row in rows}
    return sorted(shapes, key=lambda each: shape_order(shapes[each]))


def _spread_over(ids: list[int], sizes: dict[int, int]) -> list[int]:
    """Problems at even steps through all of them, as many as the limits allow."""
    for count in range(min(len(ids), _BUDGET.problems), 1, -1):
        picked = [ids[place * (len(ids) - 1) // (count - 1)] for place in range(count)]
        if sum(map(sizes.__getitem__, picked)) <= _BUDGET.results:
            return picked
    return ids[-1:]
