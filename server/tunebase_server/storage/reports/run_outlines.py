"""What pages say of a run beside its counts: its state, its shape and its winner."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, exists, func, select

from tunebase._model.records import JsonObject
from tunebase_server.analysis.comparable import fastest_of, stages_of_timings
from tunebase_server.analysis.compare.common import ProblemLabel
from tunebase_server.analysis.winners.tally import FAULTS
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.filters import RUN_FILE, Condition, Filters
from tunebase_server.storage.db.schema import configs, environments, results, run_problems, runs
from tunebase_server.storage.listings import items
from tunebase_server.storage.reports.compare.problem_labels import describe_problems
from tunebase_server.storage.reports.kernel_failures import HIDES_FAILURES
from tunebase_server.storage.reports.reader import ReadBudget, ResultReader
from tunebase_server.storage.reports.result_ends import result_ends

# A run that was killed never says that it has finished.
_GIVEN_UP_AFTER = timedelta(hours=1)
_COLUMNS = ("config_id", "status", "stage", "latency_ms", "baseline")

_last_timed = select(results.c.measured_us).where(results.c.run_id == runs.c.id).correlate(runs)
# What `state_of` needs of a run.
STATE_MEMBERS: items.Members = {
    "finished_at": items.RUN["finished_at"],
    "last_received_at": items.RUN["last_received_at"],
    "last_timed_at": _last_timed.order_by(results.c.seq.desc()).limit(1).scalar_subquery(),
    "file": RUN_FILE,
    "origin": runs.c.origin,
}

_has_a_part = exists().where(run_problems.c.run_id == runs.c.id).correlate(runs)
# Whether the run's source would have kept quiet about every failure.
FAILURE_MEMBERS: items.Members = {
    "hides_failures": _has_a_part & ~_has_a_part.where(HIDES_FAILURES.is_not(True))
}

# The id that the other functions here take.
INNER_ID: items.Members = {"id": runs.c.id}


class SideOutline(NamedTuple):
    """Each list has the distinct values of the side's runs."""

    runs: int
    files: list[str]
    algorithms: list[str]
    hosts: list[str]
    environments: list[str]


def state_of(run: items.Item) -> str:
    """`finished`, `imported`, `running` or `stopped`. Only a running run is expected to send more."""
    if run["finished_at"]:
        return "finished"
    if run["file"] or is_of_an_import(run["origin"]):
        return "imported"
    # An export that is imported elsewhere arrives now, but tells its age by its timings.
    last = min(filter(None, (run["last_received_at"], run["last_timed_at"])))
    return "running" if datetime.now(UTC) - last < _GIVEN_UP_AFTER else "stopped"


def is_of_an_import(origin: str | None) -> bool:
    return (origin or "").startswith("import-")


def only_problems(connection: Connection, run_ids: Collection[int]) -> dict[int, ProblemLabel]:
    """For each of these runs that has exactly one problem, that problem."""
    query = select(runs.c.id, runs.c.environment_id, func.min(run_problems.c.problem_id))
    query = query.where(run_problems.c.run_id == runs.c.id, bulk.among(runs.c.id, run_ids))
    query = query.group_by(runs.c.id, runs.c.environment_id).having(func.count() == 1)
    pairs = {row[0]: row[1:] for row in bulk.stream(connection, query)}
    labels = describe_problems(connection, list(pairs.values()))
    return {run_id: labels[pair] for run_id, pair in pairs.items()}


def best_latencies(
    connection: Connection, run_ids: Collection[int], budget: ReadBudget
) -> tuple[dict[int, float], int]:
    """The best latency of each run of one problem, and how many runs did not fit into the budget."""
    reader = ResultReader(connection, budget)
    parts = reader.find(Filters(), bulk.among(runs.c.id, run_ids))
    taken = reader.take(parts)
    read = result_ends(connection, [part.key for part in taken], _COLUMNS, budget.results, with_last=False)
    latencies = zip(taken, map(_best_latency, read), strict=True)
    found = {part.run_id: ms for part, ms in latencies if ms is not None}
    return found, len(parts) - len(taken)


def _best_latency(rows: Sequence[Any]) -> float | None:
    """Of the fastest finalist, or else the fastest screen, among the configs that this run did not bar."""
    never, faulty, timings = set(), set(), []
    for _, config, status, stage, latency_ms, baseline in rows:
        if status == "wrong_result" or baseline == "callable":
            never.add(config)
        elif status in FAULTS:
            faulty.add(config)
        elif status == "ok":
            faulty.discard(config)
            timings.append((config, stage, latency_ms))
    barred = never | faulty
    stages = stages_of_timings(each for each in timings if each[0] not in barred)
    return fastest_of(stages)[1] if stages else None


def named_winners(connection: Connection, filters: Filters) -> list[tuple[ProblemLabel, JsonObject]]:
    """The configs that one run selected with no timing, each with its problem."""
    is_selected = Filters({"status": ["selected"]}).of_results()
    query = select(runs.c.environment_id, results.c.problem_id, configs.c.config).where(
        results.c.run_id == runs.c.id,
        configs.c.id == results.c.config_id,
        *is_selected,
        *filters.of_runs(),
        *filters.on_problem(results.c.problem_id + 0),
    )
    rows = connection.execute(query.order_by(results.c.seq))
    chosen = {(row[0], row[1]): row[2] for row in rows}
    labels = describe_problems(connection, list(chosen))
    return [(labels[pair], msgspec.json.decode(config)) for pair, config in chosen.items()]


def side_outline(connection: Connection, filters: Filters, *of_side: Condition) -> SideOutline:
    of_problems = filters.on_problem(run_problems.c.problem_id)
    has_results = [runs.c.id.in_(select(run_problems.c.run_id).where(*of_problems))] if of_problems else []
    facts = RUN_FILE, func.coalesce(runs.c.algorithm, runs.c.tuner), runs.c.host, environments.c.label
    query = select(*facts).join_from(runs, environments).where(*of_side, *filters.of_runs(), *has_results)
    found = query.subquery()
    rows: list[Any] = list(connection.execute(select(func.count(), *found.c).group_by(*found.c)))
    distinct = (sorted({row[place] for row in rows} - {None}) for place in range(1, 1 + len(facts)))
    return SideOutline(sum(row[0] for row in rows), *distinct)
