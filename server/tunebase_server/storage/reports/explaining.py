"""Chooses and reads what `explain` needs, within bounds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import msgspec
from sqlalchemy import ColumnElement, Connection, exists, select
from sqlalchemy import literal_column as sql

from tunebase._display.close_names import no_such
from tunebase._display.values import counted
from tunebase._model.identity import config_hash
from tunebase._model.patterns import matching_kernels
from tunebase_server.analysis.comparable import left_out_note
from tunebase_server.analysis.config_values import ParameterValue
from tunebase_server.analysis.explain.declared_space import DeclaredSpace, read_space
from tunebase_server.analysis.explain.explainer import MOST_PARAMETERS, Explainer
from tunebase_server.analysis.explain.explanation import CauseRecord, Explanation, Explanations
from tunebase_server.analysis.explain.findings import by_count
from tunebase_server.errors import HttpError
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.excluded import RUN_TIME, Counted, is_excluded_at
from tunebase_server.storage.db.filters import Condition, Filters
from tunebase_server.storage.db.schema import configs, environments, kernels, results, run_problems, runs
from tunebase_server.storage.listings import misses
from tunebase_server.storage.reports.kernel_failures import (
    MOST_CAUSES,
    MOST_FAILURES,
    by_cause,
    failed_results,
    silent_sources,
)
from tunebase_server.storage.reports.reader import ReadBudget, ResultReader, RunPart, Taken, by_pair

_BUDGET = ReadBudget(results=300_000, results_a_problem=40_000, problems=2_000, parts=100_000)
MOST_ITEMS = 50
_MOST_SPACE_CHARS = 4 * 2**20
_MOST_REPORTS = 1_000
_MOST_CAUSES_SAID = 5


@dataclass
class _ExplainedKernel:
    """A kernel revision in an environment."""

    environment_id: int
    kernel: str | None
    kernel_hash: str | None
    parts: Taken = field(default_factory=lambda: Taken([]))
    runs_without_results: list[int] = field(default_factory=list)

    @property
    def run_ids(self) -> set[int]:
        return {*self.runs_without_results, *(part.run_id for part in self.parts)}


class _Spaces:
    """Runs of one job have the same space, which is read once."""

    def __init__(self, connection: Connection, notes: set[str]) -> None:
        self._connection, self._notes = connection, notes
        self._by_text: dict[str, DeclaredSpace | None] = {}
        self._chars = 0

    def of_runs(self, run_ids: Iterable[int]) -> dict[int, DeclaredSpace]:
        query = select(runs.c.id, runs.c.search_space).order_by(runs.c.id.desc())
        query = query.where(bulk.among(runs.c.id, run_ids), runs.c.search_space.is_not(None))
        found = ((run_id, self._read(text)) for run_id, text in bulk.stream(self._connection, query))
        return {run_id: space for run_id, space in found if space}

    def _read(self, text: str) -> DeclaredSpace | None:
        if text not in self._by_text:
            if self._chars + len(text) > _MOST_SPACE_CHARS:
                self._notes.add("The search spaces of some runs were left out, for their size.")
                return None
            self._chars += len(text)
            self._by_text[text] = read_space(text)
            if self._by_text[text] is None:
                self._notes.add("A run's search_space is of an unknown form, and was left out.")
        return self._by_text[text]


def explain(connection: Connection, filters: Filters, asked: ParameterValue | None = None) -> Explanations:
    """An explanation for each kernel revision and environment. The connection must hold one snapshot."""
    notes: set[str] = set()
    reader = ResultReader(connection, _BUDGET)
    subjects = _with_results(connection, reader, filters, notes) or _without_results(connection, filters)
    if not subjects and notes:
        raise HttpError(422, " ".join(sorted(notes)))
    if not subjects:
        raise HttpError(404, misses.nothing_matches(connection, filters))
    if not {"kernel", "kernel_hash", "run", "group"} & filters.named.keys():
        names = misses.kernel_names(connection, filters)
        if len(names) > 1:
            raise HttpError(422, f"Name a kernel or a run. The kernels are: {misses.listed(names)}.")
    spaces = _Spaces(connection, notes)
    items, parameters, incomparable = [], set(), 0
    for subject in subjects:
        explainer = _read(connection, reader, subject, spaces.of_runs(subject.run_ids), asked)
        parameters |= explainer.names()
        incomparable += explainer.incomparable
        if explainer.has_more_parameters:
            notes.add(f"Only the first {MOST_PARAMETERS} parameters of a kernel were tallied.")
        if asked is None or explainer.knows(asked):
            items.append(_explanation(connection, subject, explainer, notes))
        else:
            notes.add(f"Kernels or environments that have no parameter {asked.name} were left out.")
    if asked and not items:
        raise HttpError(404, no_such("parameter", asked.name, _offered(parameters, asked)))
    return Explanations(items, sorted(notes) + left_out_note(incomparable))


def _offered(names: set[str], asked: ParameterValue) -> list[str]:
    """The parameters, with the items of only the one that was asked for."""
    members = {name: ParameterValue.of(name, None).member for name in names}
    return sorted({name if member == asked.member else member for name, member in members.items()})


def _with_results(
    connection: Connection, reader: ResultReader, filters: Filters, notes: set[str]
) -> list[_ExplainedKernel]:
    groups: dict[tuple[int, int], list[RunPart]] = defaultdict(list)
    for part in sorted(reader.find(filters, with_unfinished=True), key=lambda p: (-p.run_id, p.problem_id)):
        groups[part.environment_id, part.kernel_id].append(part)
    subjects = []
    for (environment_id, kernel_id), parts in list(groups.items())[:MOST_ITEMS]:
        if taken := reader.take(parts):
            kernel = connection.execute(select(*kernels.c["name", "hash"]).filter_by(id=kernel_id)).one()
            subjects.append(_ExplainedKernel(environment_id, kernel.name, kernel.hash, taken))
    read = [part for subject in subjects for part in subject.parts]
    notes.update(
        reader.pruned_note(read, "they count, but without their errors or what they were copied from")
    )
    coverage = reader.coverage
    if (left_out := coverage.results_found - coverage.results_read) or coverage.truncated:
        notes.add(
            f"At least {left_out:,} results were left out; newer runs are read first. One request reads "
            f"{_BUDGET.results:,} results ({_BUDGET.results_a_problem:,} of one problem), "
            f"{_BUDGET.problems:,} problems and {MOST_ITEMS} pairs of kernel revision and environment. "
            "Narrow the filters."
        )
    return subjects


def _without_results(connection: Connection, filters: Filters) -> list[_ExplainedKernel]:
    """Runs such as a report of Helion's that was imported alone. Their facts name the kernel."""
    if filters.key or filters.shape or "kernel_hash" in filters.named:
        return []
    query = (
        select(*runs.c["id", "environment_id", "facts"])
        .where(*filters.of_runs(), runs.c.search_space.is_not(None))
        .where(~exists().where(run_problems.c.run_id == runs.c.id), ~is_excluded_at(runs.c.id, RUN_TIME))
        .order_by(runs.c.id.desc())
        .limit(_MOST_REPORTS)
    )
    subjects: dict[tuple[int, str | None], _ExplainedKernel] = {}
    for run_id, environment_id, facts in bulk.stream(connection, query):
        named = msgspec.json.decode(facts or "{}").get("kernel_name")
        kernel = named if isinstance(named, str) else None
        if "kernel" not in filters.named or matching_kernels(filters.named["kernel"], [kernel or ""]):
            blank = _ExplainedKernel(environment_id, kernel, None)
            subjects.setdefault((environment_id, kernel), blank).runs_without_results.append(run_id)
    return list(subjects.values())[:MOST_ITEMS]


