"""`tunebase best`, `results`, `runs` and `sql`."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tunebase._display.values import text
from tunebase.cli.filters import OF_RESULTS, OF_RUNS, OF_TIME, OF_WINNERS, Filters, with_filters
from tunebase.cli.misses import note_pruned, noting_misses
from tunebase.cli.options import DbOption, Format, FormatOption, UrlOption, open_for_reading, option
from tunebase.cli.render.output import (
    Row,
    TerminalColumn,
    member_column,
    note,
    print_csv,
    print_json,
    print_table,
)

if TYPE_CHECKING:
    from tunebase._api.client import Client

_TABLE_ROWS = 200
_MOST_ROWS = 10**15

LimitOption = Annotated[
    int | None,
    option(
        "--limit",
        "N",
        f"Print at most N rows. Default: {_TABLE_ROWS} in a table, and all as JSON or CSV.",
        min=1,
        callback=lambda rows: rows and min(rows, _MOST_ROWS),
    ),
]


@with_filters(*OF_WINNERS, "model", *OF_TIME)
def best(
    filters: Filters,
    ties: Annotated[
        bool, typer.Option("--ties", help="Also list the configs that tie with each winner.")
    ] = False,
    limit: LimitOption = None,
    output: FormatOption = Format.table,
    url: UrlOption = None,
    db: DbOption = None,
) -> None:
    """Show the winning config of each problem.

    A problem is a kernel and the shapes that it runs on. It has one winner in each environment, which is a
    GPU model with its software versions and timing method. --model selects the problems that a model uses,
    and their winners still come from all runs.
    """
    from tunebase.cli.render.best_table import print_best

    with open_for_reading(url, db) as client:
        _show(client, client.best, filters, limit, output, partial(print_best, with_ties=ties))


@with_filters(*OF_RESULTS)
def results(
    filters: Filters,
    limit: LimitOption = None,
    output: FormatOption = Format.table,
    url: UrlOption = None,
    db: DbOption = None,
) -> None:
    """List the stored timings and failures."""
    from tunebase.cli.render.tables import print_results

    with open_for_reading(url, db) as client:
        _show(client, client.results, filters, limit, output, print_results)
        note_pruned(client, filters)


@with_filters(*OF_RUNS, *OF_TIME, "excluded")
def runs(
    filters: Filters,
    limit: LimitOption = None,
    output: FormatOption = Format.table,
    url: UrlOption = None,
    db: DbOption = None,
) -> None:
    """List searches and sweeps, with their counts of results."""
    from tunebase.cli.render.tables import print_runs

    with open_for_reading(url, db) as client:
        _show(client, client.runs, filters, limit, output, print_runs)


def sql(
    query: Annotated[str, typer.Argument(help="One SELECT statement, or - to read it from standard input.")],
    output: FormatOption = Format.table,
    url: UrlOption = None,
    db: DbOption = None,
) -> None:
    """Run a read-only SQL query.

    The query reads views such as v_results, v_best and v_runs.
    """
    if query == "-":
        query = sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
    with open_for_reading(url, db) as client:
        answer = client.sql(query)
    names = _distinct(answer.columns)
    rows = [dict(zip(names, row, strict=True)) for row in answer.rows]
    if output is Format.json:
        print_json(rows)
    elif output is Format.csv:
        print_csv(answer.columns, answer.rows)
    else:
        print_table(rows, [_sql_column(name, rows) for name in names])
    if answer.truncated:
        note(f"The server cut the answer after {len(rows):,} rows. Narrow the query, or aggregate.")


def _show(
    client: "Client",
    listing: Callable[..., Iterator[Row]],
    filters: Filters,
    limit: int | None,
    output: Format,
    print_items: Callable[[Iterator[Row], Format], None],
) -> None:
    if limit is not None or output is not Format.table:
        print_items(noting_misses(client, filters, listing(limit=limit, **filters)), output)
        return
    rows = noting_misses(client, filters, listing(limit=_TABLE_ROWS + 1, **filters))
    print_items(islice(rows, _TABLE_ROWS), output)
    if next(rows, None) is not None:
        note(f"There are more than these {_TABLE_ROWS} rows. Filter them, or use --limit or --format.")


def _distinct(names: list[str]) -> list[str]:
    """Number repeated column names, which SQL allows and a JSON object does not."""
    distinct: list[str] = []
    for name in names:
        candidate, count = name, 1
        while candidate in distinct or (count > 1 and candidate in names):
            count += 1
            candidate = f"{name}_{count}"
        distinct.append(candidate)
    return distinct


def _sql_column(name: str, rows: list[dict[str, Any]]) -> TerminalColumn:
    is_numeric = all(type(row[name]) in (int, float, type(None)) for row in rows)
    return member_column(name, text(name), is_numeric=is_numeric, wraps=not is_numeric)
