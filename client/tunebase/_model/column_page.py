"""Results as `GET /v1/results/columns` sends them."""

from typing import Any

import msgspec

Columns = dict[str, list[Any]]


class SharedColumns(msgspec.Struct):
    """Values that many results share. `places` has each result's index into every one of `columns`."""

    columns: Columns
    places: list[int]


class ColumnPage(msgspec.Struct):
    """One page of results. Each column of `results` has a value for every result.

    Times are microseconds since 1970, in UTC.
    """

    results: Columns
    shared: list[SharedColumns]
    next: str | None = None
