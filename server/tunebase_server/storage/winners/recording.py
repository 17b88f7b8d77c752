"""Writes what was decided into the table of winners."""

import math
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from msgspec import Raw
from sqlalchemy import Connection, Table, tuple_

from tunebase_server.analysis.winners.tally import BARS
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.identities import json_text
from tunebase_server.storage.db.schema import problem_summaries, rulings, winners
from tunebase_server.storage.winners.deciding import DecidedProblem, stored_configs
from tunebase_server.storage.winners.summaries import of_pair
from tunebase_server.storage.winners.tallying import Pair

_OF_THE_STANDING = ("latency_ms", "spread_ms", "samples", "runs", "hosts", "checked")
_REPLACE = "(problem_id, environment_id) DO UPDATE SET " + ", ".join(
    f"{name} = excluded.{name}" for name in ("configs", "has_selected", "algorithms")
)

TableRow = dict[str, Any]


class ProblemRecord(NamedTuple):
    summary: TableRow
    winner: TableRow | None
    # The pinned config, and what overrides the pin if anything does.
    pin: tuple[int, str | None] | None


def records_of(connection: Connection, decided: Mapping[Pair, DecidedProblem]) -> dict[Pair, ProblemRecord]:
    texts = stored_configs(
        connection, {t for each in decided.values() if each.winner for t in each.winner.ties}
    )
    records = {}
    for pair, outcome in decided.items():
        ids = {"environment_id": pair[0], "problem_id": pair[1]}
        summary = {
            "configs": outcome.timed_configs,
            "has_selected": any(each.has_selected for each in outcome.outlines),
            "algorithms": json_text(sorted({each.algorithm for each in outcome.outlines if each.algorithm})),
        }
        winner = _winner_row(outcome, texts)
        records[pair] = ProblemRecord(ids | summary, ids | winner if winner else None, _pin(outcome))
    return records


def record(connection: Connection, pairs: Collection[Pair], records: Mapping[Pair, ProblemRecord]) -> None:
    """Replace what is stored of these pairs. One with no record has no runs any more."""
    found = {pair: records[pair] for pair in sorted(pairs) if pair in records}
    _delete(connection, winners, pairs)
    _delete(connection, problem_summaries, [pair for pair in pairs if pair not in found])
    _insert(connection, winners, [each.winner for each in found.values() if each.winner])
    _insert(connection, problem_summaries, [each.summary for each in found.values()], _REPLACE)
    for pair, each in found.items():
        if each.pin:
            pin = (
                rulings.update().where(of_pair(rulings, pair)).filter_by(config_id=each.pin[0], ruling="pin")
            )
            connection.execute(pin.values(overridden_by=each.pin[1]))


def _winner_row(outcome: DecidedProblem, texts: Mapping[int, str]) -> TableRow | None:
    if (winner := outcome.winner) is None:
        return None
    best = outcome.standings[winner.config_id]
    ties = [
        {"config": Raw(texts[c]), "config_hash": outcome.hashes[c], "latency_ms": latency_ms}
        for c, latency_ms in winner.ties.items()
    ]
    speedup = winner.baseline_ms / best.latency_ms if winner.baseline_ms and best.latency_ms else math.inf
    return {
        **winner._asdict(),
        **{name: getattr(best, name) for name in _OF_THE_STANDING},
        "configs": outcome.timed_configs,
        "speedup": speedup if math.isfinite(speedup) else None,
        "pinned": best.ruling == "pin",
        "ties": json_text(ties),
    }


def _pin(outcome: DecidedProblem) -> tuple[int, str | None] | None:
    for config, ruling in outcome.ruled.items():
        if ruling.hides_a_pin:
            return config, "ban"
        if ruling.kind == "pin" and (standing := outcome.standings.get(config)):
            return config, standing.status if standing.status in BARS else None
    return None


def _delete(connection: Connection, table: Table, pairs: Collection[Pair]) -> None:
    if pairs:
        of_problems = bulk.among(table.c.problem_id, {problem_id for _, problem_id in pairs})
        listed = tuple_(table.c.environment_id, table.c.problem_id).in_(list(pairs))
        connection.execute(table.delete().where(of_problems, listed))


def _insert(connection: Connection, table: Table, rows: list[TableRow], on_conflict: str = "") -> None:
    if rows:
        bulk.insert(connection, table, {name: [row[name] for row in rows] for name in rows[0]}, on_conflict)
