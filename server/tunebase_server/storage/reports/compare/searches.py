"""Compares runs and algorithms with the best known latency."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Annotated, Any, NamedTuple

import msgspec
from sqlalchemy import Connection, bindparam, func, literal_column, select, union

from tunebase._model.stages import StageLatencies
from tunebase_server.analysis.comparable import ComparableLatencies
from tunebase_server.analysis.compare.common import Comparison, ProblemLabel
from tunebase_server.analysis.compare.searches import (
    AlgorithmSummary,
    BestKnown,
    SearchCurve,
    SearchStep,
    interleaved,
    summarise,
    trace,
)
from tunebase_server.analysis.winners.standing import BARS
from tunebase_server.storage.db import bulk, pruned
from tunebase_server.storage.db.excluded import Counted
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.db.schema import (
    changes,
    environments,
    kernel_bans,
    kernels,
    problems,
    results,
    rulings,
    run_problems,
    runs,
    winners,
)
from tunebase_server.storage.reports.measurements import Pair
from tunebase_server.storage.reports.reader import ReadBudget, ResultReader, by_pair
from tunebase_server.storage.reports.specializations import decoded
from tunebase_server.storage.winners.deciding import decide_problems

MOST_SEARCHES = 1000
# How far into a run to look for the result that first used a binary.
_MOST_EARLIER_RESULTS = 100_000
# These start their clock anew for each search, though one run may hold many.
_RESTART_THE_CLOCK = ("inductor", "triton", "helion")
# These tuners repeat a binary's exact compile time on every result that used it.
_SHARE_BINARIES = ("tunebase", "inductor")
# A sweep opens the runs of all its GPUs at once.
_TOGETHER_US = 1_000_000


class _ResultRow(NamedTuple):
    seq: int
    config_id: int
    stage: str
    latency_ms: float | None
    elapsed_s: float | None
    measured_us: int | None
    compile_s: float | None


_NOT_TRIALS = ("unfinished", "skipped", "selected")
_ROWS = select(*results.c[_ResultRow._fields]).where(
    results.c.run_id == bindparam("run"),
    results.c.problem_id == bindparam("problem"),
    results.c.status.not_in([literal_column(f"'{each}'") for each in _NOT_TRIALS]),
    results.c.baseline.is_distinct_from("callable"),
)
_ROW_BEFORE = (
    select(results.c.elapsed_s, results.c.status)
    .where(results.c.run_id == bindparam("run"), results.c.seq < bindparam("seq"))
    .order_by(results.c.seq.desc())
    .limit(1)
)


class RunComparison(Comparison, kw_only=True):
    items: list[SearchCurve]
    algorithms: list[AlgorithmSummary]
    pruned: Annotated[int, msgspec.Meta(description="How many results of these runs were pruned.")] = 0

    def pruned_note(self) -> list[str]:
        note = f"{self.pruned:,} results were pruned, so their runs have no seconds or compile time."
        return [note] if self.pruned else []


def compare_runs(
    connection: Connection, filters: Filters, most_searches: int = MOST_SEARCHES
) -> RunComparison:
    """The best known latency comes from all runs in the environment, whichever the filters choose."""
    reader = ResultReader(connection, ReadBudget())
    chosen = reader.find(filters, most=most_searches)
    described = select(
        *runs.c["id", "uuid", "host", "tuner", "algorithm", "shard", "run_group", "started_us", "device"],
        *runs.c["origin", "pruned"],
    )
    found = connection.execute(described.where(bulk.among(runs.c.id, {each.run_id for each in chosen})))
    run_rows = {run.id: run for run in found}
    trials = _StepReader(connection)
    answer = RunComparison(items=[], algorithms=[])
    settled = _stored_winners(connection, {each.problem_id for each in chosen})
    for pair, group in by_pair(chosen).items():
        of_pair = runs.c.environment_id + 0 == pair[0], run_problems.c.problem_id == pair[1]
        others = [] if pair in settled else reader.find(Filters(), *of_pair)
        known = {each.run_id for each in reader.take(dict.fromkeys([*group, *others]))}
        if not (run_ids := sorted(known & {each.run_id for each in group})):
            continue
        best = settled.get(pair) or _best_known(connection, pair, known)
        problem = describe_problem(connection, pair)
        searches: dict[int, SearchCurve] = {}
        whole = []
        for sweep in _sweeps([run_rows[each] for each in run_ids]):
            parts = {run: part for run in sweep if (part := trials.of(run, pair[1]))}
            searches |= {run.id: _search(run, problem, tried, best) for run, (_, tried) in parts.items()}
            if len(parts) > 1:
                whole.append(_search(sweep[0], problem, interleaved(list(parts.values())), best))
            else:
                whole += [searches[run.id] for run in parts]
        answer.items += [searches[each] for each in sorted(searches)]
        answer.algorithms += summarise(whole)
    answer.truncated = reader.coverage.truncated
    if any(search.best_ms is not None and not search.curve for search in answer.items):
        answer.notes.append("Inductor's logs do not say in which order configs were tried.")
    if any((search.compile_share or 0) > 1 for search in answer.items):
        answer.notes.append("A compile share above 100% means that configs were compiled in parallel.")
    if any(search.shard for search in answer.items):
        answer.notes.append("Shards are left out of their algorithm's summary.")
    answer.pruned = sum(run.pruned or 0 for run in run_rows.values())
    answer.notes += answer.pruned_note()
    return answer


def _sweeps(chosen: list[Any]) -> list[list[Any]]:
    """Group the runs that are the GPUs of one sweep. `group` is not enough: repeats may share one too."""
    sweeps: list[list[Any]] = []
    latest: dict[tuple[Any, ...], list[Any]] = {}
    for run in sorted(chosen, key=lambda run: run.started_us or 0):
        if run.tuner != "tunebase" or not (run.run_group and run.started_us and _gpu(run)):
            sweeps.append([run])
            continue
        kind = run.run_group, run.host, run.algorithm, run.shard
        sweep = latest.get(kind)
        if not sweep or run.started_us - sweep[0].started_us > _TOGETHER_US or _gpu(run) in map(_gpu, sweep):
            sweep = latest[kind] = []
            sweeps.append(sweep)
        sweep.append(run)
    return sweeps


def _gpu(run: Any) -> Any:
    return msgspec.json.decode(run.device).get("uuid") if run.device else None


def _search(run: Any, problem: ProblemLabel, tried: list[SearchStep], best: BestKnown) -> SearchCurve:
    facts = {name: getattr(run, name) for name in ("host", "tuner", "algorithm", "shard")}
    search = SearchCurve(**msgspec.structs.asdict(problem), **facts, run_id=run.uuid)
    # Inductor's logs list a search's choices by speed, and give no times.
    had_times = any(trial.seconds is not None for trial in tried) or bool(run.pruned and not run.origin)
    is_in_order = run.tuner != "inductor" or had_times
    trace(search, tried, best, is_in_order)
    return search


def _stored_winners(connection: Connection, problem_ids: set[int]) -> dict[Pair, BestKnown]:
    """The stored winning latencies that can be used as they are: up to date, with no bar and no final."""
    # Spelled so that the small indexes of failures and of finals are used.
    bars = select(results.c.problem_id).where(
        results.c.status.in_(BARS),
        results.c.status != literal_column("'ok'"),
        bulk.among(results.c.problem_id + literal_column("0"), problem_ids),
    )
    finals = select(results.c.problem_id).where(
        results.c.stage == "final",
        results.c.stage != literal_column("'screen'"),
        results.c.run_id.in_(
            select(run_problems.c.run_id).where(bulk.among(run_problems.c.problem_id, problem_ids))
        ),
    )
    pending = (
        select(t.c.problem_id).where(bulk.among(t.c.problem_id, problem_ids)) for t in (changes, rulings)
    )
    banned = select(problems.c.id).join(kernels).join(kernel_bans, kernel_bans.c.kernel == kernels.c.name)
    banned = banned.where(bulk.among(problems.c.id, problem_ids))
    in_doubt = set(connection.scalars(union(bars, finals, banned, *pending)))
    query = select(*winners.c["environment_id", "problem_id", "latency_ms"])
    rows = connection.execute(query.where(bulk.among(winners.c.problem_id, problem_ids - in_doubt)))
    return {
        (row.environment_id, row.problem_id): BestKnown(row.latency_ms, StageLatencies(row.latency_ms, None))
        for row in rows
    }


def _best_known(connection: Connection, pair: Pair, run_ids: set[int]) -> BestKnown:
    barred: set[int] = set()
    for _, outcome in decide_problems(connection, pair[0], [pair[1]], of_every_config=False, run_ids=run_ids):
        barred = {config for config, standing in outcome.standings.items() if standing.barred}
        winner = outcome.winner.config_id if outcome.winner else None
        compared = ComparableLatencies(outcome.standings, winner, outcome.led_a_run)
        if compared.best is not None:
            return BestKnown(compared.best_ms, compared.stages[compared.best], barred)
    return BestKnown(None, StageLatencies(None, None), barred)


def describe_problem(connection: Connection, pair: Pair) -> ProblemLabel:
    label = select(environments.c.label).filter_by(id=pair[0]).scalar_subquery()
    query = select(*kernels.c["name", "hash"], *problems.c["key", "specialization"], label.label("label"))
    row = connection.execute(query.join_from(problems, kernels).where(problems.c.id == pair[1])).one()
    return ProblemLabel(
        kernel=row.name,
        kernel_hash=row.hash,
        key=msgspec.json.decode(row.key),
        specialization=decoded(row.specialization),
        environment=row.label,
    )


class _StepReader:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._rows = _ROWS.where(*Counted.of(connection).results())
        self._earlier_left = 10 * _MOST_EARLIER_RESULTS
        self._first_uses: dict[int, dict[float | None, int]] = {}

    def of(self, run: Any, problem_id: int) -> tuple[float, list[SearchStep]] | None:
        """The run's clock when it reached the problem, and its trials there; or None if it has none."""
        found = self._connection.execute(self._rows, {"run": run.id, "problem": problem_id}).all()
        if run.pruned:
            return self._without_times(found, (run.id, problem_id))
        if not (rows := sorted(map(_ResultRow._make, found))):
            return None
        start, clock = self._clock(run, rows)
        shares = run.tuner in _SHARE_BINARIES
        first_uses = self._first_uses_in(run.id) if shares and any(row.compile_s for row in rows) else {}
        paid: set[float | None] = set()
        trials = []
        for row, seconds in zip(rows, clock, strict=True):
            binary = row.compile_s if shares else row.config_id
            pays = row.compile_s is not None and row.stage != "copied" and binary not in paid
            if pays:
                paid.add(binary)
            pays = pays and first_uses.get(row.compile_s, row.seq) >= rows[0].seq
            trials.append(
                SearchStep(row.config_id, row.stage, row.latency_ms, seconds, row.compile_s if pays else None)
            )
        return start, trials

    def _without_times(self, raw: Sequence[Any], part: pruned.Part) -> tuple[float, list[SearchStep]] | None:
        """A run's clock and compile times are shared by its problems, so any pruned result spoils them."""
        packed = pruned.counted_by_part(self._connection, [part]).get(part, [])
        rows = sorted(
            [*raw, *(each for each in packed if each.status not in _NOT_TRIALS)], key=attrgetter("seq")
        )
        steps = [SearchStep(row.config_id, row.stage, row.latency_ms, None, None) for row in rows]
        return (0, steps) if steps else None

    def _clock(self, run: Any, rows: Sequence[_ResultRow]) -> tuple[float, list[float | None]]:
        if elapsed := [row.elapsed_s for row in rows if row.elapsed_s is not None]:
            last = None
            if run.tuner not in _RESTART_THE_CLOCK:
                last = self._connection.execute(_ROW_BEFORE, {"run": run.id, "seq": rows[0].seq}).first()
            # A sweep's clock runs on from key to key.
            start = last.elapsed_s or 0 if last and last.status != "unfinished" else 0
            start = start if start <= min(elapsed) else 0
            return start, [None if row.elapsed_s is None else row.elapsed_s - start for row in rows]
        moments = {row.measured_us for row in rows if row.measured_us is not None}
        start = min(moments, default=0)
        return 0, [
            None if row.measured_us is None or len(moments) < 2 else (row.measured_us - start) / 1e6
            for row in rows
        ]

    def _first_uses_in(self, run_id: int) -> dict[float | None, int]:
        """For each compile time of a run, the first seq that has it, on whatever key."""
        if run_id not in self._first_uses:
            most = min(_MOST_EARLIER_RESULTS, self._earlier_left)
            start = select(*results.c["compile_s", "seq"]).filter_by(run_id=run_id)
            rows = start.order_by(results.c.seq).limit(most).subquery()
            query = select(rows.c.compile_s, func.min(rows.c.seq), func.count()).group_by(rows.c.compile_s)
            found = self._connection.execute(query).all()
            self._earlier_left -= sum(count for *_, count in found)
            self._first_uses[run_id] = {seconds: seq for seconds, seq, _ in found}
        return self._first_uses[run_id]
