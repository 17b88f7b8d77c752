"""The one reader of results for reports. It stays within a budget, and says how much it covered.

A report calls `find` to list what matches, `take` to fit that into the budget, and `problems` to read it.
The connection must hold one snapshot.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, NewType

from sqlalchemy import Connection, func, select

from tunebase_server.analysis.measured import MeasuredProblem
from tunebase_server.storage.db import bulk, pruned
from tunebase_server.storage.db.excluded import Counted
from tunebase_server.storage.db.filters import Condition, Filters
from tunebase_server.storage.db.schema import run_problems, runs
from tunebase_server.storage.reports.measurements import Pair, measured
from tunebase_server.storage.reports.result_ends import Rows, result_ends

_RESULTS_HELD_AT_ONCE = 20_000


class ReadBudget(NamedTuple):
    """The most that one request may read."""

    results: int = 500_000
    results_a_problem: int = 100_000
    problems: int = 5_000
    # How many `RunPart`s one `find` lists, or None for all.
    parts: int | None = 20_000
    # Listing a part counts as reading this many results, up to half of `results` in all.
    results_a_listing: int = 0


@dataclass
class ReadCoverage:
    results_found: int = 0
    results_read: int = 0
    problems_read: int = 0
    # Whether the budget kept anything out.
    truncated: bool = False


class RunPart(NamedTuple):
    """One run's results on one problem."""

    environment_id: int
    problem_id: int
    run_id: int
    kernel_id: int
    results: int
    model: str | None

    @property
    def key(self) -> pruned.Part:
        return self.run_id, self.problem_id


# Parts that have been charged to the budget.
Taken = NewType("Taken", list[RunPart])


class ResultReader:
    def __init__(self, connection: Connection, budget: ReadBudget) -> None:
        self.coverage = ReadCoverage()
        self._connection, self._budget = connection, budget
        self._counted = Counted.of(connection)
        self._partly_taken: set[Pair] = set()
        self._listed = 0

    def find(self, filters: Filters, *more: Condition, with_unfinished: bool = False) -> list[RunPart]:
        """What matches, newest run first. This reads counts alone, which most budgets leave free."""
        ids, outcomes = run_problems.c["problem_id", "run_id", "kernel_id"], self._counted.total("outcomes")
        query = (
            select(runs.c.environment_id, *ids, outcomes, runs.c.model)
            .where(*filters.of_run_problems(), *more, *self._counted.run_problems())
            .where(*([] if with_unfinished else [outcomes > 0]))
            .order_by(run_problems.c.run_id.desc(), run_problems.c.problem_id.desc())
        )
        most = self._budget.parts
        rows = list(bulk.stream(self._connection, query.limit(most and most + 1)))
        found = [RunPart(*row) for row in rows[:most]]
        self.coverage.truncated |= len(found) < len(rows)
        self.coverage.results_found += sum(part.results for part in found)
        self._listed += len(found)
        return found

    def take(self, parts: Iterable[RunPart]) -> Taken:
        """Charge parts to the budget, problem by problem in the order given, and return those that fit.

        A problem keeps its first runs, up to `results_a_problem`. If those do not all fit, it is left out.
        """
        taken = Taken([])
        for pair, group in by_pair(parts).items():
            kept, size = [], 0
            for part in group:
                if size + part.results <= self._budget.results_a_problem:
                    kept.append(part)
                    size += part.results
            if len(kept) < len(group):
                self.coverage.truncated = True
                self._partly_taken.add(pair)
            if kept and self._charge(size):
                taken += kept
        return taken

    def problems(self, taken: Taken) -> Iterator[MeasuredProblem]:
        """Each problem, as the runs that were taken measured it."""
        sizes: dict[Pair, int] = {}
        run_ids: set[int] = set()
        for pair, group in by_pair(taken).items():
            if pair in self._partly_taken:
                yield from measured(self._connection, [pair], {part.run_id for part in group})
            else:
                sizes[pair] = sum(part.results for part in group)
                run_ids.update(part.run_id for part in group)
        yield from self._read(sizes, run_ids)

    def whole_problems(
        self, filters: Filters, *more: Condition, at_least: int = 0
    ) -> Iterator[MeasuredProblem]:
        """The problems that reported last, each from all its runs, so that no bar is missed.

        The first `at_least` are read whatever their size.
        """
        pair = runs.c.environment_id, run_problems.c.problem_id
        query = (
            select(*pair, func.sum(self._counted.total("outcomes")))
            .where(*filters.of_run_problems(), *more, *self._counted.run_problems())
            .group_by(*pair)
            .order_by(func.max(self._counted.total("last_received_us")).desc(), run_problems.c.problem_id)
        )
        rows = self._connection.execute(query.limit(self._budget.problems + 1)).all()
        self.coverage.results_found += sum(int(size) for *_, size in rows)
        sizes: dict[Pair, int] = {}
        for environment_id, problem_id, size in rows:
            if not self._charge(int(size), always=len(sizes) < at_least):
                break
            sizes[environment_id, problem_id] = int(size)
        return self._read(sizes, None)

    def first_results(self, parts: Sequence[RunPart], columns: Sequence[str]) -> list[Rows]:
        """Each part's results, until the budget is used up. `result_ends` says what a row holds."""
        room = left = max(0, self._budget.results - self.coverage.results_read)
        whole = 0
        while whole < len(parts) and parts[whole].results <= left:
            left -= parts[whole].results
            whole += 1
        read = partial(result_ends, self._connection, columns=columns, with_last=False)
        found = read([part.key for part in parts[:whole]], most=room) if room else []
        if whole < len(parts):
            found += read([parts[whole].key], most=left) if left else []
            self.coverage.truncated, left = True, 0
        self.coverage.results_read += room - left
        return found + [[] for _ in parts[len(found) :]]

    def pruned_note(self, parts: Iterable[RunPart], consequence: str) -> list[str]:
        """For a report that needs more of a result than its record keeps."""
        count = pruned.count_in(self._connection, [part.key for part in parts])
        return [f"{count:,} of these results were pruned, so {consequence}."] if count else []

    def _charge(self, size: int, always: bool = False) -> bool:
        """Count one problem as read, if it fits."""
        coverage, budget = self.coverage, self._budget
        room = budget.results - min(self._listed * budget.results_a_listing, budget.results // 2)
        fits = coverage.results_read + size <= room and coverage.problems_read < budget.problems
        if not (fits or always):
            coverage.truncated = True
            return False
        coverage.results_read += size
        coverage.problems_read += 1
        return True

    def _read(self, sizes: dict[Pair, int], run_ids: set[int] | None) -> Iterator[MeasuredProblem]:
        chunk: list[Pair] = []
        held = 0
        for pair, size in sorted(sizes.items()):
            if held + size > _RESULTS_HELD_AT_ONCE:
                yield from measured(self._connection, chunk, run_ids)
                chunk, held = [], 0
            chunk.append(pair)
            held += size
        yield from measured(self._connection, chunk, run_ids)


def by_pair(parts: Iterable[RunPart]) -> dict[Pair, list[RunPart]]:
    groups: dict[Pair, list[RunPart]] = defaultdict(list)
    for part in parts:
        groups[part.environment_id, part.problem_id].append(part)
    return groups
