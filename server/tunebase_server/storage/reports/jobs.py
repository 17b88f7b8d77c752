"""Reads the searches of jobs: from the hooks' reports, or else from the results that they left."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, func, literal_column, or_, select

from tunebase._model.identity import canonical_json, device_identity, environment_versions
from tunebase._model.searches import OUTCOMES
from tunebase_server.analysis.compare.gains import TuningGain, gains
from tunebase_server.analysis.job_totals import JobSearch
from tunebase_server.storage.db import bulk, pruned
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.db.old_reports import pruned_before_us
from tunebase_server.storage.db.schema import (
    environments,
    kernels,
    problems,
    results,
    run_problems,
    runs,
    searches,
)
from tunebase_server.storage.db.times import from_us
from tunebase_server.storage.listings.searches import of_searches
from tunebase_server.storage.reports.measurements import Pair
from tunebase_server.storage.reports.reader import ReadBudget, ResultReader, by_pair

# Each of these can be read in a fraction of a second.
MOST_REPORTS = 20_000
MOST_PARTS = 5_000
MOST_RESULTS = 100_000
MOST_SUMMED = 200_000
_MOST_REUSED = 1_000
_QUICK = ReadBudget(results=25_000)

_REPORTS = select(
    *searches.c["run_group", "model", "host", "device", "tuner", "versions", "kernel", "problem_digest"],
    *searches.c["key", "specialization", "reported_us", "configs", "spent_s", "saved_s"],
    *searches.c["outcome", "detail", "reason"],
).order_by(searches.c.id.desc())
_PROBLEM_IDS = bulk.ListLookup(select(problems.c.digest, problems.c.id), problems.c.digest)


class JobSearches(NamedTuple):
    items: list[JobSearch]
    # Whether older searches were left unread.
    truncated: bool
    # By kernel, the sum over the configs whose results were read.
    compile_s: dict[str, float]
    # Of those results, how many have lost their times.
    pruned: int
    # Set if some searches are so old that the reports of their time were pruned.
    reports_pruned_before: datetime | None


class JobGains(NamedTuple):
    items: list[TuningGain]
    # How many kernels the job searched, with a gain or not.
    kernels: int
    truncated: bool


class Savings(NamedTuple):
    outcomes: dict[str, int]
    searches: int
    spent_s: float | None
    saved_s: float | None
    untimed: int
    unestimated: int


def job_searches(connection: Connection, filters: Filters, with_compiling: bool = False) -> JobSearches:
    """The newest searches that have a job or a model. One that has a report is not counted again."""
    reports = _reports(connection, filters)
    items = reports[:MOST_REPORTS]
    reported = {(each.group, each.model, each.problem_digest) for each in items}

    parts = _parts(connection, filters)
    recorded = [
        part for part, each in parts.items() if (each.group, each.model, each.problem_digest) not in reported
    ]
    wanted = [*recorded, *sorted(parts.keys() - recorded, reverse=True) * with_compiling]
    sizes = accumulate(parts[part].configs for part in wanted)
    read = {part: parts[part] for part, size in zip(wanted, sizes, strict=True) if size <= MOST_RESULTS}
    spent_s, compile_s = _seconds(connection, read)
    items += [parts[part]._replace(spent_s=spent_s.get(part)) for part in recorded]
    truncated = len(reports) > MOST_REPORTS or len(parts) >= MOST_PARTS
    lost = pruned.count_in(connection, list(read))
    mark_us = pruned_before_us(connection)
    is_thinned = mark_us is not None and any(each.at_us < mark_us for each in items)
    compile_s = compile_s if len(read) == len(parts) else {}
    return JobSearches(items, truncated, compile_s, lost, from_us(mark_us) if is_thinned else None)


def _reports(connection: Connection, filters: Filters) -> list[JobSearch]:
    is_named = or_(searches.c.run_group.is_not(None), searches.c.model.is_not(None))
    query = _REPORTS.where(is_named, *of_searches(filters)).limit(MOST_REPORTS + 1)
    return list(map(JobSearch._make, bulk.stream(connection, query)))


def _parts(connection: Connection, filters: Filters) -> dict[pruned.Part, JobSearch]:
    """Excluded results are among them, since their time was spent all the same."""
    newest = (
        select(*run_problems.c["run_id", "problem_id", "outcomes", "last_received_us"])
        .where(*filters.of_run_problems(), run_problems.c.outcomes > 0)
        .where(or_(runs.c.run_group.is_not(None), runs.c.model.is_not(None)))
        .order_by(runs.c.id.desc())
        .limit(MOST_PARTS)
        .subquery()
    )
    query = (
        select(
            *newest.c["run_id", "problem_id"],
            *runs.c["run_group", "model", "host"],
            environments.c.device,
            *runs.c["tuner", "versions"],
            kernels.c.name,
            *problems.c["digest", "key", "specialization"],
            func.coalesce(runs.c.finished_us, runs.c.started_us, newest.c.last_received_us),
            newest.c.outcomes,
        )
        .join_from(newest, runs, runs.c.id == newest.c.run_id)
        .join(environments)
        .join(problems, problems.c.id == newest.c.problem_id)
        .join(kernels)
        .order_by(newest.c.run_id.desc(), newest.c.problem_id)
    )
    return {(row[0], row[1]): JobSearch(*row[2:]) for row in bulk.stream(connection, query)}


def _seconds(
    connection: Connection, parts: dict[pruned.Part, JobSearch]
) -> tuple[dict[pruned.Part, float], dict[str, float]]:
    """The time of each part, from its results' `elapsed_s`, and the compile time of each kernel."""
    query = select(*results.c["run_id", "problem_id", "elapsed_s", "compile_s"]).where(
        bulk.among(results.c.run_id, {run_id for run_id, _ in parts}),
        # `+ 0` keeps planners on the index by run.
        bulk.among(results.c.problem_id + literal_column("0"), {problem_id for _, problem_id in parts}),
        or_(results.c.elapsed_s.is_not(None), results.c.compile_s.is_not(None)),
    )
    spent_s: dict[pruned.Part, float] = defaultdict(float)
    compiling_s: dict[str, float] = defaultdict(float)
    clocks: dict[Any, float] = {}
    for run_id, problem_id, elapsed_s, compile_s in bulk.stream(
        connection, query.order_by(*results.c["run_id", "seq"])
    ):
        if (search := parts.get(part := (run_id, problem_id))) is None:
            continue
        if compile_s is not None:
            compiling_s[search.kernel] += compile_s
        if elapsed_s is not None:
            # A sweep has one clock for all its keys. Inductor starts anew whenever it meets a problem.
            clock = run_id if search.tuner == "tunebase" else part
            before = clocks.get(clock, 0)
            before = 0 if search.tuner == "inductor" and elapsed_s < before else before
            clocks[clock] = max(before, elapsed_s)
            spent_s[part] += clocks[clock] - before
    return spent_s, compiling_s


