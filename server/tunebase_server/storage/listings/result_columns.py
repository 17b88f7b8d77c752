"""Pages of results as columns, for exports. What results share, such as a run, is read and sent once."""

from collections.abc import Hashable, Iterable, Sequence
from contextlib import closing
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, FromClause, Select, Table, Text, func, select

from tunebase._model.column_page import Columns, SharedColumns
from tunebase_server.storage.db.bulk import ListLookup, has_values
from tunebase_server.storage.db.excluded import Window, excluded_windows
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.db.schema import configs, environments, kernels, problems, results, runs
from tunebase_server.storage.listings import items
from tunebase_server.storage.listings.arrived import Arrived, ArrivedFinder
from tunebase_server.storage.listings.listing import After
from tunebase_server.storage.listings.paging import MOST_TEXT_A_PAGE, ROWS_A_FETCH, Rows
from tunebase_server.storage.listings.result_pages import ResultFinder

# It tells a run from an earlier one that had its id and was deleted.
RUN_RECEIVED: items.Members = {"run_received_at": runs.c.received_us}
_MEMBERS = items.RUN | RUN_RECEIVED | items.KERNEL_WITH_SOURCE | items.RESULT | {"run_facts": runs.c.facts}
_OWN = {name: column for name, column in items.RESULT.items() if results.c.contains_column(column)}
_IDS = ("run_id", "problem_id", "config_id")
_TEXT_PLACES = [place for place, column in enumerate(_OWN.values()) if isinstance(column.type, Text)]
_OBJECTS = items.OBJECT_MEMBERS | {"run_facts"}


class FoundColumns(NamedTuple):
    results: Columns
    shared: list[SharedColumns]
    next: After


class _SharedTable:
    """Reads the rows that results refer to. Each of `groups` names some columns that are sent together."""

    def __init__(self, table: Table, source: FromClause, *groups: str) -> None:
        self._groups = [group.split() for group in groups]
        columns = [_MEMBERS[name] for group in self._groups for name in group]
        lengths = [func.sum(func.length(each)) for each in columns if isinstance(each.type, Text)]
        self._rows = ListLookup(select(table.c.id, *columns).select_from(source), table.c.id)
        self._lengths = ListLookup(select(*lengths).select_from(source), table.c.id)

    def text_size(self, connection: Connection, ids: Iterable[int]) -> int:
        return sum(length or 0 for row in self._lengths.rows(connection, set(ids)) for length in row)

    def read(self, connection: Connection, ids: Sequence[int]) -> Iterable[SharedColumns]:
        distinct_ids, id_places = _distinct(ids)
        found = {row[0]: row for row in self._rows.rows(connection, distinct_ids)}
        rows, start = [found[each] for each in distinct_ids], 1
        for names in self._groups:
            end = start + len(names)
            distinct, places = _distinct([row[start:end] for row in rows])
            columns = {name: [row[place] for row in distinct] for place, name in enumerate(names)}
            yield SharedColumns(_with_objects(columns), [places[each] for each in id_places])
            start = end


# In the order of `_IDS`, and then the kernels. The runs of one job are alike but for their first group.
_SHARED = (
    _SharedTable(
        runs,
        runs.join(environments),
        "run_id started_at finished_at run_facts run_received_at",
        "host device environment tuner algorithm model group shard origin"
        " gpu versions timing tags search_space",
    ),
    _SharedTable(problems, problems, "key specialization"),
    _SharedTable(configs, configs, "config config_hash"),
    _SharedTable(kernels, kernels, "kernel kernel_hash kernel_path kernel_source"),
)
_KERNELS_OF_PROBLEMS = ListLookup(select(problems.c.id, problems.c.kernel_id), problems.c.id)


def column_page(
    connection: Connection, filters: Filters, after: After, limit: int, arrived: Arrived | None
) -> FoundColumns:
    """The connection must be a snapshot, so that the run of each result is still there to be read."""
    finder = ArrivedFinder(connection, filters, arrived) if arrived else ResultFinder(connection, filters)
    with closing(finder.rows(after, limit + 1, _own_columns)) as rows:
        columns = _first_columns(rows, limit)
        has_more = next(rows, None) is not None
    own, ids = columns[: len(_OWN)], columns[len(_OWN) :]
    run_ids, problem_ids, _ = ids
    kernel_of = {row[0]: row[1] for row in _KERNELS_OF_PROBLEMS.rows(connection, set(problem_ids))}
    shared = list(zip(_SHARED, [*ids, [kernel_of[each] for each in problem_ids]], strict=True))
    count = len(run_ids)
    while count > 1 and sum(t.text_size(connection, each[:count]) for t, each in shared) > MOST_TEXT_A_PAGE:
        count, has_more = count // 2, True
    groups = [group for table, each in shared for group in table.read(connection, each[:count])]
    named = {name: column[:count] for name, column in zip(_OWN, own, strict=True)}
    groups.append(_marks(named, run_ids[:count], excluded_windows(connection, set(run_ids))))
    # Most sources leave half of the columns empty, so all results share one null for each of those.
    if empty := [name for name, values in named.items() if values and not has_values(values)]:
        groups.append(SharedColumns({name: [None] for name in empty}, [0] * count))
    return FoundColumns(
        _with_objects({name: values for name, values in named.items() if name not in empty}),
        groups,
        (run_ids[count - 1], named["seq"][-1]) if has_more else None,
    )


def _marks(named: Columns, run_ids: Sequence[int], windows: dict[int, list[Window]]) -> SharedColumns:
    """Which of the results are excluded."""
    if not windows:
        return SharedColumns({"excluded": [False]}, [0] * len(run_ids))
    times = zip(run_ids, named["measured_at"], named["received_at"], strict=True)
    marks = [
        any(each.holds(received if measured is None else measured) for each in windows.get(run_id, ()))
        for run_id, measured, received in times
    ]
    distinct, places = _distinct(marks)
    return SharedColumns({"excluded": distinct}, places)


def _own_columns(found: Select[Any]) -> Select[Any]:
    return found.with_only_columns(*_OWN.values(), *(results.c[name] for name in _IDS))


def _first_columns(rows: Rows, limit: int) -> list[list[Any]]:
    """Takes `limit` rows, or fewer once they hold a page's worth of text."""
    columns: list[list[Any]] = [[] for _ in (*_OWN, *_IDS)]
    text = 0
    while text < MOST_TEXT_A_PAGE and (
        part := list(islice(rows, min(ROWS_A_FETCH, limit - len(columns[0]))))
    ):
        more = list(zip(*part, strict=True))
        text += sum(sum(map(len, filter(None, more[place]))) for place in _TEXT_PLACES)
        for column, values in zip(columns, more, strict=True):
            column += values
    return columns


def _distinct(values: Sequence[Hashable]) -> tuple[list[Any], list[int]]:
    """Each value once, in the order of first use, and the place of every value in that list."""
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    return list(places), list(map(places.__getitem__, values))


def _with_objects(columns: Columns) -> Columns:
    """Objects stay JSON text, to be written out as they were given."""
    for name in _OBJECTS & columns.keys():
        columns[name] = [None if text is None else msgspec.Raw(text) for text in columns[name]]
    return columns
