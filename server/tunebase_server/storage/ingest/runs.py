"""Creates, locks, updates and deletes the rows of runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection, case, literal, select, text

from tunebase._model.records import Run
from tunebase._tuners import specialization
from tunebase_server.storage.db import bulk, pruned
from tunebase_server.storage.db.arrivals import HORIZON
from tunebase_server.storage.db.identities import environment_of
from tunebase_server.storage.db.schema import (
    changes,
    config_runs,
    pruned_results,
    results,
    run_problems,
    runs,
)
from tunebase_server.storage.ingest.interning import Interner
from tunebase_server.storage.ingest.run_facts import merge, run_columns, stored_run
from tunebase_server.storage.ingest.sources import delete_unused_sources
from tunebase_server.storage.ingest.submission import Submission

# `+ 0` keeps a plan that was made for a few runs from reading all of them in the order of their ids.
_SUMMARY = select(*runs.c["uuid", "id", "environment_id", "described_as"]).order_by(runs.c.id + 0)
_SUMMARIES = bulk.ListLookup(_SUMMARY, runs.c.uuid)
_FACTS_TO_DERIVE_FROM = case(
    (runs.c.tuner.in_([literal(name) for name in specialization.TUNERS]), runs.c.facts)
)
_LOCK = bulk.ListLookup(
    _SUMMARY.add_columns(runs.c.tuner, _FACTS_TO_DERIVE_FROM, HORIZON).with_for_update(), runs.c.uuid
)
_NEXT_IDS = text(
    "SELECT nextval((SELECT pg_get_serial_sequence('runs', 'id'))) FROM generate_series(1, :count)"
)


class ConcurrentUpdate(Exception):
    """Another process changed a run between two steps of this transaction, which must start again."""


@dataclass(slots=True)
class LockedRun:
    id: int
    environment_id: int
    described_as: str
    tuner: str | None
    facts: str | None  # As JSON. Left out where they cannot imply a specialisation.
    horizon_us: int | None  # No result may arrive before this. It must be read by the statement that locks.


@dataclass(slots=True)
class RunMatch:
    """A submission's run, and the facts of the submission that contradict the stored ones."""

    run: LockedRun
    ignored_facts: list[str] = field(default_factory=list)
    other_environment: bool = False


def store_runs(
    connection: Connection, interner: Interner, submissions: Sequence[Submission], now_us: int
) -> list[RunMatch]:
    """Store what the submissions say of their runs, and lock those until the transaction ends.

    Locks come in one order: environments by digest, new runs by uuid, then all runs by id. The environments
    depend on the stored facts, so those are read before the runs are locked and checked afterwards.
    """
    uuids = [str(submission.run.id) for submission in submissions]
    wanted = set(uuids)
    described = {(uuid, s.described_as): s.run for uuid, s in zip(uuids, submissions, strict=True)}
    if all(interner.descriptions.get(uuid) == digest for uuid, digest in described):
        seen = dict(described.keys())
    else:
        seen = {row[0]: row[-1] for row in _SUMMARIES.rows(connection, wanted)}
    news = {(uuid, digest): run for (uuid, digest), run in described.items() if seen.get(uuid) != digest}
    before = _stored(connection, list({uuid for uuid, _ in news if uuid in seen}))

    after, digests, conflicts = dict(before), dict(seen), {}
    for (uuid, digest), run in news.items():
        if uuid not in after:
            after[uuid], digests[uuid] = run, digest
            continue
        merged, ignored, other_environment = merge(after[uuid], run)
        if not other_environment:
            after[uuid] = merged
        conflicts[uuid, digest] = (ignored, other_environment)
        # A description with conflicts gets another digest, so that a repeat is checked again.
        digests[uuid] = f"{digest}, in part" if ignored else digest

    environments = {uuid: environment_of(run) for uuid, run in after.items()}
    environment_ids = interner.environments(connection, environments.values())
    rows: dict[str, dict[str, Any]] = {
        uuid: run_columns(run)
        | {"environment_id": environment_ids[environments[uuid].digest], "described_as": digests[uuid]}
        for uuid, run in after.items()
    }
    # The first to send a run has made it.
    made_by = {uuid: s.token_name for uuid, s in zip(uuids[::-1], submissions[::-1], strict=True)}
    new = [uuid for uuid in rows if uuid not in seen]
    _insert(connection, [rows[uuid] | {"received_us": now_us, "token_name": made_by[uuid]} for uuid in new])

    locked = {row[0]: LockedRun(*row[1:]) for row in _LOCK.rows(connection, wanted)}
    if {uuid: run.described_as for uuid, run in locked.items()} != digests | seen:
        raise ConcurrentUpdate
    if before != _stored(connection, list(before)):
        raise ConcurrentUpdate
    interner.remember_descriptions(digests)
    for uuid, old in before.items():
        run_row, environment_id = locked[uuid], rows[uuid]["environment_id"]
        connection.execute(runs.update().filter_by(id=run_row.id).values(rows[uuid]))
        run_row.tuner, run_row.facts = rows[uuid]["tuner"], rows[uuid]["facts"]
        if old.host != after[uuid].host:
            pruned.recount_excluded(connection, runs.c.id == run_row.id)
        has_moved = environment_id != run_row.environment_id
        if has_moved or old.host != after[uuid].host:  # Its host may be an excluded one.
            _mark_changed(connection, run_row.id, run_row.environment_id, is_removal=True)
        if has_moved or _bearing_on_winners(old) != _bearing_on_winners(after[uuid]):
            _mark_changed(connection, run_row.id, environment_id, is_removal=False)
            run_row.environment_id = environment_id
    return [
        RunMatch(locked[uuid], *conflicts.get((uuid, submission.described_as), ([], False)))
        for uuid, submission in zip(uuids, submissions, strict=True)
    ]


