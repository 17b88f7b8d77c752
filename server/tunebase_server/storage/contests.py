"""Reads the results of problems into the rule that decides their winners."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

from sqlalchemy import Connection, case, func, select
from sqlalchemy import literal_column as sql

from tunebase_server.analysis.winner import Contest, Detail, Winner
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
).order_by(results.c.problem_id, results.c.run_id, results.c.seq)


def decide(connection: Connection, environment_id: int, problem_ids: Sequence[int]) -> dict[int, Winner]:
    """The winner of each problem that has one. The connection must hold one snapshot."""
    winners: dict[int, Winner] = {}
    for chunk in _by_size(connection, problem_ids):
        hosts = _hosts_by_run(connection, environment_id, chunk)
        # Lists, not joins, which Postgres plans badly until it has statistics. `+ 0` keeps both planners on
        # the index by problem, which is already in the order wanted.
        chosen = (bulk.among(results.c.problem_id, chunk), bulk.among(results.c.run_id + sql("0"), hosts))
        contests: dict[int, Contest] = defaultdict(Contest)
        for (problem_id, _), of_run in groupby(
            bulk.stream(connection, _ENTRIES.where(*chosen, results.c.status.in_(_BEARS_ON_A_CONTEST))),
            itemgetter(0, 1),
        ):
            contests[problem_id].add_run(of_run)

        shortlists = {problem_id: contest.shortlist() for problem_id, contest in contests.items()}
        details: dict[int, dict[int, list[Detail]]] = defaultdict(lambda: defaultdict(list))
        hashes = {}
        query = _DETAILS.where(*chosen, bulk.among(results.c.config_id, set().union(*shortlists.values())))
        for problem_id, config_id, digest, run_id, *detail in bulk.stream(connection, query):
            if config_id in shortlists[problem_id]:
                details[problem_id][config_id].append(Detail(run_id, hosts[run_id], *detail))
                hashes[config_id] = digest
        for problem_id, contest in contests.items():
            if winner := contest.winner(details[problem_id], hashes):
                winners[problem_id] = winner
    return winners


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


def _hosts_by_run(
    connection: Connection, environment_id: int, problem_ids: list[int]
) -> dict[int, str | None]:
    """The runs that have results for these problems in this environment."""
    run_ids = connection.scalars(
        select(run_problems.c.run_id).where(run_problems.c.problem_id.in_(problem_ids))
    )
    found = select(*runs.c["id", "host", "environment_id"]).where(bulk.among(runs.c.id, set(run_ids)))
    return {run.id: run.host for run in connection.execute(found) if run.environment_id == environment_id}
