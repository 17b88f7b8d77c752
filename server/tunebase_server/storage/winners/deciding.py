"""Reads the results of problems, and applies the rules that decide their winners."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, case, exists, func, select
from sqlalchemy import literal_column as sql

from tunebase_server.analysis.winners.standing import (
    BARS,
    ConfigSummary,
    StoredResult,
    StoredRuling,
    standing_of,
)
from tunebase_server.analysis.winners.winner import TimingRow, WinnerDecision, WinnerSelector
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.config_runs import has_any
from tunebase_server.storage.db.schema import config_runs, configs, results, rulings, run_problems, runs

# Problems are decided together, for fewer queries, until they hold this many results.
_MOST_RESULTS_HELD = 100_000
# Makes one number of a problem and a config, for a list of pairs. A rare false match is dropped afterwards.
_PAIRING = 1_000_003

_IS_USUAL = (
    (results.c.status == sql("'ok'")) & (results.c.stage == sql("'screen'")) & results.c.baseline.is_(None)
)
_MARKS = results.c.status + " " + results.c.stage + " " + func.coalesce(results.c.baseline, "")
_ENTRIES = select(
    *results.c["problem_id", "run_id", "config_id", "latency_ms"], case((~_IS_USUAL, _MARKS))
).where(results.c.status.in_(("ok", *BARS, "selected")))
_DETAILS = (
    select(
        *results.c["problem_id", "config_id"],
        select(configs.c.digest).where(configs.c.id == results.c.config_id).scalar_subquery(),
        results.c.run_id,
        *results.c["status", "stage", "latency_ms", "spread_ms", "samples", "checked"],
        func.coalesce(results.c.measured_us, results.c.received_us),
        results.c.received_us,
    )
).order_by(results.c.problem_id, results.c.config_id, results.c.run_id, results.c.seq)


class DecidedProblem(NamedTuple):
    """The winner of one problem in one environment. Standings and hashes are by config id."""

    winner: WinnerDecision | None
    standings: dict[int, ConfigSummary]
    hashes: dict[int, str]
    led_a_run: set[int]
    baselines: dict[int, str]


def decide_problems(
    connection: Connection,
    environment_id: int,
    problem_ids: Sequence[int],
    *,
    of_every_config: bool,
    run_ids: set[int] | None = None,
) -> Iterator[tuple[int, DecidedProblem]]:
    """Decide each problem, with standings for every config or only for the few that the winner depends on.

    The connection must hold one snapshot.
    """
    for chunk in _by_size(connection, problem_ids):
        run_rows = _runs_on(connection, environment_id, chunk, run_ids)
        ruled = _rulings(connection, environment_id, chunk)
        by_run = _is_quicker_by_run(connection, chunk, run_rows)
        # Lists, not joins, which Postgres plans badly until it has statistics. `+ 0` rules an index out.
        chosen = (
            bulk.among(results.c.problem_id + sql("0") if by_run else results.c.problem_id, chunk),
            bulk.among(results.c.run_id if by_run else results.c.run_id + sql("0"), run_rows),
        )
        selectors: dict[int, WinnerSelector] = defaultdict(WinnerSelector)
        entries = _entries(connection, _ENTRIES.where(*chosen), by_run)
        for (problem_id, run_id), of_run in groupby(entries, itemgetter(0, 1)):
            selectors[problem_id].add_run(of_run, is_shard=run_rows[run_id].shard is not None)

        query = _DETAILS.where(*chosen)
        shortlists = {
            problem_id: selector.shortlist(ruled[problem_id]) for problem_id, selector in selectors.items()
        }
        if not of_every_config:
            wanted = [each * _PAIRING + config for each, listed in shortlists.items() for config in listed]
            query = query.where(
                bulk.among(results.c.problem_id * sql(str(_PAIRING)) + results.c.config_id, wanted)
            )
        standings: dict[int, dict[int, ConfigSummary]] = defaultdict(dict)
        hashes: dict[int, str] = {}
        for (problem_id, config_id, digest), rows in groupby(
            bulk.stream(connection, query), itemgetter(0, 1, 2)
        ):
            if of_every_config or config_id in shortlists.get(problem_id, ()):
                details = [StoredResult(row[3], run_rows[row[3]].host, *row[4:]) for row in rows]
                standing = standing_of(details, ruled[problem_id].get(config_id))
                if config_id in selectors[problem_id].callables:
                    standing = standing._replace(barred=True)
                standings[problem_id][config_id] = standing
                hashes[config_id] = digest
        for problem_id, found in standings.items():
            selector = selectors[problem_id]
            baselines = {c: "callable" if c in selector.callables else "config" for c in selector.baselines}
            winner = selector.winner(found, hashes)
            yield (
                problem_id,
                DecidedProblem(winner, found, hashes, selector.fastest_of_each_run(found), baselines),
            )


def barred_among(
    connection: Connection, environment_id: int, problem_id: int, config_hashes: Iterable[str]
) -> set[str]:
    """Which of these configs are barred right now. Only those with a failure or a ruling are read."""
    named = select(configs.c.id, configs.c.digest).where(configs.c.digest.in_(list(config_hashes)))
    hashes = {row.id: row.digest for row in connection.execute(named)}
    ruled = _rulings(connection, environment_id, [problem_id])[problem_id]
    run_ids = select(run_problems.c.run_id).where(
        run_problems.c.problem_id == problem_id,
        runs.c.id == run_problems.c.run_id,
        runs.c.environment_id + sql("0") == environment_id,
    )
    failed = select(results.c.config_id).where(
        results.c.status != sql("'ok'"),  # This, and `+ 0`, lead to the index of failures.
        results.c.status.in_(BARS),
        results.c.run_id.in_(run_ids),
        results.c.problem_id + sql("0") == problem_id,
    )
    details: dict[int, list[StoredResult]] = {
        each: [] for each in hashes.keys() & {*connection.scalars(failed), *ruled}
    }
    if details:
        tried_one = exists().where(config_runs.c.run_id == run_problems.c.run_id, *has_any(details))
        query = _DETAILS.where(
            results.c.problem_id == problem_id,
            results.c.run_id.in_(run_ids.where(tried_one)),
            bulk.among(results.c.config_id, details),
        )
        for row in bulk.stream(connection, query):
            details[row[1]].append(StoredResult(row[3], None, *row[4:]))
    return {hashes[each] for each, found in details.items() if standing_of(found, ruled.get(each)).barred}


def stored_configs(connection: Connection, config_ids: Iterable[int]) -> dict[int, str]:
    query = select(configs.c.id, configs.c.config).where(bulk.among(configs.c.id, config_ids))
    return {row.id: row.config for row in connection.execute(query)}


def _is_quicker_by_run(connection: Connection, problem_ids: list[int], run_ids: Iterable[int]) -> bool:
    """SQLite keeps results in the order of their runs, and reads them there twice as fast as by an index."""
    if connection.dialect.name != "sqlite":
        return False
    size = run_problems.c.outcomes
    sizes = select(
        func.total(size), func.total(size).filter(bulk.among(run_problems.c.problem_id, problem_ids))
    )
    stored, wanted = connection.execute(sizes.where(bulk.among(run_problems.c.run_id, run_ids))).one()
    return bool(stored < 2 * min(wanted, _MOST_RESULTS_HELD))


def _entries(connection: Connection, query: Select[Any], by_run: bool) -> Iterator[TimingRow]:
    """The rows of the query, grouped by problem and run."""
    if not by_run:
        return bulk.stream(connection, query.order_by(results.c.problem_id, results.c.run_id))
    of_runs = groupby(bulk.stream(connection, query.order_by(results.c.run_id)), itemgetter(1))
    return chain.from_iterable(sorted(of_run, key=itemgetter(0)) for _, of_run in of_runs)


def _rulings(
    connection: Connection, environment_id: int, problem_ids: list[int]
) -> dict[int, dict[int, StoredRuling]]:
    ruled: dict[int, dict[int, StoredRuling]] = defaultdict(dict)
    query = (
        rulings.select().filter_by(environment_id=environment_id).where(rulings.c.problem_id.in_(problem_ids))
    )
    for row in connection.execute(query):
        ruled[row.problem_id][row.config_id] = StoredRuling(row.ruling, row.made_us)
    return ruled


def _by_size(connection: Connection, problem_ids: Sequence[int]) -> Iterator[list[int]]:
    sizes = (
        select(run_problems.c.problem_id, func.sum(run_problems.c.outcomes))
        .where(run_problems.c.problem_id.in_(problem_ids))
        .group_by(run_problems.c.problem_id)
    )
    chunk: list[int] = []
    held = 0
    for problem_id, size in connection.execute(sizes).all():
        chunk.append(problem_id)
        if (held := held + size) >= _MOST_RESULTS_HELD:
            yield chunk
            chunk, held = [], 0
    if chunk:
        yield chunk


def _runs_on(
    connection: Connection, environment_id: int, problem_ids: list[int], only: set[int] | None
) -> dict[int, Any]:
    """The runs that have results for these problems in this environment."""
    having = select(run_problems.c.run_id).where(run_problems.c.problem_id.in_(problem_ids))
    found = select(*runs.c["id", "host", "shard", "environment_id"])
    rows = connection.execute(found.where(bulk.among(runs.c.id, set(connection.scalars(having)))))
    return {
        run.id: run
        for run in rows
        if run.environment_id == environment_id and (only is None or run.id in only)
    }
