"""Every config of one problem in one environment, ranked by the rules that choose its winner."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, literal_column, select

from tunebase._model.records import JsonObject
from tunebase_server.analysis.winners.ranking import RankedTrial, ranked
from tunebase_server.storage.db import bulk, pruned
from tunebase_server.storage.db.excluded import Counted, covers
from tunebase_server.storage.db.filters import Condition
from tunebase_server.storage.db.schema import (
    exclusions,
    kernel_bans,
    kernels,
    problems,
    results,
    rulings,
    run_problems,
    runs,
)
from tunebase_server.storage.winners.deciding import DecidedProblem, WinnerTerms, decide, stored_configs
from tunebase_server.storage.winners.tallying import Pair

MOST_RESULTS_FOR_RESOURCES = 30_000
MOST_EXCLUSIONS = 20


class StoredProblem(NamedTuple):
    id: int
    kernel: str
    kernel_hash: str | None
    key: JsonObject
    specialization: JsonObject | None


class Resources(NamedTuple):
    registers: int | None = None
    spills: int | None = None
    shared_bytes: int | None = None


class RulingInForce(NamedTuple):
    config_id: int
    ruling: str
    reason: str | None
    token_name: str | None
    made_us: int
    all_shapes: bool


class ExclusionInForce(NamedTuple):
    host: str | None
    run_uuid: str | None
    since_us: int | None
    before_us: int | None
    reason: str | None


class ProblemRanking(NamedTuple):
    decided: DecidedProblem | None
    trials: list[RankedTrial]
    tuners: set[str | None]
    resources: dict[int, Resources]
    # Whether older results were not read for their resources, and how many have lost theirs to pruning.
    has_unread_resources: bool
    pruned: int


def stored_problem(connection: Connection, problem_id: int) -> StoredProblem | None:
    query = select(*kernels.c["name", "hash"], *problems.c["key", "specialization"]).join_from(
        problems, kernels
    )
    if not (row := connection.execute(query.where(problems.c.id == problem_id)).first()):
        return None
    key, specialization = (msgspec.json.decode(text or "null") for text in row[2:])
    return StoredProblem(problem_id, row.name, row.hash, key, specialization)


def of_problem(problem_id: int) -> list[Condition]:
    return [runs.c.id == run_problems.c.run_id, run_problems.c.problem_id == problem_id]


def environment_ids(connection: Connection, problem_id: int) -> Sequence[int]:
    return connection.scalars(select(runs.c.environment_id).where(*of_problem(problem_id)).distinct()).all()


def of_pair(pair: Pair) -> list[Condition]:
    """Conditions on `run_problems` and `runs`, which they also join."""
    return [*of_problem(pair[1]), runs.c.environment_id + 0 == pair[0]]


def problem_ranking(connection: Connection, pair: Pair) -> ProblemRanking:
    """The pair must have been refreshed, and the connection must hold one snapshot."""
    decided = dict(decide(connection, [pair], WinnerTerms(of_every_config=True), refreshed=True)).get(pair)
    query = select(*runs.c["id", "tuner", "pruned"], run_problems.c.outcomes)
    query = query.where(*of_pair(pair), *Counted.of(connection).run_problems())
    parts = connection.execute(query.order_by(run_problems.c.run_id.desc())).all()
    newest, size = [], 0
    for part in parts:
        if size < MOST_RESULTS_FOR_RESOURCES:
            newest.append(part.id)
            size += part.outcomes
    return ProblemRanking(
        decided,
        ranked(decided.standings, decided.hashes, decided.winner) if decided else [],
        {part.tuner for part in parts},
        _resources(connection, pair[1], newest),
        has_unread_resources=len(newest) < len(parts),
        pruned=pruned.count_in(connection, [(part.id, pair[1]) for part in parts if part.pruned]),
    )


def decoded_configs(connection: Connection, config_ids: Collection[int]) -> dict[int, JsonObject]:
    return {each: msgspec.json.decode(text) for each, text in stored_configs(connection, config_ids).items()}


def rulings_in_force(
    connection: Connection, problem: StoredProblem, environment_id: int, decided: DecidedProblem
) -> list[RulingInForce]:
    """The rulings that the winner was decided under, newest first, with what their makers said."""
    if not decided.ruled:
        return []
    said = ("config_id", "made_us", "reason", "token_name")
    own = select(*rulings.c[said]).where(
        rulings.c.environment_id == environment_id,
        rulings.c.problem_id == problems.c.id,
        problems.c.key_digest.in_(select(problems.c.key_digest).filter_by(id=problem.id).correlate(None)),
    )
    wide = select(*kernel_bans.c[said]).filter_by(kernel=problem.kernel)
    found = {
        row.config_id: RulingInForce(
            row.config_id, held.kind, row.reason, row.token_name, row.made_us, query is wide
        )
        for query in (own, wide)
        for row in connection.execute(query)
        if (held := decided.ruled.get(row.config_id)) and held.at_us == row.made_us
    }
    return sorted(found.values(), key=lambda each: (-each.made_us, each.config_id))


def exclusions_in_force(connection: Connection, of_parts: list[Condition]) -> list[ExclusionInForce]:
    """Those that name one of the runs or its host, newest first. Up to one more than `MOST_EXCLUSIONS`."""
    if not Counted.of(connection).has_exclusions:
        return []
    query = select(exclusions.c.id, *exclusions.c[ExclusionInForce._fields]).where(*of_parts, covers())
    rows = connection.execute(query.distinct().order_by(exclusions.c.id.desc()).limit(MOST_EXCLUSIONS + 1))
    return [ExclusionInForce(*row[1:]) for row in rows]


def _resources(connection: Connection, problem_id: int, run_ids: list[int]) -> dict[int, Resources]:
    """By config, from the newest result that states each."""
    columns = results.c[Resources._fields]
    query = select(*results.c["run_id", "seq", "config_id"], *columns).where(
        results.c.problem_id == problem_id,
        # The sums keep planners on the index by problem.
        results.c.run_id >= min(run_ids, default=0),
        bulk.among(results.c.run_id + literal_column("0"), run_ids),
        columns.registers.is_not(None) | columns.spills.is_not(None) | columns.shared_bytes.is_not(None),
        *Counted.of(connection).results(),
    )
    found: dict[int, Resources] = {}
    for _, _, config_id, *new in sorted(map(tuple, bulk.stream(connection, query))):
        if None in new and config_id in found:
            new = [old if each is None else each for each, old in zip(new, found[config_id], strict=True)]
        found[config_id] = Resources(*new)
    return found
