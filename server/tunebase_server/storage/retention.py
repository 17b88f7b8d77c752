"""Prunes the old results of losers, in small transactions.

Standings read raw and pruned results alike, so no answer depends on what is chosen here. The choice only
decides which results people can still see in full.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, Protocol

import msgspec
from sqlalchemy import BigInteger, Connection, bindparam, case, cast, func, select
from sqlalchemy import literal_column as sql

from tunebase._model.arrivals import ArrivedResult, Horizon
from tunebase_server.analysis.winners.tally import BARS
from tunebase_server.errors import Unavailable
from tunebase_server.storage.db import bulk, old_reports, pruned
from tunebase_server.storage.db.arrivals import check_archive
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.excluded import excluded_windows, result_time
from tunebase_server.storage.db.filters import Condition
from tunebase_server.storage.db.schema import configs, kernels, problems, results, run_problems, runs, winners
from tunebase_server.storage.db.times import to_us
from tunebase_server.storage.winners.refresh import Refresher
from tunebase_server.storage.winners.rulings import rulings_on
from tunebase_server.storage.winners.tallying import among_configs

_RESULTS_A_STEP = 10_000
_RUNS_A_STEP = 200
_RUNS_A_QUERY = 5000
_ATTEMPTS = 10

_MAY_GO = (
    # A visible `unfinished` result is counted from its row. A hidden one goes with the outcome that hides it.
    results.c.status.not_in([sql(f"'{each}'") for each in (*BARS, "selected", "unfinished")]),
    results.c.stage != sql("'final'"),
    results.c.baseline.is_(None),
)
_RAW = cast(func.sum(run_problems.c.outcomes), BigInteger)
_SIZES = select(
    *runs.c["id", "environment_id"],
    select(_RAW).where(run_problems.c.run_id == runs.c.id).scalar_subquery()
    - func.coalesce(runs.c.pruned, 0),
).order_by(runs.c.id)
# Changes if a run is pruned, moved, or deleted and sent again. The order is that in which ingest locks runs.
_STATES = select(*runs.c["id", "environment_id", "uuid", "received_us", "host", "pruned"]).order_by(
    runs.c.id + 0
)
_NOTE_PRUNED = (
    runs.update()
    .where(runs.c.id == bindparam("run"))
    .values(
        pruned=func.coalesce(runs.c.pruned, 0) + bindparam("count"),
        last_pruned_seq=case(
            (runs.c.last_pruned_seq > bindparam("seq", type_=BigInteger), runs.c.last_pruned_seq),
            else_=bindparam("seq", type_=BigInteger),
        ),
    )
)
_CONFIG_IDS = bulk.ListLookup(select(configs.c.digest, configs.c.id), configs.c.digest)
_KERNEL_NAMES = bulk.ListLookup(select(problems.c.id, kernels.c.name).join(kernels), problems.c.id)


class _StoredTie(msgspec.Struct):
    config_hash: str


_decode_ties = msgspec.json.Decoder(list[_StoredTie]).decode


class _PruningStep(NamedTuple):
    """What one transaction covers: some whole runs of an environment, or a stretch of one long run."""

    environment_id: int
    run_ids: Sequence[int]
    seqs: tuple[int, int] | None = None

    @property
    def scope(self) -> list[Condition]:
        of_runs = bulk.among(results.c.run_id, self.run_ids)
        return [of_runs, results.c.seq.between(*self.seqs)] if self.seqs else [of_runs]


class Archive(Protocol):
    horizon: Horizon

    def require(self, results: Sequence[ArrivedResult]) -> None:
        """Fail unless it holds each of these."""


@dataclass
class PruningPlan:
    # The conditions on a result's age.
    is_old: list[Condition]
    before_us: int
    archive: Archive | None
    # How many reports of searches would go.
    reports: int = 0
    by_kernel: Counter[str] = field(default_factory=Counter)
    runs: int = 0
    # How many raw results the database has.
    stored: int = 0
    steps: list[_PruningStep] = field(default_factory=list)

    @property
    def results(self) -> int:
        return self.by_kernel.total()


class _RunsChanged(Exception):
    """Another process changed the step's runs after they were read."""


