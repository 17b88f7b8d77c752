"""From the ids of problems and environments to the names that comparisons give them, and back."""

from collections.abc import Sequence

import msgspec
from sqlalchemy import Connection, select

from tunebase_server.analysis.compare.common import ProblemLabel
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.identities import kernel_digest, problem_digest, read_key, read_specialization
from tunebase_server.storage.db.schema import environments, kernels, problems
from tunebase_server.storage.reports.measurements import Pair
from tunebase_server.storage.reports.specializations import decoded


def describe_problems(connection: Connection, pairs: Sequence[Pair]) -> dict[Pair, ProblemLabel]:
    named = select(*environments.c["id", "label"]).where(bulk.among(environments.c.id, {p[0] for p in pairs}))
    labels = dict(bulk.stream(connection, named))
    query = select(*problems.c["id", "key", "specialization"], *kernels.c["name", "hash"]).join(kernels)
    query = query.where(bulk.among(problems.c.id, {problem_id for _, problem_id in pairs}))
    rows = {row.id: row for row in connection.execute(query)}
    return {
        (environment_id, problem_id): ProblemLabel(
            kernel=(row := rows[problem_id]).name,
            kernel_hash=row.hash,
            key=msgspec.json.decode(row.key),
            specialization=decoded(row.specialization),
            environment=labels[environment_id],
        )
        for environment_id, problem_id in pairs
    }


def pairs_of(connection: Connection, labels: Sequence[ProblemLabel]) -> list[Pair]:
    """The labels must be of stored problems."""
    digests = [
        problem_digest(
            kernel_digest(each.kernel, each.kernel_hash),
            read_key(msgspec.json.encode(each.key)),
            read_specialization(msgspec.json.encode(each.specialization)),
        )
        for each in labels
    ]
    query = select(*problems.c["digest", "id"]).where(problems.c.digest.in_(digests))
    problem_ids = dict(bulk.stream(connection, query))
    query = select(*environments.c["label", "id"])
    query = query.where(environments.c.label.in_({each.environment for each in labels}))
    environment_ids = dict(bulk.stream(connection, query))
    return [
        (environment_ids[each.environment], problem_ids[digest])
        for each, digest in zip(labels, digests, strict=True)
    ]
