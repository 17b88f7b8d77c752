"""People's bans, pins and clearings of configs."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import msgspec
from sqlalchemy import Connection, exists, or_, select, text, tuple_

from tunebase._tuners.specialization import serves
from tunebase_server.analysis.winners.standing import StoredRuling
from tunebase_server.storage.db import bulk, pruned
from tunebase_server.storage.db.excluded import Counted, excluded_windows
from tunebase_server.storage.db.filters import Condition, Filters, Id, device_matches
from tunebase_server.storage.db.schema import (
    changes,
    configs,
    environments,
    kernel_bans,
    kernels,
    problem_summaries,
    problems,
    pruned_results,
    results,
    rulings,
    runs,
)
from tunebase_server.storage.db.times import now_us
from tunebase_server.storage.winners.tallying import Pair

_REPLACE = (
    "(problem_id, environment_id, config_id) DO UPDATE SET "
    "ruling = excluded.ruling, reason = excluded.reason, made_us = excluded.made_us, "
    "overridden_by = NULL, token_name = excluded.token_name"
)

# A ban also covers each specialisation that its problem serves, since a newer client may know more members.
_RULED = problems.alias("ruled")
_OF_THE_KEY = (
    select(*rulings.c["environment_id", "config_id", "made_us", "ruling"])
    .add_columns(*problems.c["id", "specialization"], _RULED.c.specialization.label("ruled_on"))
    .where(_RULED.c.key_digest == problems.c.key_digest, rulings.c.problem_id == _RULED.c.id)
    .where((_RULED.c.id == problems.c.id) | (rulings.c.ruling == "ban"))
)

_WORKING = ("ok", "selected")

_decode = msgspec.json.decode

Subject = tuple[int, int, int]


def subjects(
    connection: Connection, filters: Filters, hash_start: str | None, working: bool
) -> list[Subject]:
    """Each matching problem, environment and config that has results; if `working`, not only failures."""
    query = select(results.c.problem_id, runs.c.environment_id, results.c.config_id).where(
        runs.c.id == results.c.run_id,
        *filters.on_problem(results.c.problem_id),
        *filters.on_environment(runs.c.environment_id),
        *_of_configs(results.c.config_id, filters, hash_start),
    )
    if working:
        query = query.where(results.c.status.in_(_WORKING), *Counted.of(connection).results())
    # Raw results first, so that none is missed while it is being pruned.
    raw = set(map(tuple, connection.execute(query.distinct())))
    return sorted(raw.union(_pruned_subjects(connection, filters, hash_start, working)))


def _pruned_subjects(
    connection: Connection, filters: Filters, hash_start: str | None, working: bool
) -> Iterator[Subject]:
    query = select(
        *pruned_results.c["run_id", "problem_id"], runs.c.environment_id, pruned_results.c.record
    ).where(
        runs.c.id == pruned_results.c.run_id,
        *filters.on_problem(pruned_results.c.problem_id),
        *filters.on_environment(runs.c.environment_id),
    )
    if not (run_ids := set(connection.scalars(query.with_only_columns(runs.c.id).distinct()))):
        return
    excluded = excluded_windows(connection, run_ids) if working else {}
    named = [configs.c.digest.startswith(hash_start)] if hash_start else []
    config_ids = set(connection.scalars(select(configs.c.id).where(*filters.of_configs(), *named)))
    for run_id, problem_id, environment_id, record in bulk.stream(connection, query):
        for each in pruned.counted([record], excluded.get(run_id, ())):
            if each.config_id in config_ids and (not working or each.status in _WORKING):
                yield problem_id, environment_id, each.config_id


def rule(
    connection: Connection, ruled_on: list[Subject], ruling: str, reason: str | None, token_name: str | None
) -> None:
    if connection.dialect.name == "postgresql":
        connection.execute(text("LOCK TABLE rulings IN SHARE ROW EXCLUSIVE MODE"))
    pairs = sorted({subject[:2] for subject in ruled_on})
    if ruling == "pin":
        # A problem has one pin. The old one keeps what it cleared.
        for chunk in bulk.chunks(pairs):
            of_pairs = tuple_(rulings.c.problem_id, rulings.c.environment_id).in_(chunk)
            connection.execute(
                rulings.update()
                .where(of_pairs, rulings.c.ruling == "pin")
                .values(ruling="clear", overridden_by=None)
            )
    made_us = now_us()
    rows = [(*subject, ruling, reason, made_us, None, token_name) for subject in ruled_on]
    bulk.insert(connection, rulings, bulk.to_columns(rulings.c.keys(), rows), _REPLACE)
    bulk.insert(connection, changes, bulk.to_columns(("problem_id", "environment_id"), pairs))


def rulings_on(connection: Connection, pairs: Collection[Pair]) -> dict[Pair, dict[int, StoredRuling]]:
    """By pair and config, the ruling in force: the later of the problem's own and any ban that covers it."""
    problem_ids, environment_ids = {pair[1] for pair in pairs}, {pair[0] for pair in pairs}
    of_key = _OF_THE_KEY.where(
        bulk.among(problems.c.id, problem_ids), bulk.among(rulings.c.environment_id, environment_ids)
    )
    found = [
        ((row.environment_id, row.id), row.config_id, StoredRuling(row.ruling, row.made_us))
        for row in connection.execute(of_key)
        if serves(_decode(row.ruled_on or "null"), _decode(row.specialization or "null"))
    ]
    named = (
        select(problems.c.id, *kernel_bans.c["device", "config_id", "made_us"])
        .where(bulk.among(problems.c.id, problem_ids), kernels.c.id == problems.c.kernel_id)
        .where(kernel_bans.c.kernel == kernels.c.name, _covers_revision(kernels.c.hash))
    )
    bans = connection.execute(named).all()
    covered = {
        device: _covered(connection, device, environment_ids) for device in {ban.device for ban in bans}
    }
    for ban in bans:
        ruling = StoredRuling("ban", ban.made_us)
        found += [((environment_id, ban.id), ban.config_id, ruling) for environment_id in covered[ban.device]]
    ruled: dict[Pair, dict[int, StoredRuling]] = {pair: {} for pair in pairs}
    for pair, config_id, ruling in sorted(found, key=lambda each: each[2].at_us):
        if pair in ruled:
            earlier = ruled[pair].get(config_id)
            hides_a_pin = earlier is not None and (earlier.kind == "pin" or earlier.hides_a_pin)
            ruled[pair][config_id] = ruling._replace(hides_a_pin=hides_a_pin)
    return ruled


