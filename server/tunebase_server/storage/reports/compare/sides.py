"""Compares an old side with a new one, problem by problem, and finds the sides of versions and GPUs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta
from sqlalchemy import Connection, select

from tunebase._display.values import counted
from tunebase._model.identity import canonical_json, minor_version
from tunebase_server.analysis.compare.changes import ChangeKind, WinnerChange, distance
from tunebase_server.analysis.compare.common import DEFAULT_THRESHOLD, Comparison
from tunebase_server.analysis.measured import EnvironmentFacts
from tunebase_server.errors import HttpError
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.excluded import Counted
from tunebase_server.storage.db.filters import Condition, Filters
from tunebase_server.storage.db.schema import environments, kernels, problems, run_problems, runs
from tunebase_server.storage.reports.compare.matched import Match, changes_of
from tunebase_server.storage.reports.compare.side_reader import SideReader
from tunebase_server.storage.reports.measurements import Pair, environment_from
from tunebase_server.storage.reports.reader import ReadBudget, ResultReader, RunPart, by_pair

_MOST_NAMED = 8
# Listing a search costs little, and a stored winner may then settle its problem.
SIDES_BUDGET = ReadBudget(parts=30_000)


class SideComparison(Comparison, kw_only=True):
    outcome: Annotated[
        Literal["pass", "fail", "inconclusive"],
        Meta(description="Inconclusive: nothing failed, but a change is unclear or not all was compared."),
    ]
    counts: dict[str, int]
    items: list[WinnerChange]
    only_new: Annotated[int, Meta(description="The problems that only the new side has.")] = 0
    unread: Annotated[int, Meta(description="The problems that were left out to bound the work.")] = 0
    unmatched: Annotated[
        list[str], Meta(description="The sides that match nothing. The notes are then one for each.")
    ]


def compare_environments(
    connection: Connection,
    filters: Filters,
    old: str,
    new: str,
    threshold: float = DEFAULT_THRESHOLD,
    budget: ReadBudget | None = None,
) -> SideComparison:
    """A side is versions, as in `triton=3.6,torch=2.11`, a GPU model, or an environment's label."""
    known = _known_environments(connection)
    (old_ids, by_version), (new_ids, also_by_version) = (_side(connection, s, known) for s in (old, new))
    if old_ids & new_ids:
        label = known[min(old_ids & new_ids)].label
        raise HttpError(422, f"Both sides match {label!r}. Versions are told apart by major.minor.")
    if unmatched := [side for side, ids in ((old, old_ids), (new, new_ids)) if not ids]:
        labels = "; ".join(known[each].label for each in sorted(known, reverse=True)[:_MOST_NAMED])
        notes = [
            f"No environment matches {side!r}. The newest are: {labels or 'none'}." for side in unmatched
        ]
        return unmatched_comparison(unmatched, notes)
    reader = ResultReader(connection, budget or SIDES_BUDGET)
    of_old, of_new = (bulk.among(runs.c.environment_id, ids) for ids in (old_ids, new_ids))
    olds, news = by_pair(reader.find(filters, of_old)), by_pair(reader.find(filters, of_new))
    if is_cut := reader.coverage.truncated:
        # A side's newest runs may be of other problems than those that the other side has.
        in_old, in_new = (
            bulk.among(run_problems.c.problem_id, {p[1] for p in side}) for side in (olds, news)
        )
        olds |= by_pair(reader.find(filters, of_old, in_new))
        news |= by_pair(reader.find(filters, of_new, in_old))
    matches = _matches(connection, olds, news, known, on_one_device=by_version and also_by_version)
    answer = compare_matches(connection, reader, matches, olds, news, threshold)
    if is_cut:
        listed = counted(len(matches), "problem")
        answer.notes.insert(0, f"Only the {listed} of the newest runs were considered, and there are more.")
    return answer


def compare_two_runs(connection: Connection, filters: Filters, old: str, new: str) -> SideComparison:
    """Each side is one run, given by its id."""
    reader = ResultReader(connection, SIDES_BUDGET)
    olds, news = (by_pair(reader.find(filters, runs.c.uuid == run_id)) for run_id in (old, new))
    matches = _matches(connection, olds, news, _known_environments(connection), on_one_device=False)
    return compare_matches(connection, reader, matches, olds, news, DEFAULT_THRESHOLD)


def runs_of_side(connection: Connection, side: str) -> Condition:
    """A condition on `runs`, for a side as `compare_environments` takes it."""
    return bulk.among(runs.c.environment_id, _side(connection, side, _known_environments(connection))[0])


def _known_environments(connection: Connection) -> dict[int, EnvironmentFacts]:
    # Devices are matched by identity, and an unknown one only with itself.
    in_use = Counted.of(connection).environments(environments.c.id)
    return {
        row.id: environment_from(row)._replace(device=row.device_identity or row.label)
        for row in connection.execute(environments.select().where(*in_use))
    }


def unmatched_comparison(sides: list[str], notes: list[str]) -> SideComparison:
    counts = dict.fromkeys(get_args(ChangeKind), 0)
    return SideComparison(outcome="inconclusive", counts=counts, items=[], unmatched=sides, notes=notes)