class Pruner:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._refresher = Refresher(database)

    def plan(
        self, before: datetime, on_results: Callable[[int], None], archive: Archive | None = None
    ) -> PruningPlan:
        """Count what would go. `on_results` is told how many results have been looked at."""
        before_us = to_us(before) or 0
        is_old = [result_time() < before_us]
        if archive:  # A result that was measured long ago may have arrived after the last export.
            with self._database.reading() as connection:
                check_archive(connection, archive.horizon)
            is_old.append(results.c.received_us < archive.horizon.until_us)
        plan, run_ids = PruningPlan(is_old, before_us, archive), set()
        if not archive:  # It holds no reports.
            with self._database.reading() as connection:
                plan.reports = old_reports.count_removable(connection, before_us)
        self._refresher.refresh()
        for step, size in self._steps():
            part = results.c["run_id", "problem_id"]
            with self._database.snapshot() as connection:
                losing = _losing(connection, step, _problem_ids(connection, step), is_old)
                query = select(*part, func.count()).where(*losing).group_by(*part)
                found = list(bulk.stream(connection, query))
                names = {row[0]: row[1] for row in _KERNEL_NAMES.rows(connection, {row[1] for row in found})}
            for run_id, problem_id, count in found:
                plan.by_kernel[names[problem_id]] += count
                run_ids.add(run_id)
            plan.steps += [step] * bool(found)
            plan.stored += size
            on_results(size)
        plan.runs = len(run_ids)
        return plan

    def prune(self, plan: PruningPlan, on_results: Callable[[int], None]) -> int:
        """Return how many results were pruned. Each step stands alone, so it is safe to stop at any time."""
        total = 0
        for step in plan.steps:
            total += (count := self._take(step, plan))
            on_results(count)
        return total

    def remove_reports(self, plan: PruningPlan, on_reports: Callable[[int], None]) -> int:
        return old_reports.remove(self._database, plan.before_us, on_reports) if plan.reports else 0

    def _steps(self) -> Iterator[tuple[_PruningStep, int]]:
        """Each with its count of raw results."""
        last_id = -1
        while True:
            with self._database.reading() as connection:
                found = connection.execute(_SIZES.where(runs.c.id > last_id).limit(_RUNS_A_QUERY)).all()
            if not found:
                return
            last_id = found[-1].id
            short = defaultdict(list)
            for run_id, environment_id, size in map(tuple, found):
                if size and size > _RESULTS_A_STEP:
                    yield from self._stretches(environment_id, run_id)
                elif size:
                    short[environment_id].append((run_id, size))
            for environment_id, sizes in short.items():
                yield from _grouped(environment_id, sizes)

    def _stretches(self, environment_id: int, run_id: int) -> Iterator[tuple[_PruningStep, int]]:
        last_seq = -1
        while True:
            seqs = select(*results.c["seq", "status"]).filter_by(run_id=run_id)
            some = (
                seqs.where(results.c.seq > last_seq).order_by(results.c.seq).limit(_RESULTS_A_STEP).subquery()
            )
            outcomes = func.count().filter(some.c.status != sql("'unfinished'"))
            with self._database.reading() as connection:
                first_seq, last_seq, size = connection.execute(
                    select(func.min(some.c.seq), func.max(some.c.seq), outcomes)
                ).one()
            if first_seq is None:
                return
            yield _PruningStep(environment_id, [run_id], (first_seq, last_seq)), size

    def _take(self, step: _PruningStep, plan: PruningPlan) -> int:
        for _ in range(_ATTEMPTS):
            with suppress(_RunsChanged):
                return self._try(step, plan)
        raise Unavailable("Some runs kept changing while they were pruned. Run the command again.")

    def _try(self, step: _PruningStep, plan: PruningPlan) -> int:
        """Results are read and packed with no lock held, which leaves ingest its turn."""
        with self._database.reading() as connection:
            problem_ids = _problem_ids(connection, step)
        self._refresher.refresh_pairs([(step.environment_id, each) for each in problem_ids])
        of_runs = _STATES.where(bulk.among(runs.c.id, step.run_ids))
        with self._database.snapshot() as connection:
            states = connection.execute(of_runs).all()
            step = step._replace(run_ids=[run.id for run in states if run[1] == step.environment_id])
            losing = _losing(connection, step, problem_ids, plan.is_old)
            excluded = excluded_windows(connection, step.run_ids)
            parts = pruned.by_part(bulk.stream(connection, pruned.KEPT_COLUMNS.where(*losing)))
        if not parts:
            return 0
        if plan.archive:
            plan.archive.require(_arrived(parts, {run.id: run.uuid for run in states}))
        records, count = pruned.storing(parts, excluded), sum(map(len, parts.values()))
        # A result that arrives meanwhile waits for the next time.
        was_read = results.c.received_us <= max(
            max(map(pruned.received_us_of, rows)) for rows in parts.values()
        )
        with self._database.writing() as connection:
            if connection.execute(of_runs.with_for_update()).all() != states:
                raise _RunsChanged
            if pruned.held_exclusions(connection, step.run_ids) != excluded:
                raise _RunsChanged
            if connection.execute(results.delete().where(*losing, was_read)).rowcount != count:
                raise _RunsChanged
            bulk.insert_all(connection, [records])
            pruned.prune_hidden(connection, parts)
            connection.execute(_NOTE_PRUNED, _by_run(parts))
        return count


