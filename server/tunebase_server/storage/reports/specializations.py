"""Reads the specialisations of problems, and finds a key's problems."""

import msgspec
from sqlalchemy import Connection, exists, select

from tunebase._model.records import JsonObject
from tunebase_server.analysis.measured import KernelHistory
from tunebase_server.storage.db.excluded import Counted
from tunebase_server.storage.db.identities import kernel_digest, problem_digest, read_key
from tunebase_server.storage.db.schema import problems, run_problems, runs


def decoded(text: str | None) -> JsonObject | None:
    return msgspec.json.decode(text) if text else None


def specializations_of(
    connection: Connection, source: KernelHistory, key: JsonObject
) -> dict[int, JsonObject]:
    """By problem id, those that the key has results for in a history. An unknown one is empty."""
    digest = problem_digest(
        kernel_digest(source.kernel, source.kernel_hash), read_key(msgspec.json.encode(key))
    )
    has_results = exists().where(
        run_problems.c.problem_id == problems.c.id,
        runs.c.id == run_problems.c.run_id,
        runs.c.environment_id + 0 == source.environment_id,
        *Counted.of(connection).run_problems(),
    )
    query = select(*problems.c["id", "specialization"]).where(problems.c.key_digest == digest, has_results)
    return {problem_id: decoded(text) or {} for problem_id, text in connection.execute(query)}