def compare_matches(
    connection: Connection,
    reader: ResultReader,
    matches: list[Match],
    olds: dict[Pair, list[RunPart]],
    news: dict[Pair, list[RunPart]],
    threshold: float,
) -> SideComparison:
    """Hold the winners of each match against each other, and decide whether the new side passes."""
    sides = SideReader(connection, reader, olds), SideReader(connection, reader, news)
    found = changes_of(connection, matches, *sides, threshold)
    items = [each for match in matches if (each := found.get(match))]
    untimed = len(found) - len(items)
    items.sort(key=lambda item: (get_args(ChangeKind).index(item.verdict), -(item.slowdown or 0)))

    counts = dict.fromkeys(get_args(ChangeKind), 0) | Counter(item.verdict for item in items)
    notes = []
    unread = len(matches) - len(found)
    shared = [match in found for match in matches if match[1]]
    if not all(shared):
        notes.append(
            f"Only {sum(shared):,} of the {counted(len(shared), 'problem')} that both sides have were read, "
            "starting with those whose winners slowed down the most."
        )
    if of_old_side := unread - shared.count(False):
        notes.append(f"Not read: {counted(of_old_side, 'problem')} that only the old side has.")
    if any(item.timing_differs for item in items):
        notes.append("The sides were timed by different methods, which may be the whole difference.")
    if only_new := len(news.keys() - {new_pair for _, new_pair in matches}):
        notes.append(f"Left out: {counted(only_new, 'problem')} that only the new side has.")
    if untimed:
        notes.append(f"Left out: {counted(untimed, 'problem')} with no timed winner on the old side.")
    if apart := sum(item.new_config is not None and item.stage is None for item in items):
        notes.append(
            f"Not compared: {counted(apart, 'problem')} with only screens on one side "
            "and only finals on the other."
        )
    if wrong := [item.wrong_configs for item in items if item.wrong_configs]:
        notes.append(
            f"On {counted(len(wrong), 'problem')}, configs that worked on the old side now give wrong "
            f"results ({sum(wrong):,} in all)."
        )
    is_whole = not (reader.coverage.truncated or apart or counts["unclear"])
    outcome: Any = "pass" if counts["same"] + counts["faster"] and is_whole else "inconclusive"
    return SideComparison(
        outcome="fail" if counts["slower"] + counts["broken"] else outcome,
        counts=counts,
        items=items,
        only_new=only_new,
        unread=unread,
        unmatched=[],
        truncated=reader.coverage.truncated,
        notes=notes,
    )


def _side(connection: Connection, side: str, known: dict[int, EnvironmentFacts]) -> tuple[set[int], bool]:
    """The ids of the environments that it names, and whether it does so by versions."""
    if "=" in side:
        wanted = [part.partition("=")[::2] for part in side.split(",")]
        return {
            each
            for each, environment in known.items()
            if all(environment.versions.get(name.strip().lower()) == minor_version(v) for name, v in wanted)
        }, True
    matching: Iterator[set[int]] = (
        set(connection.scalars(select(environments.c.id).where(*named.on_environment(environments.c.id))))
        & known.keys()
        for named in (Filters({"device": [side]}), Filters({"environment": [side]}))
    )
    return next(filter(None, matching), set()), False


def problem_names(connection: Connection, pairs: Iterable[Pair]) -> dict[int, tuple[str, str, str]]:
    """By id, all that names a problem but its revision: the kernel's name, the key and the specialisation."""
    query = select(problems.c.id, kernels.c.name, *problems.c["key", "specialization"]).join(kernels)
    rows = connection.execute(query.where(bulk.among(problems.c.id, {pair[1] for pair in pairs})))
    canonical = cache(lambda key: canonical_json(msgspec.json.decode(key)))  # Kernels often share their keys.
    return {row.id: (row.name, canonical(row.key), canonical(row.specialization or "{}")) for row in rows}


def _matches(
    connection: Connection,
    olds: dict[Pair, list[RunPart]],
    news: dict[Pair, list[RunPart]],
    known: dict[int, EnvironmentFacts],
    on_one_device: bool,
) -> list[Match]:
    """The newest revision of a kernel on each new environment, with the most alike on the old side.

    Keys and specialisations are equal. Revisions need not be: a new compiler may generate other source.
    """
    names = problem_names(connection, (*olds, *news))
    # Both sides are in the order of their newest run.
    groups: dict[object, tuple[list[Pair], dict[int, Pair]]] = defaultdict(lambda: ([], {}))

    def group_of(pair: Pair) -> tuple[list[Pair], dict[int, Pair]]:
        return groups[names[pair[1]], known[pair[0]].device if on_one_device else None]

    for pair in olds:
        group_of(pair)[0].append(pair)
    for pair in news:
        group_of(pair)[1].setdefault(pair[0], pair)
    matches: list[Match] = []
    for candidates, newest in groups.values():
        if candidates and not newest:
            matches.append((candidates[0], None))
        for pair in newest.values() if candidates else ():
            gaps = [(distance(known[old[0]], known[pair[0]]), old[1] != pair[1]) for old in candidates]
            matches.append((candidates[gaps.index(min(gaps))], pair))
    return sorted(matches, key=lambda match: match[1] is None)
