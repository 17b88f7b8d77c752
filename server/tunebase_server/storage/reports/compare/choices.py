"""The problems, GPU models and versions that the comparison pages suggest."""

from collections import Counter

import msgspec
from sqlalchemy import Connection, select

from tunebase_server.analysis.compare.common import ProblemLabel
from tunebase_server.storage.db.excluded import Counted
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.db.schema import environments, runs
from tunebase_server.storage.reports.compare.problem_labels import describe_problems
from tunebase_server.storage.reports.reader import ReadBudget, ResultReader

_BUDGET = ReadBudget(parts=5000)
_MOST_PROBLEMS = 15
_MOST_ENVIRONMENTS = 200


def most_searched(connection: Connection, filters: Filters) -> list[tuple[ProblemLabel, int]]:
    """The problems that are worth comparing runs on, each with its count of runs."""
    # Inductor goes through a fixed list of choices, and its logs do not even say in which order.
    parts = ResultReader(connection, _BUDGET).find(filters, runs.c.tuner.is_distinct_from("inductor"))
    counts = Counter((part.environment_id, part.problem_id) for part in parts if part.results > 1)
    most = counts.most_common(_MOST_PROBLEMS)
    labels = describe_problems(connection, [pair for pair, _ in most])
    return [(labels[pair], count) for pair, count in most]


def known_sides(connection: Connection) -> list[str]:
    """The GPU models and versions of the newest environments."""
    query = select(*environments.c["device", "versions"]).order_by(environments.c.id.desc())
    query = query.where(*Counted.of(connection).environments(environments.c.id))
    rows = connection.execute(query.where(environments.c.device.is_not(None)).limit(_MOST_ENVIRONMENTS)).all()
    versions = {f"{name}={each}" for row in rows for name, each in msgspec.json.decode(row.versions).items()}
    return sorted({row.device for row in rows}) + sorted(versions)
