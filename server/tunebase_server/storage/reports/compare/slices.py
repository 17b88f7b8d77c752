"""Chooses what a comparison reads, from the running counts alone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct
from sqlalchemy import Connection, select

from tunebase_server.analysis.measured import Measured
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.filters import Condition, Filters
from tunebase_server.storage.db.schema import run_problems, runs
from tunebase_server.storage.reports.measurements import measured

MOST_SLICES = 20_000
MOST_RESULTS = 500_000
MOST_RESULTS_A_PROBLEM = 100_000
MOST_PROBLEMS = 5_000

# An environment's id and a problem's.
Pair = tuple[int, int]


class Answer(Struct, kw_only=True):
    truncated: Annotated[bool, Meta(description="Only a part of what matches was read.")] = False
    notes: list[str] = []


class Slice(NamedTuple):
    """One run's results on one problem."""

    environment_id: int
    problem_id: int
    run_id: int
    results: int
    model: str | None


class Reading:
    """What one request may still read. Whatever is left out, the newest is kept."""

    def __init__(self, connection: Connection, most_results: int | None = None) -> None:
        self.connection = connection
        self.truncated = False
        self._results = most_results or MOST_RESULTS
        self._problems = MOST_PROBLEMS

    def slices(self, filters: Filters, *more: Condition, most: int = MOST_SLICES) -> list[Slice]:
        """Newest run first."""
        query = (
            select(runs.c.environment_id, *run_problems.c["problem_id", "run_id", "outcomes"], runs.c.model)
            .where(runs.c.id == run_problems.c.run_id, run_problems.c.outcomes > 0, *more)
            .where(*filters.of_runs(), *filters.on_problem(run_problems.c.problem_id))
            .order_by(run_problems.c.run_id.desc(), run_problems.c.problem_id.desc())
        )
        found = [Slice(*row) for row in bulk.stream(self.connection, query.limit(most + 1))]
        self.truncated |= len(found) > most
        return found[:most]

    def afford(self, slices: Iterable[Slice]) -> list[Slice]:
        """Pay for the slices of one problem: for as many as a problem may have, or for none."""
        kept, size = [], 0
        for each in slices:
            if size + each.results > MOST_RESULTS_A_PROBLEM:
                self.truncated = True
            else:
                kept.append(each)
                size += each.results
        if size > self._results or not self._problems:
            self.truncated = True
            return []
        self._results -= size
        self._problems -= 1
        return kept

    def problems(self, slices: Iterable[Slice]) -> Iterator[Measured]:
        """What these slices' runs measured."""
        whole: list[Slice] = []
        for pair, group in by_pair(slices).items():
            kept = self.afford(group)
            if len(kept) == len(group):
                whole += kept
            elif kept:
                yield from measured(self.connection, [pair], {each.run_id for each in kept})
        yield from measured(self.connection, sorted(by_pair(whole)), {each.run_id for each in whole})


def by_pair(slices: Iterable[Slice]) -> dict[Pair, list[Slice]]:
    groups: dict[Pair, list[Slice]] = defaultdict(list)
    for each in slices:
        groups[each.environment_id, each.problem_id].append(each)
    return groups