def banned_on_all_shapes(
    connection: Connection, kernel: str, revision: str | None, device: str | None
) -> set[str]:
    """The hashes of the configs that are banned even on a shape that has no results yet."""
    query = select(configs.c.digest, kernel_bans.c.device).where(
        configs.c.id == kernel_bans.c.config_id, kernel_bans.c.kernel == kernel, _covers_revision(revision)
    )
    return {
        row.digest
        for row in connection.execute(query)
        if row.device is None or (device is not None and device_matches(row.device, device))
    }


def ban_on_all_shapes(
    connection: Connection, filters: Filters, config_ids: set[int], reason: str | None, token_name: str | None
) -> None:
    """A ban for each kernel, revision and device that the filters name."""
    named = filters.named
    rows = [
        {"kernel": kernel, "kernel_hash": revision, "device": device, "config_id": config_id}
        for kernel in named["kernel"]
        for revision in named.get("kernel_hash", [None])
        for device in named.get("device", [None])
        for config_id in sorted(config_ids)
    ]
    for row in rows:
        connection.execute(kernel_bans.delete().filter_by(**row))
        connection.execute(
            kernel_bans.insert().values(**row, reason=reason, made_us=now_us(), token_name=token_name)
        )
    mark_kernel_changed(connection, filters)


def lift_bans_on_all_shapes(connection: Connection, filters: Filters, hash_start: str | None) -> set[int]:
    """Lift the bans that reach no further than the filters do, and return their configs."""
    query = kernel_bans.select().where(kernel_bans.c.kernel.in_(filters.named["kernel"]))
    revisions, devices = filters.named.get("kernel_hash"), filters.named.get("device")
    lifted = {
        ban.id: ban.config_id
        for ban in connection.execute(query.where(*_of_configs(kernel_bans.c.config_id, filters, hash_start)))
        if not revisions or ban.kernel_hash in revisions
        if not devices or (ban.device and any(device_matches(each, ban.device) for each in devices))
    }
    if lifted:
        connection.execute(kernel_bans.delete().where(bulk.among(kernel_bans.c.id, lifted)))
        mark_kernel_changed(connection, filters)
    return set(lifted.values())


def spans_all_shapes(filters: Filters) -> bool:
    return not (filters.names_members or "environment" in filters.named)


def configs_tried(connection: Connection, filters: Filters, hash_start: str | None) -> set[int]:
    """The matching configs that the kernel has results of, in any revision and on any device."""
    anywhere = replace(filters, named={"kernel": filters.named["kernel"]})
    return {subject[2] for subject in subjects(connection, anywhere, hash_start, working=False)}


def mark_kernel_changed(connection: Connection, filters: Filters) -> None:
    for table in (problem_summaries, changes):  # The second has the problems that are not decided yet.
        pairs = select(*table.c["problem_id", "environment_id"]).distinct()
        pairs = pairs.where(
            *filters.on_problem(table.c.problem_id), *filters.on_environment(table.c.environment_id)
        )
        connection.execute(changes.insert().from_select(["problem_id", "environment_id"], pairs))


def _of_configs(config_id: Id, filters: Filters, hash_start: str | None) -> list[Condition]:
    named = exists().where(configs.c.id == config_id, configs.c.digest.startswith(hash_start or ""))
    return [*filters.on_config(config_id), *([named] if hash_start else [])]


def _covers_revision(revision: Any) -> Any:
    return or_(kernel_bans.c.kernel_hash.is_(None), kernel_bans.c.kernel_hash == revision)


def _covered(connection: Connection, device: str | None, environment_ids: set[int]) -> Collection[int]:
    if device is None:
        return environment_ids
    query = select(*environments.c["id", "device"]).where(bulk.among(environments.c.id, environment_ids))
    return [row.id for row in connection.execute(query) if row.device and device_matches(device, row.device)]
