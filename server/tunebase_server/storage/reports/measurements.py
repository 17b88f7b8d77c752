"""Reads problems with the standing of each config: the input of every analysis."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from typing import Any

import msgspec
from sqlalchemy import Connection, select

from tunebase._model.records import JsonObject
from tunebase._tuners.inductor import kernel_in_module
from tunebase._tuners.inductor_module import read_module
from tunebase._tuners.inductor_traits import TRAITS_FACT
from tunebase_server.analysis.measured import EnvironmentFacts, MeasuredConfig, MeasuredProblem
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.excluded import Counted
from tunebase_server.storage.db.schema import environments, kernels, problems, results, run_problems, runs
from tunebase_server.storage.winners.deciding import DecidedProblem, decide_problems, stored_configs

_PROBLEMS_AT_ONCE = 200
ENVIRONMENT_COLUMNS = environments.c["label", "device", "versions", "timing"]
_PROBLEMS = select(*problems.c["id", "key", "specialization"], *kernels.c["name", "hash"]).join(kernels)

# An environment's id and a problem's.
Pair = tuple[int, int]


def environment_from(row: Any) -> EnvironmentFacts:
    """From a row that has `ENVIRONMENT_COLUMNS`."""
    return EnvironmentFacts(row.label, row.device, *map(msgspec.json.decode, (row.versions, row.timing)))


def environments_by_id(connection: Connection, environment_ids: set[int]) -> dict[int, EnvironmentFacts]:
    query = environments.select().where(bulk.among(environments.c.id, environment_ids))
    return {row.id: environment_from(row) for row in connection.execute(query)}


def environment_id_of(connection: Connection, digest: str) -> int | None:
    found: int | None = connection.scalar(select(environments.c.id).filter_by(digest=digest))
    return found


def measured(
    connection: Connection, pairs: Sequence[Pair], run_ids: set[int] | None = None
) -> Iterator[MeasuredProblem]:
    """Every result of these sorted pairs, from all runs or only some. Reports go through `ResultReader`."""
    for _, of_environment in groupby(pairs, itemgetter(0)):
        for some in bulk.chunks(list(of_environment), _PROBLEMS_AT_ONCE):
            yield from measured_from(connection, dict(decide_problems(connection, some, run_ids))).values()


def measured_from(
    connection: Connection, decided: Mapping[Pair, DecidedProblem]
) -> dict[Pair, MeasuredProblem]:
    """Each problem with the configs whose standings were read."""
    if not decided:
        return {}
    facts = environments_by_id(connection, {pair[0] for pair in decided})
    described = _PROBLEMS.where(bulk.among(problems.c.id, {pair[1] for pair in decided}))
    rows = {row.id: row for row in connection.execute(described)}
    config_ids = {config_id for outcome in decided.values() for config_id in outcome.standings}
    texts = stored_configs(connection, config_ids)
    configs = {each: msgspec.json.decode(text) for each, text in texts.items()}
    found = {}
    for pair, outcome in decided.items():
        problem, winner = rows[pair[1]], outcome.winner
        tried = {each: _tried(outcome, each, configs[each]) for each in outcome.standings}
        found[pair] = MeasuredProblem(
            problem_id=pair[1],
            kernel=problem.name,
            kernel_hash=problem.hash,
            key=msgspec.json.decode(problem.key),
            environment=facts[pair[0]],
            configs=sorted(tried.values(), key=_fastest_first),
            winner=tried[winner.config_id] if winner else None,
            confirmed=bool(winner and winner.confirmed),
            specialization=msgspec.json.decode(problem.specialization or "null"),
        )
    return found


def models_of(connection: Connection, problem_ids: Sequence[int]) -> dict[str, set[int]]:
    """For each model, which of these problems it has a run on, in any environment."""
    query = select(runs.c.model, run_problems.c.problem_id).distinct()
    query = query.where(runs.c.id == run_problems.c.run_id, runs.c.model.is_not(None))
    query = query.where(*Counted.of(connection).run_problems())
    found = defaultdict(set)
    for model, problem_id in connection.execute(
        query.where(bulk.among(run_problems.c.problem_id, problem_ids))
    ):
        found[model].add(problem_id)
    return found


def traits_of(connection: Connection, problem_ids: Sequence[int]) -> dict[int, JsonObject]:
    """Of generated kernels: as the newest result states them, or else as the stored module does."""
    stating = select(results.c.facts).where(results.c.facts.contains(f'"{TRAITS_FACT}"'))
    stating = stating.where(*Counted.of(connection).results())
    stating = stating.order_by(results.c.run_id.desc(), results.c.seq.desc()).limit(1)
    sources = select(kernels.c.source).join(problems)
    found = {}
    for problem_id in problem_ids:
        facts = msgspec.json.decode(connection.scalar(stating.filter_by(problem_id=problem_id)) or "{}")
        if isinstance(traits := facts.get(TRAITS_FACT), dict):
            found[problem_id] = traits
        elif module := connection.scalar(sources.where(problems.c.id == problem_id)):
            with suppress(ValueError, SyntaxError, LookupError, TypeError, RecursionError, MemoryError):
                found[problem_id] = kernel_in_module(read_module(module).name, module).traits
    return found


def _tried(outcome: DecidedProblem, config_id: int, config: dict[str, object]) -> MeasuredConfig:
    return MeasuredConfig(
        config=config,
        config_hash=outcome.hashes[config_id],
        standing=outcome.standings[config_id],
        led_a_run=config_id in outcome.led_a_run,
        baseline=outcome.standings[config_id].baseline,
    )


def _fastest_first(tried: MeasuredConfig) -> tuple[float, str]:
    latency_ms = tried.standing.latency_ms
    return math.inf if latency_ms is None else latency_ms, tried.config_hash
