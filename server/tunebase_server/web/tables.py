"""Tables that sort and page through the URL, for the `table` macro."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from fastapi import Request

from tunebase_server.errors import HttpError
from tunebase_server.web.links import here

TABLE_PARAMETERS = ("sort.", "page.")


@dataclass(frozen=True)
class PageColumn:
    """A column. It sorts by each row's item or attribute `name`, or by `key` if that is given."""

    name: str
    title: str
    numeric: bool = False
    key: Callable[[Any], Any] | None = None
    hint: str = ""

    def value(self, row: Any) -> Any:
        if self.key:
            return self.key(row)
        return row[self.name] if isinstance(row, Mapping) else getattr(row, self.name)


@dataclass(frozen=True)
class PagedTable:
    request: Request
    name: str
    columns: Sequence[PageColumn]
    rows: Sequence[Any]
    sort: str
    page: int
    pages: int
    first: int
    total: int

    def direction(self, column: PageColumn) -> str | None:
        return {column.name: "ascending", f"-{column.name}": "descending"}.get(self.sort)

    def sort_url(self, column: PageColumn) -> str:
        sort = f"-{column.name}" if self.sort == column.name else column.name
        return self._url({f"sort.{self.name}": sort, f"page.{self.name}": None})

    def page_url(self, page: int) -> str:
        return self._url({f"page.{self.name}": page if page > 1 else None})

    def _url(self, changes: Mapping[str, Any]) -> str:
        # Only the query, so that a table in a section that loads by itself links to the page that holds it.
        return f"?{here(self.request, changes).partition('?')[2]}#{self.name}"


def paged(
    request: Request,
    name: str,
    rows: Iterable[Any],
    columns: Sequence[PageColumn],
    sort: str = "",
    size: int = 50,
) -> PagedTable:
    """The rows that `sort.NAME=[-]COLUMN` and `page.NAME=N` ask for. Unknown values come last either way."""
    ordered = list(rows)

    def read(column: PageColumn | None, descending: bool, start: int) -> Sequence[Any]:
        return (in_order(ordered, column.value, descending) if column else ordered)[start : start + size]

    return paged_by(request, name, len(ordered), read, columns, sort, size)


def paged_by(
    request: Request,
    name: str,
    total: int,
    read: Callable[[PageColumn | None, bool, int], Sequence[Any]],
    columns: Sequence[PageColumn],
    sort: str = "",
    size: int = 50,
) -> PagedTable:
    """For more rows than are worth holding. `read` gets the column, whether it descends and the offset."""
    column = None
    if sort := request.query_params.get(f"sort.{name}") or sort:
        sortable = {column.name: column for column in columns}
        if not (column := sortable.get(sort.removeprefix("-"))):
            raise HttpError(422, f"sort.{name} is one of: {', '.join(sortable)}. A leading - reverses it.")
    asked = request.query_params.get(f"page.{name}") or "1"
    if not re.fullmatch(r"[1-9][0-9]{0,8}", asked):
        raise HttpError(422, f"page.{name} is a whole number from 1.")
    pages = max(1, math.ceil(total / size))
    page = min(int(asked), pages)
    start = (page - 1) * size
    rows = read(column, sort.startswith("-"), start)
    return PagedTable(request, name, columns, rows, sort, page, pages, start + 1, total)


def in_order(rows: Sequence[Any], value: Callable[[Any], Any], descending: bool) -> list[Any]:
    known = [row for row in rows if value(row) is not None]
    known.sort(key=lambda row: _order(value(row)), reverse=descending)
    return known + [row for row in rows if value(row) is None]


def _order(value: Any) -> tuple[int, Any]:
    """Any two values compare, and numbers in text count as numbers: gpu-9 comes before gpu-10."""
    if isinstance(value, int | float):
        return 0, value
    if isinstance(value, datetime):
        return 0, value.timestamp()
    if isinstance(value, tuple | list):
        return 2, [_order(each) for each in value]
    parts = re.split(r"([0-9]{1,18})", str(value).casefold(), maxsplit=32)
    return 1, [int(part) if place % 2 else part for place, part in enumerate(parts)]