def _read(
    connection: Connection,
    reader: ResultReader,
    subject: _ExplainedKernel,
    spaces: dict[int, DeclaredSpace],
    asked: ParameterValue | None,
) -> Explainer:
    explainer = Explainer(asked)
    for run_id in spaces.keys() & subject.runs_without_results:
        explainer.add_report(spaces[run_id])
    parts, originals = by_pair(subject.parts), _originals(connection, subject)
    for problem in reader.problems(subject.parts):
        of_problem = parts[subject.environment_id, problem.problem_id]
        declared = (spaces[part.run_id] for part in of_problem if part.run_id in spaces)
        largest = max(declared, key=lambda space: space.size or 0, default=None)
        explainer.add_problem(problem, largest, originals[problem.problem_id])
    return explainer


def _results_of(connection: Connection, subject: _ExplainedKernel) -> list[ColumnElement[bool]]:
    # `+ 0` keeps planners on the index by problem.
    return [
        bulk.among(results.c.problem_id, {part.problem_id for part in subject.parts}),
        bulk.among(results.c.run_id + sql("0"), subject.run_ids),
        *Counted.of(connection).results(),
    ]


def _originals(connection: Connection, subject: _ExplainedKernel) -> dict[int, dict[str, str]]:
    """By problem, the hash of each config with a copied timing, and that of the config it was copied from."""
    digest = select(configs.c.digest).where(configs.c.id == results.c.config_id).scalar_subquery()
    query = select(results.c.problem_id, digest, results.c.facts).where(
        *_results_of(connection, subject), results.c.stage == "copied", results.c.facts.is_not(None)
    )
    found: dict[int, dict[str, str]] = defaultdict(dict)
    for problem_id, copy, facts in bulk.stream(connection, query):
        if isinstance(original := msgspec.json.decode(facts).get("copied_from"), dict):
            found[problem_id][copy] = config_hash(original)
    return found


