"""Pages of results as columns. Work on a value that results share is done once for a page."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec

from tunebase._model.column_page import ColumnPage
from tunebase._model.records import JsonObject

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_OF_A_RUN = (
    *("run_id", "host", "device", "environment", "tuner", "algorithm", "model", "group", "shard", "origin"),
    *("gpu", "versions", "timing", "tags", "search_space", "started_at", "finished_at"),
)


class ResultColumn(NamedTuple):
    """`places` has each result's index into `values`. Without it, each result has a value of its own."""

    values: list[Any]
    places: list[int] | None = None

    def spread(self, converted: list[Any]) -> Iterable[Any]:
        """An item for each result, from an item for each of `values`."""
        return converted if self.places is None else map(converted.__getitem__, self.places)

    def at(self, row: int) -> Any:
        return self.values[row if self.places is None else self.places[row]]


PageColumns = dict[str, ResultColumn]


def columns_of(page: ColumnPage) -> PageColumns:
    """A run's times become text. A result's stay in microseconds, which Arrow takes as they are."""
    columns = {name: ResultColumn(values) for name, values in page.results.items()}
    for group in page.shared:
        columns |= {name: ResultColumn(values, group.places) for name, values in group.columns.items()}
    return with_text_times(columns, "started_at", "finished_at")


def with_text_times(page: PageColumns, *names: str) -> PageColumns:
    """The page with these columns of microseconds as ISO 8601 text, as the other routes give times."""
    changed = {}
    for name in names:
        values, places = page[name]
        times = [None if each is None else _EPOCH + each * _MICROSECOND for each in values]
        changed[name] = ResultColumn(msgspec.to_builtins(times), places)
    return page | changed


def size_of(page: PageColumns) -> int:
    return len(page["seq"].values)


def by_run(pages: Iterable[PageColumns]) -> Iterator[tuple[JsonObject, Iterator[JsonObject]]]:
    """Each run with its results in order. Results share their objects, so do not change those."""
    results = (
        dict(zip(page, row, strict=True))
        for page in (with_text_times(each, "measured_at", "received_at") for each in pages)
        for row in zip(*(column.spread(column.values) for column in page.values()), strict=True)
    )
    return (_with_run(of_the_run) for _, of_the_run in groupby(results, itemgetter("run_id")))


def _with_run(results: Iterator[JsonObject]) -> tuple[JsonObject, Iterator[JsonObject]]:
    first = next(results)
    run = {name: first[name] for name in _OF_A_RUN} | {"facts": first["run_facts"]}
    return run, chain([first], results)
