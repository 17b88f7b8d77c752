"""People's bans, pins and clearings of configs."""

from sqlalchemy import Connection, exists, select, text, tuple_

from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.db.schema import changes, configs, results, rulings, runs
from tunebase_server.storage.db.times import now_us

_REPLACE = (
    "(problem_id, environment_id, config_id) DO UPDATE SET "
    "ruling = excluded.ruling, reason = excluded.reason, made_us = excluded.made_us"
)

Subject = tuple[int, int, int]


def subjects(
    connection: Connection, filters: Filters, hash_start: str | None, working: bool
) -> list[Subject]:
    """Each matching problem, environment and config that has results; if `working`, not only failures."""
    query = select(results.c.problem_id, runs.c.environment_id, results.c.config_id).where(
        runs.c.id == results.c.run_id,
        *filters.on_problem(results.c.problem_id),
        *filters.on_environment(runs.c.environment_id),
        *filters.on_config(results.c.config_id),
    )
    if hash_start:
        named = configs.c.digest.startswith(hash_start)
        query = query.where(exists().where(configs.c.id == results.c.config_id, named))
    if working:
        query = query.where(results.c.status.in_(("ok", "selected")))
    return sorted(map(tuple, connection.execute(query.distinct())))


def rule(connection: Connection, ruled_on: list[Subject], ruling: str, reason: str | None) -> None:
    if connection.dialect.name == "postgresql":
        connection.execute(text("LOCK TABLE rulings IN SHARE ROW EXCLUSIVE MODE"))
    pairs = sorted({subject[:2] for subject in ruled_on})
    if ruling == "pin":
        # A problem has one pin. The old one keeps what it cleared.
        for chunk in bulk.chunks(pairs):
            of_pairs = tuple_(rulings.c.problem_id, rulings.c.environment_id).in_(chunk)
            connection.execute(
                rulings.update().where(of_pairs, rulings.c.ruling == "pin").values(ruling="clear")
            )
    made_us = now_us()
    rows = [(*subject, ruling, reason, made_us) for subject in ruled_on]
    bulk.insert(connection, rulings, bulk.to_columns(rulings.c.keys(), rows), _REPLACE)
    bulk.insert(connection, changes, bulk.to_columns(("problem_id", "environment_id"), pairs))