def _grouped(environment_id: int, sizes: Sequence[tuple[int, int]]) -> Iterator[tuple[_PruningStep, int]]:
    run_ids: list[int] = []
    held = 0
    for run_id, size in sizes:
        if held + size > _RESULTS_A_STEP or len(run_ids) == _RUNS_A_STEP:
            yield _PruningStep(environment_id, run_ids), held
            run_ids, held = [], 0
        run_ids.append(run_id)
        held += size
    yield _PruningStep(environment_id, run_ids), held


def _problem_ids(connection: Connection, step: _PruningStep) -> list[int]:
    query = select(run_problems.c.problem_id).where(bulk.among(run_problems.c.run_id, step.run_ids))
    if step.seqs:
        query = select(results.c.problem_id).where(*step.scope)
    return list(connection.scalars(query.distinct()))


def _losing(
    connection: Connection, step: _PruningStep, problem_ids: Collection[int], is_old: list[Condition]
) -> list[Condition]:
    """The conditions on the results that go. A rare false match in `among_configs` only keeps a loser raw."""
    kept = _kept_configs(connection, step.environment_id, problem_ids)
    return [
        *step.scope,
        *is_old,
        *_MAY_GO,
        # `+ 0` keeps planners on the index by run.
        bulk.among(results.c.problem_id + sql("0"), problem_ids),
        *([~among_configs(kept)] if kept else []),
    ]


def _kept_configs(
    connection: Connection, environment_id: int, problem_ids: Collection[int]
) -> list[tuple[int, int]]:
    """The problems' winners, ties and configs with a ruling, each as a problem's id and a config's."""
    query = select(*winners.c["problem_id", "config_id", "ties"]).filter_by(environment_id=environment_id)
    found = connection.execute(query.where(bulk.among(winners.c.problem_id, problem_ids))).all()
    ties = [(row.problem_id, tie.config_hash) for row in found for tie in _decode_ties(row.ties)]
    ids = {row[0]: row[1] for row in _CONFIG_IDS.rows(connection, {digest for _, digest in ties})}
    ruled = rulings_on(connection, [(environment_id, each) for each in problem_ids])
    return [
        *((row.problem_id, row.config_id) for row in found),
        *((problem_id, ids[digest]) for problem_id, digest in ties),
        *((problem_id, config_id) for (_, problem_id), some in ruled.items() for config_id in some),
    ]


def _arrived(parts: dict[pruned.Part, list[pruned.Row]], uuids: dict[int, str]) -> list[ArrivedResult]:
    return [
        (uuids[run_id], row[0], pruned.received_us_of(row))
        for (run_id, _), rows in parts.items()
        for row in rows
    ]


def _by_run(parts: dict[pruned.Part, list[pruned.Row]]) -> list[dict[str, Any]]:
    notes: dict[int, dict[str, Any]] = {}
    for (run_id, _), rows in parts.items():
        note = notes.setdefault(run_id, {"run": run_id, "count": 0, "seq": 0})
        note["count"] += len(rows)
        note["seq"] = max(note["seq"], rows[-1][0])
    return list(notes.values())
