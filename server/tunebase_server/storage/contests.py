"""Reads the results of problems into the rule that decides their winners."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from sqlalchemy import Connection, case, func, select
from sqlalchemy import literal_column as sql

from tunebase_server.analysis.winner import Contest, Detail, Standing, Winner
from tunebase_server.storage import bulk
from tunebase_server.storage.schema import configs, results, run_problems, runs

# Contests are settled together, for fewer queries, until they hold this many results.
_MOST_RESULTS_HELD = 100_000

_IS_USUAL = (
    (results.c.status == sql("'ok'")) & (results.c.stage == sql("'screen'")) & results.c.baseline.is_(None)
)
_MARKS = results.c.status + " " + results.c.stage + " " + func.coalesce(results.c.baseline, "")
_BEARS_ON_A_CONTEST = ("ok", "wrong_result", "crashed", "timeout", "selected")
_ENTRIES = select(
    *results.c["problem_id", "run_id", "config_id", "latency_ms"], case((~_IS_USUAL, _MARKS))
).order_by(results.c.problem_id, results.c.run_id)
_DETAILS = (
    select(
        *results.c["problem_id", "config_id"],
        select(configs.c.digest).where(configs.c.id == results.c.config_id).scalar_subquery(),
        results.c.run_id,
        *results.c["status", "stage", "spread_ms", "samples", "checked"],
        func.coalesce(results.c.measured_us, results.c.received_us),
    )
).order_by(results.c.problem_id, results.c.config_id, results.c.run_id, results.c.seq)


class Outcome(NamedTuple):
    """Of one problem in one environment. Standings and hashes are by config id."""

    winner: Winner | None
    standings: dict[int, Standing]
    hashes: dict[int, str]
    led_a_run: set[int]


def outcomes(
    connection: Connection, environment_id: int, problem_ids: Sequence[int], *, of_every_config: bool
) -> Iterator[tuple[int, Outcome]]:
    """Settle problems, with standings for every config or only the few that decide the winner.

    The connection must hold one snapshot.
    """
    for chunk in _by_size(connection, problem_ids):
        participants = _participants(connection, environment_id, chunk)
        # Lists, not joins, which Postgres plans badly until it has statistics. `+ 0` keeps both planners on
        # the index by problem, which is already in the order wanted.
        chosen = (
            bulk.among(results.c.problem_id, chunk),
            bulk.among(results.c.run_id + sql("0"), participants),
        )
        contests: dict[int, Contest] = defaultdict(Contest)
        entries = bulk.stream(connection, _ENTRIES.where(*chosen, results.c.status.in_(_BEARS_ON_A_CONTEST)))
        for (problem_id, run_id), of_run in groupby(entries, itemgetter(0, 1)):
            contests[problem_id].add_run(of_run, is_shard=participants[run_id].shard is not None)

        query = _DETAILS.where(*chosen)
        shortlists = {problem_id: contest.shortlist() for problem_id, contest in contests.items()}
        if not of_every_config:
            query = query.where(bulk.among(results.c.config_id, set().union(*shortlists.values())))
        standings: dict[int, dict[int, Standing]] = defaultdict(dict)
        hashes: dict[int, str] = {}
        for (problem_id, config_id, digest), rows in groupby(
            bulk.stream(connection, query), itemgetter(0, 1, 2)
        ):
            if of_every_config or config_id in shortlists.get(problem_id, ()):
                details = [Detail(row[3], participants[row[3]].host, *row[4:]) for row in rows]
                standings[problem_id][config_id] = contests[problem_id].standing(config_id, details)
                hashes[config_id] = digest
        for problem_id, found in standings.items():
            contest = contests[problem_id]
            yield (
                problem_id,
                Outcome(contest.winner(found, hashes), found, hashes, contest.fastest_of_each_run(found)),
            )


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


def _participants(connection: Connection, environment_id: int, problem_ids: list[int]) -> dict[int, Any]:
    """The runs that have results for these problems in this environment."""
    having = select(run_problems.c.run_id).where(run_problems.c.problem_id.in_(problem_ids))
    found = select(*runs.c["id", "host", "shard", "environment_id"])
    rows = connection.execute(found.where(bulk.among(runs.c.id, set(connection.scalars(having)))))
    return {run.id: run for run in rows if run.environment_id == environment_id}
