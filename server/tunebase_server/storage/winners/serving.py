"""What a job is served where that may not be the stored winner.

The stored winner may lie outside the kernel's list, or have given a wrong result on a related problem.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, exists, select

from tunebase._tuners.specialization import serves
from tunebase_server.analysis.winners.wider import LaunchTiming, outside_configs, wider_configs
from tunebase_server.storage.db import bulk, pruned
from tunebase_server.storage.db.excluded import Counted, excluded_windows
from tunebase_server.storage.db.schema import environments, problems, results, run_problems, runs, winners
from tunebase_server.storage.db.schema import problem_summaries as summaries
from tunebase_server.storage.winners.deciding import DecidedProblem, WinnerTerms, decide
from tunebase_server.storage.winners.tallying import Pair

# True of a stored winner wherever a saved launch was swept. It spares other problems the search for one.
MAY_BE_SWEPT = winners.c.checked.is_not(None) | winners.c.baseline_ms.is_not(None)

_SWEEPS = select(
    runs.c.environment_id, *run_problems.c["problem_id", "run_id"], *runs.c["host", "pruned"]
).where(runs.c.id == run_problems.c.run_id, runs.c.tuner == "tunebase")
_OF_LAUNCHES = select(*results.c["run_id", "problem_id", *pruned.PrunedResult._fields]).where(
    pruned.HAS_LAUNCH
)

_other, _where = problems.alias("other"), environments.alias("other_environment")
_has_failures = exists().where(run_problems.c.problem_id == _other.c.id, run_problems.c.failed > 0)
# The other pairs of a key on the same GPU and versions, by any timing method.
_RELATED = select(
    environments.c.id,
    problems.c.id,
    problems.c.specialization,
    _where.c.id,
    *_other.c["id", "specialization"],
).where(
    _other.c.key_digest == problems.c.key_digest,
    summaries.c.problem_id == _other.c.id,
    _where.c.id == summaries.c.environment_id,
    _where.c.device_identity == environments.c.device_identity,
    _where.c.versions == environments.c.versions,
    (_other.c.id != problems.c.id) | (_where.c.id != environments.c.id),
    _has_failures,
)

_decode = msgspec.json.decode


class ServedProblem(NamedTuple):
    decided: DecidedProblem  # Its winner is the best of the kernel's own configs.
    wider: dict[str, int]  # config ids, by the signature of a launch


def served(
    connection: Connection, pairs: Collection[Pair], swept: Collection[Pair], min_hosts: int
) -> Iterator[tuple[Pair, ServedProblem]]:
    """Those of the refreshed pairs that differ from what is stored. `swept` are those that may be."""
    timings, wrong = launch_timings(connection, swept), _wrong_elsewhere(connection, pairs)
    if not (special := timings.keys() | wrong.keys()):
        return
    for pair, decided in decide(connection, special, WinnerTerms(of_every_config=True), refreshed=True):
        standings, own_timings = decided.standings, timings.get(pair, [])
        allowed = {
            config: decided.hashes[config]
            for config, standing in standings.items()
            if not standing.barred and config not in wrong.get(pair, ())
        }
        pinned = {config: digest for config, digest in allowed.items() if standings[config].ruling == "pin"}
        wider = wider_configs(own_timings, pinned or allowed, 1 if pinned else min_hosts)
        own = allowed.keys() - outside_configs(own_timings, standings)
        yield pair, ServedProblem(decided.among(own, min_hosts), wider)


def launch_timings(connection: Connection, pairs: Collection[Pair]) -> dict[Pair, list[LaunchTiming]]:
    """For the pairs that have any."""
    found = defaultdict(list)
    for run, each, facts in _launch_results(connection, pairs):
        is_timing = each.latency_ms is not None and each.stage != "copied"
        if is_timing and isinstance(facts.launch, str) and isinstance(facts.own, bool):
            marks = facts.own, each.stage == "final", each.baseline == "config", bool(each.checked)
            timing = LaunchTiming(
                run.run_id, run.host, each.config_id, facts.launch, *marks, each.latency_ms or 0.0
            )
            found[run.environment_id, run.problem_id].append(timing)
    return found


def swept_configs(connection: Connection, pair: Pair, launch: str) -> set[int]:
    """Those that a sweep of the saved launch with this signature has tried."""
    return {
        each.config_id for _, each, facts in _launch_results(connection, [pair]) if facts.launch == launch
    }


def _launch_results(
    connection: Connection, pairs: Collection[Pair]
) -> Iterator[tuple[Any, pruned.PrunedResult, pruned.LaunchFacts]]:
    """Raw and pruned, each with its row of `_SWEEPS`. Only sweeps are read, however long the history is."""
    if not pairs:
        return
    of_problems = bulk.among(run_problems.c.problem_id, {problem_id for _, problem_id in pairs})
    wanted = set(pairs)
    sweeps = {
        (row.problem_id, row.run_id): row
        for row in connection.execute(_SWEEPS.where(of_problems))
        if (row.environment_id, row.problem_id) in wanted
    }
    problem_ids, run_ids = {problem_id for problem_id, _ in sweeps}, {run_id for _, run_id in sweeps}
    excluded = excluded_windows(connection, run_ids)
    query = _OF_LAUNCHES.where(
        bulk.among(results.c.problem_id, problem_ids),
        bulk.among(results.c.run_id, run_ids),
        *Counted(bool(excluded)).results(),
    )
    for row in bulk.stream(connection, query):
        if run := sweeps.get((row[1], row[0])):
            yield run, pruned.PrunedResult._make(row[2:]), pruned.decode_launch(row[-1])
    if parts := [(run.run_id, run.problem_id) for run in sweeps.values() if run.pruned]:
        for (run_id, problem_id), records in pruned.records_of(connection, parts).items():
            for each in pruned.counted(records, excluded.get(run_id, ())):
                if each.facts:
                    yield sweeps[problem_id, run_id], each, pruned.decode_launch(each.facts)


def _wrong_elsewhere(connection: Connection, pairs: Collection[Pair]) -> dict[Pair, set[int]]:
    """The configs that are barred for a wrong result under a looser specialisation or another method."""
    query = _RELATED.where(
        bulk.among(problems.c.id, {problem_id for _, problem_id in pairs}),
        bulk.among(environments.c.id, {environment_id for environment_id, _ in pairs}),
    )
    wanted, bears_on = set(pairs), defaultdict(list)
    for environment_id, problem_id, own, *other, looser in connection.execute(query):
        if (environment_id, problem_id) in wanted and serves(_decode(looser or "{}"), _decode(own or "{}")):
            bears_on[other[0], other[1]].append((environment_id, problem_id))
    wrong: dict[Pair, set[int]] = defaultdict(set)
    if bears_on:
        for source, decided in decide(
            connection, bears_on, WinnerTerms(of_barred_configs=True), refreshed=False
        ):
            for config, standing in decided.standings.items():
                if standing.barred and standing.status == "wrong_result":
                    for pair in bears_on[source]:
                        wrong[pair].add(config)
    return wrong