def _causes(connection: Connection, subject: _ExplainedKernel, *more: Condition) -> list[CauseRecord]:
    problem_ids = {part.problem_id for part in subject.parts}
    failed = failed_results(connection, subject.run_ids, problem_ids, results.c.error != "", *more)
    return [CauseRecord(group[0].status, group[0].cause, len(group)) for group in by_cause(failed)]


def _errors(connection: Connection, subject: _ExplainedKernel, config_hashes: set[str]) -> Iterator[str]:
    """Sentences on why these configs failed."""
    if not config_hashes:
        return
    chosen = results.c.config_id.in_(select(configs.c.id).where(configs.c.digest.in_(config_hashes)))
    causes, statuses = _causes(connection, subject, chosen), set()
    for each in causes[:_MOST_CAUSES_SAID]:
        yield f"{'Another' if each.status in statuses else 'A typical'} {each.status}: {each.cause}"
        statuses.add(each.status)
    if rest := causes[_MOST_CAUSES_SAID:]:
        yield f"Left out: {counted(len(rest), 'rarer cause')}."


def _explanation(
    connection: Connection, subject: _ExplainedKernel, explainer: Explainer, notes: set[str]
) -> Explanation:
    causes = _causes(connection, subject) if explainer.overall.failed else []
    if sum(each.results for each in causes) == MOST_FAILURES:
        notes.add(f"The causes of failures were counted in {MOST_FAILURES:,} messages.")
    if len(causes) > MOST_CAUSES:
        notes.add(f"Only the {MOST_CAUSES} commonest causes of a kernel's failures are listed.")
    of_parts = [
        runs.c.id == run_problems.c.run_id,
        bulk.among(run_problems.c.run_id, subject.run_ids),
        bulk.among(run_problems.c.problem_id + sql("0"), {part.problem_id for part in subject.parts}),
    ]
    silent = silent_sources(connection, of_parts)
    errors = list(_errors(connection, subject, explainer.failed_with_setting))
    if silent.on_failures:
        errors.append(f"The source of {counted(silent.on_failures, 'run')} does not report failures.")
    environment = connection.execute(environments.select().filter_by(id=subject.environment_id)).one()
    return Explanation(
        kernel=subject.kernel,
        kernel_hash=subject.kernel_hash,
        device=environment.device,
        environment=environment.label,
        runs=len(subject.run_ids),
        problems=explainer.problems,
        configs=len(explainer.config_hashes),
        tried=explainer.overall.tried,
        failed=by_count(explainer.overall.failed),
        space=explainer.coverage(),
        parameters=explainer.parameters(),
        verdict=explainer.verdict(errors, silent.on_losers),
        causes=causes[:MOST_CAUSES],
        runs_hiding_failures=silent.on_failures,
        runs_hiding_losers=silent.on_losers,
    )
