"""Why the configs of a kernel failed."""

import re
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, func, literal_column, select

from tunebase._model.records import FAILURES, JsonObject
from tunebase_server.analysis.measured import KernelHistory
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.excluded import Counted
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.db.schema import configs, problems, results, run_problems, runs
from tunebase_server.storage.reports.kernel_samples import in_history

MOST_FAILURES = 10_000
MOST_CAUSES = 20
_HEAD_CHARS = 160
_NUMBER = re.compile(r"\b(0x[0-9a-fA-F]+|\d+)\b")


class FailureCause(NamedTuple):
    """Failures with one status and message, apart from its numbers. The last four members are an example."""

    status: str
    message: str
    results: int
    configs: int
    shapes: int
    run_id: str
    key: JsonObject
    config: JsonObject
    error: str | None


class FailureSummary(NamedTuple):
    causes: list[FailureCause]
    causes_found: int
    read: int
    total: int
    # Of the failures of the runs that were read. It is only known if all the others were read.
    pruned: int


def failures(connection: Connection, chosen: KernelHistory, filters: Filters) -> FailureSummary:
    """The commonest causes among the failures of the newest runs."""
    counted = Counted.of(connection)
    failing = (
        select(run_problems.c.run_id, run_problems.c.problem_id, counted.total("failed"))
        .where(*in_history(chosen, filters), counted.total("failed") > 0)
        .order_by(run_problems.c.run_id.desc())
    )
    run_ids, problem_ids, covered = set(), set(), 0
    for run_id, problem_id, failed in connection.execute(failing.limit(MOST_FAILURES)).all():
        if covered < MOST_FAILURES:
            run_ids.add(run_id)
            problem_ids.add(problem_id)
            covered += failed
    head = func.substr(results.c.error, 1, _HEAD_CHARS)
    query = select(results.c.status, head, *results.c["config_id", "problem_id", "run_id", "seq"]).where(
        # As in the index that holds only the unusual results.
        results.c.status != literal_column("'ok'"),
        results.c.status.in_(sorted(FAILURES)),
        bulk.among(results.c.run_id, run_ids),
        bulk.among(results.c.problem_id + literal_column("0"), problem_ids),
        *counted.results(),
    )
    rows = connection.execute(query.limit(MOST_FAILURES)).all()
    groups: dict[tuple[str, str], list[Any]] = {}
    for row in rows:
        message = _NUMBER.sub("#", (row[1] or "").strip().partition("\n")[0])
        groups.setdefault((row[0], message), []).append(row)
    commonest = sorted(groups, key=lambda cause: (-len(groups[cause]), cause))[:MOST_CAUSES]
    causes = [_cause(connection, *cause, groups[cause]) for cause in commonest]
    pruned = max(covered - len(rows), 0) if len(rows) < MOST_FAILURES else 0
    return FailureSummary(causes, len(groups), len(rows), chosen.failed, pruned)


def _cause(connection: Connection, status: str, message: str, rows: list[Any]) -> FailureCause:
    example = select(runs.c.uuid, problems.c.key, configs.c.config, results.c.error).where(
        results.c.run_id == rows[0].run_id,
        results.c.seq == rows[0].seq,
        runs.c.id == results.c.run_id,
        problems.c.id == results.c.problem_id,
        configs.c.id == results.c.config_id,
    )
    run_id, key, config, error = connection.execute(example).one()
    counts = len(rows), len({row.config_id for row in rows}), len({row.problem_id for row in rows})
    return FailureCause(
        status, message, *counts, run_id, msgspec.json.decode(key), msgspec.json.decode(config), error
    )
