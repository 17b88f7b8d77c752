"""Compares runs and algorithms with the best known latency."""

from collections.abc import Iterator
from itertools import chain
from typing import Annotated, Any

import msgspec
from sqlalchemy import Connection, literal_column, select, union

from tunebase._display.labels import is_unnamed
from tunebase._display.values import counted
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
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.filters import RUN_FILE, Filters
from tunebase_server.storage.db.schema import (
    changes,
    configs,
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
from tunebase_server.storage.reports.compare.problem_labels import describe_problems
from tunebase_server.storage.reports.compare.steps import StepReader
from tunebase_server.storage.reports.measurements import Pair
from tunebase_server.storage.reports.reader import ReadBudget, ResultReader, RunPart, by_pair
from tunebase_server.storage.winners.deciding import (
    DecidedProblem,
    WinnerTerms,
    decide,
    from_results,
    usable_summaries,
)
from tunebase_server.storage.winners.tallying import run_sizes

BUDGET = ReadBudget(problems=1000, parts=5000)
_RUNS = select(
    *runs.c["id", "uuid", "host", "tuner", "algorithm", "shard", "run_group", "started_us", "device"],
    *runs.c["origin", "pruned"],
    RUN_FILE.label("file"),
    select(environments.c.device).where(environments.c.id == runs.c.environment_id).label("device_name"),
)
# A sweep opens the runs of all its GPUs at once.
_TOGETHER_US = 1_000_000


class RunComparison(Comparison, kw_only=True):
    items: list[SearchCurve]
    algorithms: list[AlgorithmSummary]
    pruned: Annotated[int, msgspec.Meta(description="How many results of these runs were pruned.")] = 0
    unread: Annotated[int, msgspec.Meta(description="At least this many searches were left out.")] = 0
    coverage: Annotated[str | None, msgspec.Meta(description="What was read, if it was only a part.")] = None

    def warnings(self) -> list[str]:
        """The notes without which the figures would mislead."""
        found = [self.coverage] if self.coverage else []
        apart = len({search.run_id for search in self.items if search.against_own_best})
        if apart == 1 == len({search.run_id for search in self.items}):
            found.append("This run names no GPU or no kernel, so it is scored against its own file's best.")
        elif apart:
            found.append(
                f"{counted(apart, 'run names', 'runs name')} no GPU or no kernel. Such a run is scored "
                "against its own file's best alone, so these scores do not rank runs or algorithms. "
                "To score logs against each other, import them with --device and --kernel."
            )
        return found

    def pruned_note(self) -> list[str]:
        note = f"{self.pruned:,} results were pruned, so their runs have no seconds or compile time."
        return [note] if self.pruned else []


def compare_runs(connection: Connection, filters: Filters, budget: ReadBudget = BUDGET) -> RunComparison:
    """The best known latency comes from all runs in the environment, whichever the filters choose."""
    reader = ResultReader(connection, budget)
    chosen = reader.find(filters)
    is_all_found = not reader.coverage.truncated
    taken = list(_best_known(connection, reader, by_pair(chosen)))
    run_ids = {part.run_id for _, parts, _ in taken for part in parts}
    run_rows = {run.id: run for run in connection.execute(_RUNS.where(bulk.among(runs.c.id, run_ids)))}
    labels = describe_problems(connection, [pair for pair, *_ in taken])
    trials = StepReader(connection, [part.key for _, parts, _ in taken for part in parts])
    answer = RunComparison(items=[], algorithms=[], truncated=reader.coverage.truncated)
    fastest: list[list[int]] = []
    for pair, group, best in taken:
        searches: dict[int, tuple[SearchCurve, list[int]]] = {}
        whole = []
        for sweep in _sweeps([run_rows[each] for each in sorted(part.run_id for part in group)]):
            parts = {run: part for run in sweep if (part := trials.of(run, pair[1]))}
            searches |= {run.id: _search(run, labels[pair], tried, best) for run, (_, tried) in parts.items()}
            if len(parts) > 1:
                whole.append(_search(sweep[0], labels[pair], interleaved(list(parts.values())), best)[0])
            else:
                whole += [searches[run.id][0] for run in parts]
        answer.items += [searches[each][0] for each in sorted(searches)]
        fastest += [searches[each][1] for each in sorted(searches)]
        answer.algorithms += summarise(whole)
    _name_winners(connection, answer.items, fastest)
    answer.unread = len(chosen) - sum(len(parts) for _, parts, _ in taken)
    answer.pruned = sum(run.pruned or 0 for run in run_rows.values())
    if answer.unread or not is_all_found:
        answer.coverage = (
            f"Only the newest {len(chosen) - answer.unread:,} of {'' if is_all_found else 'more than '}"
            f"{counted(len(chosen), 'search')} were read."
        )
    elif answer.truncated:
        answer.coverage = "The best known latencies come from the newest runs alone."
    answer.notes = _notes(answer)
    return answer


def _notes(answer: RunComparison) -> list[str]:
    notes = answer.warnings()
    if any(search.best_ms is not None and not search.curve for search in answer.items):
        notes.append("Inductor's logs do not say in which order configs were tried.")
    if any((search.compile_share or 0) > 1 for search in answer.items):
        notes.append("A compile share above 100% means that configs were compiled in parallel or beforehand.")
    if any(search.shard for search in answer.items):
        notes.append("Shards are left out of their algorithm's summary.")
    return notes + answer.pruned_note()


def _name_winners(connection: Connection, searches: list[SearchCurve], fastest: list[list[int]]) -> None:
    """Equally fast configs are told apart by their hashes, as they are for any winner."""
    query = select(*configs.c["id", "digest", "config"]).where(bulk.among(configs.c.id, set(chain(*fastest))))
    stored = {row.id: (row.digest, row.config) for row in connection.execute(query)}
    for search, tied in zip(searches, fastest, strict=True):
        search.config = msgspec.json.decode(min(stored[each] for each in tied)[1]) if tied else None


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


def _search(
    run: Any, problem: ProblemLabel, tried: list[SearchStep], best: BestKnown
) -> tuple[SearchCurve, list[int]]:
    """The search, and its fastest configs."""
    facts = {name: getattr(run, name) for name in ("host", "tuner", "algorithm", "shard", "file")}
    facts["against_own_best"] = run.device_name is None or is_unnamed(problem.kernel)
    search = SearchCurve(**msgspec.structs.asdict(problem), **facts, run_id=run.uuid)
    # Inductor's logs list a search's choices by speed, and give no times.
    had_times = any(trial.seconds is not None for trial in tried) or bool(run.pruned and not run.origin)
    is_in_order = run.tuner != "inductor" or had_times
    return search, trace(search, tried, best, is_in_order)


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


def _best_known(
    connection: Connection, reader: ResultReader, chosen: dict[Pair, list[RunPart]]
) -> Iterator[tuple[Pair, list[RunPart], BestKnown]]:
    """The problems that fit into the budget, each with the runs that do and what they are held against."""
    settled = _stored_winners(connection, {problem_id for _, problem_id in chosen})
    in_doubt = [pair for pair in chosen if pair not in settled]
    long = usable_summaries(connection, in_doubt, refreshed=False)
    histories = run_sizes(connection, [pair for pair in in_doubt if pair not in long])
    taken, sizes = {}, {}
    for pair, group in chosen.items():
        own, history = {part.run_id for part in group}, histories.get(pair, {})
        others = [
            group[0]._replace(run_id=run_id, results=history[run_id])
            for run_id in sorted(history.keys() - own, reverse=True)
        ]
        read = reader.take([*group, *others])
        if parts := [part for part in read if part.run_id in own]:
            taken[pair] = parts
            sizes[pair] = {part.run_id: part.results for part in read}
    terms = WinnerTerms(of_barred_configs=True)
    decided = chain(
        decide(connection, [pair for pair in taken if pair in long], terms, refreshed=False),
        from_results(connection, {pair: sizes[pair] for pair in taken if pair in histories}, terms),
    )
    settled |= {pair: _best_of(outcome) for pair, outcome in decided}
    return ((pair, parts, settled[pair]) for pair, parts in taken.items())


def _best_of(outcome: DecidedProblem) -> BestKnown:
    barred = {config for config, standing in outcome.standings.items() if standing.barred}
    winner = outcome.winner.config_id if outcome.winner else None
    compared = ComparableLatencies(outcome.standings, winner, outcome.led_a_run)
    if compared.best is None:
        return BestKnown(None, StageLatencies(None, None), barred)
    return BestKnown(compared.best_ms, compared.stages[compared.best], barred)