def stored_kernels(connection: Connection, found: Iterable[JobSearch]) -> set[str]:
    """The searches' kernels of which results were sent. A job may report a search and send none."""
    names = {each.kernel for each in found}
    return set(connection.scalars(select(kernels.c.name).where(kernels.c.name.in_(names)).distinct()))


def stored_problems(connection: Connection, found: Iterable[JobSearch]) -> dict[tuple[Any, ...], Pair]:
    """By each search's `problem`, where the fleet has results of it on the same GPU and versions.

    Such environments differ in their timing method. The one that was used last is taken.
    """
    wanted = {each.problem for each in found}
    ids = {row[0]: row[1] for row in _PROBLEM_IDS.rows(connection, {digest for digest, *_ in wanted})}
    pair = runs.c.environment_id, run_problems.c.problem_id
    query = select(*pair, environments.c.device, environments.c.versions).where(
        bulk.among(run_problems.c.problem_id, ids.values()),
        runs.c.id == run_problems.c.run_id,
        environments.c.id == runs.c.environment_id,
    )
    place = cache(_place)
    stored = {
        (problem_id, place(*where)): (environment_id, problem_id)
        for environment_id, problem_id, *where in bulk.stream(
            connection, query.group_by(*query.selected_columns).order_by(func.max(runs.c.id))
        )
    }
    pairs = {problem: stored.get((ids.get(problem[0]), place(*problem[1:]))) for problem in wanted}
    return {problem: each for problem, each in pairs.items() if each}


def job_gains(connection: Connection, filters: Filters, is_quick: bool) -> JobGains:
    """By the job's own timings. Where it reused a winner, by the fleet's on the same GPU and versions."""
    reader = ResultReader(connection, _QUICK if is_quick else ReadBudget())
    parts, found = reader.find(filters), _reports(connection, filters)
    names = select(kernels.c.name).where(bulk.among(kernels.c.id, {part.kernel_id for part in parts}))
    searched = {*connection.scalars(names), *(each.kernel for each in found)}
    reused = list({each.problem: each for each in found if each.outcome == "reused" and each.device}.values())
    pairs = set(stored_problems(connection, reused[:_MOST_REUSED]).values()) - by_pair(parts).keys()
    if pairs:
        of_problems = bulk.among(run_problems.c.problem_id, {problem_id for _, problem_id in pairs})
        of_environments = bulk.among(runs.c.environment_id, {each for each, _ in pairs})
        fleets = by_pair(reader.find(Filters(), of_problems, of_environments))
        parts += [part for pair in fleets if pair in pairs for part in fleets[pair]]
    items, _ = gains(None, reader.problems(reader.take(parts)))
    truncated = reader.coverage.truncated or len(reused) > _MOST_REUSED or len(found) > MOST_REPORTS
    return JobGains(items, len(searched), truncated)


def _place(device: str | None, versions: str | None) -> tuple[str, str]:
    compilers = environment_versions(msgspec.json.decode(versions or "{}"))
    return device_identity(device or ""), canonical_json(compilers)


def savings(connection: Connection, filters: Filters) -> Savings:
    """The totals of the newest `MOST_SUMMED` reports."""
    newest = select(*searches.c["outcome", "spent_s", "saved_s"]).where(*of_searches(filters))
    outcome, *seconds = newest.order_by(searches.c.reported_us.desc()).limit(MOST_SUMMED).subquery().c
    unknown = (func.count() - func.count(each) for each in seconds)
    outcomes = (func.count().filter(outcome == each) for each in OUTCOMES)
    row = connection.execute(select(func.count(), *map(func.sum, seconds), *unknown, *outcomes)).one()
    return Savings._make([dict(zip(OUTCOMES, row[5:], strict=True)), *row[:5]])
