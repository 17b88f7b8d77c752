"""Looks up the stored names: the kernels that a pattern means, and the filter that matches nothing."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, exists, select

from tunebase._display import close_names
from tunebase._model.patterns import is_pattern
from tunebase_server.errors import HttpError
from tunebase_server.storage.db.excluded import Counted
from tunebase_server.storage.db.filters import KERNEL_COLUMNS, Filters
from tunebase_server.storage.db.schema import environments, kernels, run_problems, runs
from tunebase_server.storage.listings.items import OF_KERNEL
from tunebase_server.storage.listings.searches import SEARCH, of_searches

ALL_EXCLUDED = "Every result that matches is excluded. `tunebase exclusions` says why."
_MOST_NAMES_READ = 5_000
_MOST_NAMES_LISTED = 40
_RUN_COLUMNS = {
    "device": environments.c.device,
    "environment": environments.c.label,
    "group": runs.c.run_group,
}


class DatabaseNameLookup(NamedTuple):
    connection: Connection

    def matches(self, name: str, value: str, kernels: Sequence[str]) -> bool:
        wanted = Filters({name: [value]})
        query = _values_of(name, kernels).where(*wanted.of_kernels(), *wanted.of_runs())
        queries = [query, *(each.where(SEARCH[name] == value) for each in _reported(name, kernels))]
        return any(self.connection.execute(each.limit(1)).first() for each in queries)

    def stored(self, name: str, kernels: Sequence[str]) -> Iterable[str | None]:
        for query in _values_of(name, kernels), *_reported(name, kernels):
            yield from self.connection.scalars(query.distinct().limit(_MOST_NAMES_READ))


def _reported(name: str, kernel_names: Sequence[str]) -> list[Select[Any]]:
    """A job that reused every winner has no run. Only its reports name it."""
    wanted = Filters({"kernel": kernel_names} if kernel_names else {})
    return [select(SEARCH[name]).where(*of_searches(wanted))] if name in ("group", "model") else []


def _values_of(name: str, kernel_names: Sequence[str]) -> Select[Any]:
    wanted = Filters({"kernel": kernel_names} if kernel_names else {})
    if name in KERNEL_COLUMNS:
        return select(KERNEL_COLUMNS[name]).where(exists().where(OF_KERNEL), *wanted.of_kernels())
    column = _RUN_COLUMNS[name] if name in _RUN_COLUMNS else runs.c[name]
    query = select(column).select_from(runs.join(environments))
    of_kernels = select(run_problems.c.run_id).where(*wanted.on_kernel(run_problems.c.kernel_id))
    return query.where(runs.c.id.in_(of_kernels)) if kernel_names else query


def misses(connection: Connection, filters: Filters) -> list[str]:
    """A message for each filter value that no run has."""
    return close_names.unmatched_names(DatabaseNameLookup(connection), filters.named)


def unknown_runs(connection: Connection, filters: Filters) -> set[str]:
    """The named runs that are not stored, or that another filter on runs rules out."""
    stored = connection.scalars(select(runs.c.uuid).where(*filters.of_runs()))
    return set(filters.named["run"]).difference(stored)


def kernel_names(connection: Connection, filters: Filters) -> list[str]:
    has_results = exists().where(
        OF_KERNEL, *filters.of_run_problems(), *Counted.of(connection).run_problems()
    )
    names = select(kernels.c.name).where(has_results).distinct()
    return sorted(connection.scalars(names.limit(_MOST_NAMES_READ)))


def with_patterns_expanded(connection: Connection, filters: Filters) -> Filters:
    """The filters, with each kernel pattern replaced by the names that it matches now."""
    wanted = filters.named.get("kernel", ())
    if not (patterns := list(filter(is_pattern, wanted))):
        return filters
    matched = connection.scalars(select(kernels.c.name).where(*Filters({"kernel": patterns}).of_kernels()))
    names = {*matched, *(name for name in wanted if not is_pattern(name))}
    return replace(filters, named={**filters.named, "kernel": sorted(names)})


def one_kernel(connection: Connection, wanted: str) -> str:
    """The name of the only kernel that a pattern matches. If none does, the pattern comes back."""
    names = kernel_names(connection, Filters({"kernel": [wanted]})) if is_pattern(wanted) else []
    if len(names) > 1:
        raise several_kernels(names)
    return names[0] if names else wanted


def several_kernels(names: Iterable[str]) -> HttpError:
    return HttpError(
        422, f"Several kernels match, but only one can be used here. Name one of: {listed(sorted(names))}."
    )


def nothing_matches(connection: Connection, filters: Filters) -> str:
    """One message for a request that found no results."""
    run_ids = filters.named.get("run")
    if run_ids and connection.scalar(select(runs.c.id).where(runs.c.uuid.in_(run_ids)).limit(1)) is None:
        return f"There is no run {run_ids[0]}. `tunebase runs` lists them."
    if lines := misses(connection, filters):
        return " ".join(lines)
    if are_all_excluded(connection, filters):
        return ALL_EXCLUDED
    labels = _values_of("environment", filters.named.get("kernel", ()))
    labels = labels.where(exists().where(run_problems.c.run_id == runs.c.id)).distinct()
    if found := sorted(connection.scalars(labels.limit(_MOST_NAMES_READ))):
        return f"No results match all the filters. There are some on: {listed(found)}."
    return "There are no results yet."


def are_all_excluded(connection: Connection, filters: Filters) -> bool:
    """Whether the filters match results, but none that counts."""
    if not (left := Counted.of(connection).run_problems()):
        return False
    matching = exists().where(*filters.of_run_problems())
    return bool(connection.scalar(select(matching & ~matching.where(*left))))


def listed(names: list[str]) -> str:
    return close_names.listed(names, _MOST_NAMES_LISTED)