def delete_run(connection: Connection, uuid: str) -> int | None:
    """Delete a run and return how many results it had, or None if there is no such run."""
    if not (found := _LOCK.rows(connection, [uuid])):
        return None
    run = LockedRun(*found[0][1:])
    _mark_changed(connection, run.id, run.environment_id, is_removal=True)
    deleted = connection.execute(results.delete().filter_by(run_id=run.id)).rowcount
    deleted += pruned.total(connection, pruned_results.c.run_id == run.id)
    kernel_ids = set(connection.scalars(select(run_problems.c.kernel_id).filter_by(run_id=run.id).distinct()))
    for table in (pruned_results, run_problems, config_runs):
        connection.execute(table.delete().filter_by(run_id=run.id))
    connection.execute(runs.delete().filter_by(id=run.id))
    delete_unused_sources(connection, kernel_ids)
    return deleted


def _insert(connection: Connection, new: list[dict[str, Any]]) -> None:
    """Runs are listed by id, so ids follow their arrival. Postgres must still lock them by uuid."""
    if len(new) > 1 and connection.dialect.name != "sqlite":
        ids = sorted(connection.scalars(_NEXT_IDS, {"count": len(new)}))
        new = sorted((row | {"id": id_} for row, id_ in zip(new, ids, strict=True)), key=itemgetter("uuid"))
    if new:
        columns = {name: [row[name] for row in new] for name in new[0]}
        bulk.insert(connection, runs, columns, "(uuid) DO NOTHING")


def _stored(connection: Connection, uuids: list[str]) -> dict[str, Run]:
    if not uuids:
        return {}
    rows = connection.execute(runs.select().where(runs.c.uuid.in_(uuids))).mappings()
    return {row["uuid"]: stored_run(row) for row in rows}


def _bearing_on_winners(run: Run) -> tuple[object, ...]:
    return run.host, run.shard, run.algorithm, run.started_at, (run.facts or {}).get("selected")


def _mark_changed(connection: Connection, run_id: int, environment_id: int, *, is_removal: bool) -> None:
    problems = select(*run_problems.c["problem_id", "run_id"], literal(environment_id), literal(is_removal))
    names = ["problem_id", "run_id", "environment_id", "is_removal"]
    connection.execute(changes.insert().from_select(names, problems.filter_by(run_id=run_id)))
