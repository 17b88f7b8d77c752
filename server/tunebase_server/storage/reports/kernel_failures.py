"""Why configs failed, and which sources would not have said so."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, Text, case, func, literal_column, or_, select

from tunebase._model.records import FAILURES, JsonObject
from tunebase_server.analysis.failure_causes import cause_of, kind_of
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.excluded import Counted
from tunebase_server.storage.db.filters import Condition
from tunebase_server.storage.db.schema import configs, problems, results, run_problems, runs

MOST_FAILURES = 10_000
MOST_CAUSES = 20
# Only the two ends of a long message are read.
_END_CHARS = 700
_LENGTH = func.length(results.c.error)
_ENDS = case(
    (_LENGTH <= 2 * _END_CHARS, results.c.error),
    else_=func.substr(results.c.error, 1, _END_CHARS, type_=Text)
    + "\n[... cut ...]\n"
    + func.substr(results.c.error, _LENGTH - _END_CHARS, type_=Text),
)

# Conditions on `run_problems` and `runs`. A library's table of tuned kernels has a row for each shape.
_NAMES_ONLY_THE_WINNER = (run_problems.c.failed == 0) & or_(
    runs.c.origin.is_not(None) & (run_problems.c.ok == 0) & (run_problems.c.outcomes > 0),
    runs.c.tuner.in_(("tunableop", "aiter")) & (run_problems.c.outcomes == 1),
)
HIDES_FAILURES = _NAMES_ONLY_THE_WINNER | runs.c.facts.contains('"reports_failures":false', autoescape=True)
HIDES_LOSERS = _NAMES_ONLY_THE_WINNER | (
    runs.c.facts.contains('"lists_losers":false', autoescape=True)
    & ~runs.c.facts.contains('"losers_added":true', autoescape=True)
)


class FailedResult(NamedTuple):
    status: str
    cause: str
    error: str | None
    config_id: int
    problem_id: int
    run_id: int
    seq: int


class FailureCause(NamedTuple):
    """Failures with one status and cause, apart from its numbers. All but the counts are of an example."""

    status: str
    message: str
    results: int
    configs: int
    shapes: int
    run_id: str
    problem_id: int
    key: JsonObject
    config: JsonObject
    error: str | None


class FailureSummary(NamedTuple):
    causes: list[FailureCause]
    causes_found: int
    read: list[FailedResult]
    total: int
    # Of the failures of the runs that were read. It is only known if all the others were read.
    pruned: int


class SilentSources(NamedTuple):
    """How many runs come from a source that leaves out failures, or the configs that lost."""

    on_failures: int
    on_losers: int


def failures(connection: Connection, of_parts: Sequence[Condition], total: int) -> FailureSummary:
    """The commonest causes in the newest runs. `of_parts` chooses rows of `run_problems` and joins `runs`."""
    counted = Counted.of(connection)
    failing = (
        select(run_problems.c.run_id, run_problems.c.problem_id, counted.total("failed"))
        .where(*of_parts, counted.total("failed") > 0)
        .order_by(run_problems.c.run_id.desc())
    )
    run_ids, problem_ids, covered = set(), set(), 0
    for run_id, problem_id, failed in connection.execute(failing.limit(MOST_FAILURES)).all():
        if covered < MOST_FAILURES:
            run_ids.add(run_id)
            problem_ids.add(problem_id)
            covered += failed
    read = failed_results(connection, run_ids, problem_ids)
    groups = by_cause(read)
    causes = [_cause(connection, group) for group in groups[:MOST_CAUSES]]
    pruned = max(covered - len(read), 0) if len(read) < MOST_FAILURES else 0
    return FailureSummary(causes, len(groups), read, total, pruned)


def failed_results(
    connection: Connection, run_ids: Collection[int], problem_ids: Collection[int], *more: Condition
) -> list[FailedResult]:
    """Up to `MOST_FAILURES`, in the order of their runs and seqs."""
    query = select(results.c.status, _ENDS, *results.c["config_id", "problem_id", "run_id", "seq"]).where(
        # As in the index that holds only the unusual results.
        results.c.status != literal_column("'ok'"),
        results.c.status.in_(sorted(FAILURES)),
        bulk.among(results.c.run_id, run_ids),
        bulk.among(results.c.problem_id + literal_column("0"), problem_ids),
        *Counted.of(connection).results(),
        *more,
    )
    cause = cache(cause_of)
    rows = sorted(connection.execute(query.limit(MOST_FAILURES)), key=lambda row: row[4:])
    return [FailedResult(row[0], cause(*row[:2]), *row[1:]) for row in rows]


def by_cause(failed: Iterable[FailedResult]) -> list[list[FailedResult]]:
    """Groups with one status and one kind of cause, the largest first."""
    groups, kind = defaultdict(list), cache(kind_of)
    for each in failed:
        groups[each.status, kind(each.cause)].append(each)
    return [groups[name] for name in sorted(groups, key=lambda name: (-len(groups[name]), name))]


def silent_sources(connection: Connection, of_parts: Sequence[Condition]) -> SilentSources:
    counts = (func.count(case((hides, runs.c.id)).distinct()) for hides in (HIDES_FAILURES, HIDES_LOSERS))
    query = select(*counts).where(*of_parts, *Counted.of(connection).run_problems())
    return SilentSources._make(connection.execute(query).one())


def can_report_failures(connection: Connection, of_parts: Sequence[Condition]) -> bool:
    """Whether any of the runs comes from a source that would have said so if a config had failed."""
    query = select(runs.c.id).where(*of_parts, HIDES_FAILURES.is_not(True))
    return (
        connection.execute(query.where(*Counted.of(connection).run_problems()).limit(1)).first() is not None
    )


def _cause(connection: Connection, group: list[FailedResult]) -> FailureCause:
    first = group[0]
    example = select(runs.c.uuid, problems.c.key, configs.c.config, results.c.error).where(
        results.c.run_id == first.run_id,
        results.c.seq == first.seq,
        runs.c.id == results.c.run_id,
        problems.c.id == results.c.problem_id,
        configs.c.id == results.c.config_id,
    )
    run_id, key, config, error = connection.execute(example).one()
    counts = len(group), len({each.config_id for each in group}), len({each.problem_id for each in group})
    key, config = map(msgspec.json.decode, (key, config))
    return FailureCause(first.status, first.cause, *counts, run_id, first.problem_id, key, config, error)
