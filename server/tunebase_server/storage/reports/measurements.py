"""What is known of each config on each problem: the input of every analysis."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

import msgspec
from sqlalchemy import Connection, select

from tunebase_server.analysis.measured import Environment, Measured, Tried
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.db.schema import environments, kernels, problems, run_problems, runs
from tunebase_server.storage.winners.deciding import Outcome, outcomes, stored_configs

_PROBLEMS_AT_ONCE = 200


def pairs_matching(connection: Connection, filters: Filters) -> list[tuple[int, int]]:
    """The environment and problem ids that the matching runs have results for, in order."""
    query = (
        select(runs.c.environment_id, run_problems.c.problem_id)
        .where(
            runs.c.id == run_problems.c.run_id,
            *filters.of_runs(),
            *filters.on_problem(run_problems.c.problem_id),
        )
        .distinct()
    )
    return sorted((environment_id, problem_id) for environment_id, problem_id in connection.execute(query))


def measured(
    connection: Connection, pairs: Sequence[tuple[int, int]], run_ids: set[int] | None = None
) -> Iterator[Measured]:
    """For sorted pairs of environment and problem id, from all runs or only some.

    This reads every result of those problems. The connection must hold one snapshot.
    """
    for environment_id, group in groupby(pairs, itemgetter(0)):
        row = connection.execute(environments.select().filter_by(id=environment_id)).one()
        environment = Environment(
            row.label, row.device, *map(msgspec.json.decode, (row.versions, row.timing))
        )
        for problem_ids in bulk.chunks([problem_id for _, problem_id in group], _PROBLEMS_AT_ONCE):
            described = select(problems.c.id, kernels.c.name, kernels.c.hash, problems.c.key).join(kernels)
            found = {p.id: p for p in connection.execute(described.where(problems.c.id.in_(problem_ids)))}
            settled = dict(
                outcomes(connection, environment_id, problem_ids, of_every_config=True, run_ids=run_ids)
            )
            config_ids = {config_id for outcome in settled.values() for config_id in outcome.standings}
            configs = {
                each: msgspec.json.decode(text)
                for each, text in stored_configs(connection, config_ids).items()
            }
            for problem_id, outcome in settled.items():
                problem, winner = found[problem_id], outcome.winner
                tried = {each: _tried(outcome, each, configs[each]) for each in outcome.standings}
                yield Measured(
                    kernel=problem.name,
                    kernel_hash=problem.hash,
                    key=msgspec.json.decode(problem.key),
                    environment=environment,
                    configs=sorted(tried.values(), key=_fastest_first),
                    winner=tried[winner.config_id] if winner else None,
                    confirmed=bool(winner and winner.confirmed),
                )


def _tried(outcome: Outcome, config_id: int, config: dict[str, object]) -> Tried:
    return Tried(
        config=config,
        config_hash=outcome.hashes[config_id],
        standing=outcome.standings[config_id],
        led_a_run=config_id in outcome.led_a_run,
        baseline=outcome.baselines.get(config_id),
    )


def _fastest_first(tried: Tried) -> tuple[float, str]:
    latency_ms = tried.standing.latency_ms
    return math.inf if latency_ms is None else latency_ms, tried.config_hash
