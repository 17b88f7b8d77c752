"""The one reader of results for reports. It stays within a budget, and says how much it covered.

A report calls `find` to list what matches, `take` to fit that into the budget, and `problems` to read it.
The connection must hold one snapshot.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from operator import itemgetter
from typing import Any, NamedTuple, NewType

from sqlalchemy import Connection, func, literal, select, text

from tunebase_server.analysis.measured import MeasuredProblem
from tunebase_server.storage.db import bulk, pruned
from tunebase_server.storage.db.excluded import Counted, excluded_windows
from tunebase_server.storage.db.filters import Condition, Filters
from tunebase_server.storage.db.schema import results, run_problems, runs
from tunebase_server.storage.reports.measurements import Pair, measured

_RESULTS_HELD_AT_ONCE = 20_000
_PARTS_A_UNION = 200


class ReadBudget(NamedTuple):
    """The most that one request may read."""

    results: int = 500_000
    results_a_problem: int = 100_000
    problems: int = 5_000
    # How many `RunPart`s one `find` lists unless it is told otherwise, or None for all.
    parts: int | None = 20_000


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

    def find(
        self, filters: Filters, *more: Condition, most: int | None = None, with_unfinished: bool = False
    ) -> list[RunPart]:
        """What matches, newest run first. This reads counts alone, and uses up none of the budget."""
        ids, outcomes = run_problems.c["problem_id", "run_id", "kernel_id"], self._counted.total("outcomes")
        query = (
            select(runs.c.environment_id, *ids, outcomes, runs.c.model)
            .where(*filters.of_run_problems(), *more, *self._counted.run_problems())
            .where(*([] if with_unfinished else [outcomes > 0]))
            .order_by(run_problems.c.run_id.desc(), run_problems.c.problem_id.desc())
        )
        most = most or self._budget.parts
        rows = list(bulk.stream(self._connection, query.limit(most and most + 1)))
        found = [RunPart(*row) for row in rows[:most]]
        self.coverage.truncated |= len(found) < len(rows)
        self.coverage.results_found += sum(part.results for part in found)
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

    def first_results(
        self, parts: Sequence[RunPart], columns: Sequence[str], at_least: int = 0, from_end: bool = False
    ) -> Iterator[tuple[Any, ...]]:
        """Single results, for reports that need more than each config's standing.

        What is left of the budget is split evenly, and each part gives that many of its first results.
        A row holds its part's place in `parts`, then the columns. With `from_end`, they are its last results.
        `seq` must be among the columns. A pruned result has None in those that its record lacks.
        """
        most = max(at_least, (self._budget.results - self.coverage.results_read) // max(len(parts), 1))
        self.coverage.results_read += sum(min(most, part.results) for part in parts)
        self.coverage.truncated |= any(part.results > most for part in parts)
        packed = pruned.counted_by_part(self._connection, [part.key for part in parts], most, from_end)
        if not packed:
            yield from self._raw_results(parts, columns, most, from_end)
            return
        found, by_seq = defaultdict(list), itemgetter(1 + columns.index("seq"))
        for row in self._raw_results(parts, columns, most, from_end):
            found[row[0]].append(row)
        for place, part in enumerate(parts):
            rows = found[place]
            rows += [
                (place, *map(getattr, repeat(each), columns, repeat(None)))
                for each in packed.get(part.key, ())
            ]
            yield from sorted(rows, key=by_seq, reverse=from_end)[:most]

    def pruned_note(self, parts: Iterable[RunPart], consequence: str) -> list[str]:
        """For a report that needs more of a result than its record keeps."""
        count = pruned.count_in(self._connection, [part.key for part in parts])
        return [f"{count:,} of these results were pruned, so {consequence}."] if count else []

    def _raw_results(
        self, parts: Sequence[RunPart], columns: Sequence[str], most: int, from_end: bool
    ) -> Iterator[tuple[Any, ...]]:
        run_ids = {part.run_id for part in parts} if self._counted.has_exclusions else ()
        partly_excluded = excluded_windows(self._connection, run_ids)
        whole = {place: part for place, part in enumerate(parts) if part.run_id not in partly_excluded}
        for query in _first_results(self._connection.dialect.name, whole, columns, most, from_end):
            yield from bulk.stream(self._connection, text(query))
        seq = results.c.seq + 0
        for place, part in enumerate(parts):
            if place not in whole:
                left = select(literal(place), *results.c[tuple(columns)]).where(*self._counted.results())
                left = left.filter_by(problem_id=part.problem_id, run_id=part.run_id)
                yield from bulk.stream(
                    self._connection, left.order_by(seq.desc() if from_end else seq).limit(most)
                )

    def _charge(self, size: int, always: bool = False) -> bool:
        """Count one problem as read, if it fits."""
        coverage, budget = self.coverage, self._budget
        fits = coverage.results_read + size <= budget.results and coverage.problems_read < budget.problems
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


def _first_results(
    dialect: str, parts: dict[int, RunPart], columns: Sequence[str], most: int, from_end: bool
) -> list[str]:
    """The queries as text, which costs far less to build."""
    first = (
        f"(SELECT {', '.join(columns)} FROM results {{index}} WHERE problem_id = {{problem}} "
        f"AND run_id = {{run}} ORDER BY seq {'DESC' if from_end else ''} LIMIT {most:d}) AS r"
    )
    if dialect == "sqlite":
        # Left to itself, SQLite goes through the whole run, to save sorting.
        selects = [
            f"SELECT {place:d}, r.* FROM "
            + first.format(index="INDEXED BY ix_results_problem", problem=part.problem_id, run=part.run_id)
            for place, part in parts.items()
        ]
        return [" UNION ALL ".join(chunk) for chunk in bulk.chunks(selects, _PARTS_A_UNION)]
    # Postgres would plan each part of a union, which takes longer than running it.
    listed = ",".join(f"({place:d},{part.problem_id:d},{part.run_id:d})" for place, part in parts.items())
    of_each = first.format(index="", problem="s.problem", run="s.run")
    query = f"SELECT s.place, r.* FROM (VALUES {listed}) AS s (place, problem, run), LATERAL {of_each}"
    return [query] if parts else []
