"""Cuts a query's rows into pages, by count and by size. A row holds its members, then its sort key."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Select

from tunebase_server.storage.listings.items import Item, Members, items_of

# Errors, facts and sources can be long, and a page is held several times over while it is written out.
MOST_TEXT_A_PAGE = 8 * 2**20
ROWS_A_FETCH = 250

Rows = Generator[Sequence[Any], None, None]


@dataclass(frozen=True)
class ItemPage:
    items: list[Item]
    # Where the next page starts: the sort key of the last item here.
    next: tuple[int, ...] | None


def rows_of(connection: Connection, query: Select[Any], limit: int) -> Rows:
    """The rows of a query that has this limit. Many are fetched in parts, so that a full page stops early."""
    options = {"yield_per": ROWS_A_FETCH} if limit > ROWS_A_FETCH else {}
    with connection.execute(query, execution_options=options) as found:
        for part in found.partitions(ROWS_A_FETCH):
            yield from part


def read_page(connection: Connection, members: Members, query: Select[Any], limit: int) -> ItemPage:
    return page_of(members, rows_of(connection, query.limit(limit + 1), limit + 1), limit)


def page_of(members: Members, rows: Rows, limit: int) -> ItemPage:
    """`rows` must go on past the limit if there are more."""
    taken: list[Sequence[Any]] = []
    text = 0
    with closing(rows):
        for row in rows:
            if len(taken) == limit or text >= MOST_TEXT_A_PAGE:
                return ItemPage(items_of(members, taken), tuple(taken[-1][len(members) :]))
            taken.append(row)
            text += sum([len(value) for value in row if type(value) is str])
    return ItemPage(items_of(members, taken), None)
