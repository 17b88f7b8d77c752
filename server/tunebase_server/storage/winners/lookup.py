"""The stored winners of exactly one problem."""

from collections import Counter, defaultdict

import msgspec
from sqlalchemy import Connection, func, select

from tunebase._model.bundle import Winner
from tunebase._model.identity import config_hash, device_identity
from tunebase._model.records import JsonObject
from tunebase_server.storage.db.identities import kernel_digest, problem_digest, read_key
from tunebase_server.storage.db.schema import configs, environments, problems, run_problems, runs, winners
from tunebase_server.storage.winners.deciding import barred_among

_MOST_RUNS = 500
_QUICK_RESULTS = 20_000
_decode = msgspec.json.decode


def problem_id_of(connection: Connection, kernel: str, revision: str | None, key: JsonObject) -> int | None:
    digest = problem_digest(kernel_digest(kernel, revision or None), read_key(msgspec.json.encode(key)))
    found: int | None = connection.scalar(select(problems.c.id).filter_by(digest=digest))
    return found


def is_quick_to_refresh(connection: Connection, problem_id: int) -> bool:
    some = (
        select(run_problems.c.outcomes).filter_by(problem_id=problem_id).limit(_QUICK_RESULTS + 1).subquery()
    )
    return (connection.scalar(select(func.sum(some.c.outcomes))) or 0) <= _QUICK_RESULTS


def stored_winners(
    connection: Connection, problem_id: int, problem: JsonObject, device: str | None
) -> list[Winner]:
    """One for each environment with a known device. `problem` has the kernel, its hash and the key."""
    identity = environments.c.device_identity
    query = (
        select(*winners.c, *environments.c["device", "versions", "timing"], configs.c.config)
        .select_from(winners.join(environments).join(configs))
        .where(winners.c.problem_id == problem_id)
        .where(identity.is_not(None) if device is None else identity == device_identity(device))
        .order_by(environments.c.label)
    )
    found = []
    for row in connection.execute(query).all():
        winner = Winner(
            **problem,
            device=row.device,
            versions=_decode(row.versions),
            timing=_decode(row.timing),
            config=_decode(row.config),
            latency_ms=row.latency_ms,
            confirmed=row.confirmed,
            pinned=row.pinned,
        )
        if "helion" in winner.versions:
            winner.specializations = _specializations(connection, problem_id, row.environment_id, winner)
        found.append(winner)
    return found


def _specializations(
    connection: Connection, problem_id: int, environment_id: int, winner: Winner
) -> dict[str, JsonObject]:
    """Each specialisation's config: the winner if there is only one, or else the one it selected most."""
    newest = connection.execute(
        select(runs.c.facts)
        .join_from(run_problems, runs, runs.c.id == run_problems.c.run_id)
        .where(run_problems.c.problem_id == problem_id, runs.c.environment_id == environment_id)
        .order_by(run_problems.c.run_id.desc())
        .limit(_MOST_RUNS)
    ).all()
    votes: dict[str | None, Counter[str]] = defaultdict(Counter)
    selected: dict[str, JsonObject] = {}
    for run in newest:
        facts = _decode(run.facts or "{}")
        name, config = facts.get("specialization"), facts.get("selected")
        counts = votes[name if isinstance(name, str) else None]
        if isinstance(config, dict):
            selected[digest := config_hash(config)] = config
            counts[digest] += 1
    if len(votes) == 1 and len(newest) < _MOST_RUNS:
        return {name: winner.config for name in votes if name}
    allowed = selected.keys() - barred_among(connection, environment_id, problem_id, selected)
    if winner.pinned:
        allowed &= {config_hash(winner.config)}
    return {
        name: selected[min((-counts[digest], digest) for digest in usable)[1]]
        for name, counts in votes.items()
        if name and (usable := counts.keys() & allowed)
    }
