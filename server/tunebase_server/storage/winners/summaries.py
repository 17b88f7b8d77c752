"""The summaries of a problem with a long history: a row for each config, which new runs are merged into.

A run's tallies replace those that it had, so merging a run twice changes nothing, and the tallies of a run
whose results are gone stay as they are.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, Table, case, null, select

from tunebase_server.analysis.winners.standing import ConfigSummary, StoredRuling, standing_of
from tunebase_server.analysis.winners.tally import WINDOW, RunTally, worth_keeping
from tunebase_server.analysis.winners.winner import MOST_TIES, RunOutline
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.identities import json_text
from tunebase_server.storage.db.schema import config_summaries, configs
from tunebase_server.storage.winners.tallying import Pair, config_hashes

_CONFIGS_AT_ONCE = 500
_MOST_NAMED = 1000
_REPLACE = "(problem_id, environment_id, config_id) DO UPDATE SET " + ", ".join(
    f"{name} = excluded.{name}"
    for name in ("role", "latency_ms", "ranked_ms", "hosts", "standing", "tallies")
)

_table = config_summaries
_decode_tallies = msgspec.json.Decoder(list[RunTally]).decode
_decode_standing = msgspec.json.Decoder(ConfigSummary).decode
decode_outlines = msgspec.json.Decoder(list[RunOutline]).decode

Rulings = Mapping[int, StoredRuling]
# A config's id, hash, standing and JSON.
RankedConfig = tuple[int, str, ConfigSummary, str]


def of_pair(table: Table, pair: Pair) -> ColumnElement[bool]:
    return (table.c.problem_id == pair[1]) & (table.c.environment_id == pair[0])


def merge(
    connection: Connection, pair: Pair, new: Mapping[int, Sequence[RunTally]], dropped: Collection[int]
) -> int:
    """Put new tallies in the place of these runs' old ones. Returns how many more configs have a timing."""
    gained = 0
    for config_ids in bulk.chunks(sorted(new), _CONFIGS_AT_ONCE):
        query = select(*_table.c["config_id", "latency_ms", "tallies"])
        query = query.where(of_pair(_table, pair), bulk.among(_table.c.config_id, config_ids))
        stored = {row.config_id: row for row in connection.execute(query)}
        hashes = config_hashes(connection, config_ids)
        rows, emptied = [], []
        for config_id in config_ids:
            row = stored.get(config_id)
            old = _decode_tallies(row.tallies) if row else []
            tallies = worth_keeping([*(each for each in old if each.run_id not in dropped), *new[config_id]])
            tallies.sort(key=lambda each: each.run_id)
            if tallies == old:
                continue
            gained -= row is not None and row.latency_ms is not None
            if not tallies:
                emptied.append(config_id)
                continue
            standing = standing_of(tallies, None)
            gained += standing.latency_ms is not None
            figures = _role(standing), standing.latency_ms, standing.ranked_ms, standing.hosts
            texts = json_text(standing), json_text(tallies)
            rows.append((pair[1], pair[0], config_id, hashes[config_id], *figures, *texts))
        bulk.insert(connection, _table, bulk.to_columns(_table.c.keys(), rows), _REPLACE)
        if emptied:
            connection.execute(
                _table.delete().where(of_pair(_table, pair), bulk.among(_table.c.config_id, emptied))
            )
    return gained


def drop_runs(connection: Connection, pair: Pair, run_ids: Collection[int]) -> int:
    """Take runs out of every config's summary. Returns as `merge` does."""
    config_ids = connection.scalars(select(_table.c.config_id).where(of_pair(_table, pair)))
    return merge(connection, pair, dict.fromkeys(config_ids, ()), run_ids)


def shortlist(connection: Connection, pair: Pair, ruled: Rulings, min_hosts: int) -> set[int]:
    """The configs that may win or tie, whatever the rulings take away."""
    of_role = select(_table.c.config_id).where(of_pair(_table, pair))
    if min_hosts > 1:
        of_role = of_role.where(_table.c.hosts >= min(min_hosts, WINDOW + 1))
    fastest = of_role.order_by(*_table.c["ranked_ms", "config_hash"]).limit(MOST_TIES + 1 + len(ruled))
    found = {c for stage in ("screen", "final") for c in connection.scalars(fastest.filter_by(role=stage))}
    if found <= ruled.keys():
        found.update(connection.scalars(of_role.filter_by(role="named").limit(_MOST_NAMED)))
    return found


def barred(connection: Connection, pair: Pair, *, timed: bool) -> set[int]:
    """The configs that their results bar, rulings aside: all, or those that have a timing."""
    query = select(_table.c.config_id).where(of_pair(_table, pair)).filter_by(role="barred")
    return set(connection.scalars(query.where(_table.c.ranked_ms >= 0) if timed else query))


def standings(
    connection: Connection, pair: Pair, ruled: Rulings, config_ids: Iterable[int] | None
) -> Iterator[tuple[int, str, ConfigSummary]]:
    """The id, hash and standing of these configs, or of all."""
    query = _standings(pair, ruled)
    if config_ids is not None:
        query = query.where(bulk.among(_table.c.config_id, config_ids))
    return ((row[0], row[1], _standing(row, ruled)) for row in bulk.stream(connection, query))


def ranked(connection: Connection, pair: Pair, ruled: Rulings) -> Iterator[RankedConfig]:
    """As `standings`, with each config's text, fastest first. Few are held in memory at a time."""
    text = select(configs.c.config).where(configs.c.id == _table.c.config_id).scalar_subquery()
    order = _table.c.latency_ms.nulls_last(), _table.c.config_hash
    for row in bulk.stream(connection, _standings(pair, ruled).add_columns(text).order_by(*order)):
        yield row[0], row[1], _standing(row, ruled), row[4]


def _standings(pair: Pair, ruled: Rulings) -> Any:
    tallies = case((bulk.among(_table.c.config_id, ruled), _table.c.tallies)) if ruled else null()
    return select(*_table.c["config_id", "config_hash", "standing"], tallies).where(of_pair(_table, pair))


def _standing(row: Sequence[Any], ruled: Rulings) -> ConfigSummary:
    """Rulings are applied on reading, so that they hold at once."""
    return standing_of(_decode_tallies(row[3]), ruled[row[0]]) if row[3] else _decode_standing(row[2])


def _role(standing: ConfigSummary) -> str:
    """That of a config which may win by its timings is the stage that it is ranked in."""
    if standing.barred:
        return "barred"
    if standing.eligible:
        return "final" if standing.ranks_by_finals else "screen"
    return "named" if standing.votes else "other"
