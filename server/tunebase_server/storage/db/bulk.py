"""Reads and inserts many rows with few statements."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import msgspec
import psycopg
from sqlalchemy import (
    BigInteger,
    Boolean,
    ClauseElement,
    ColumnElement,
    Connection,
    Double,
    LargeBinary,
    Select,
    Table,
    Text,
    literal_column,
)
from sqlalchemy.sql.compiler import SQLCompiler

T = TypeVar("T")
Columns = Mapping[str, Sequence[Any]]

_POSTGRES_TYPES = {BigInteger: "int8", Double: "float8", Boolean: "bool", Text: "text", LargeBinary: "bytea"}
_SQLITE_ROWS_AT_ONCE = 256
_OFTEN_SAME = ("run_id", "received_us", "stage")
_FEWEST_ROWS_TO_COPY = 16  # COPY takes a round trip more.
_ROWS_A_FETCH = 10_000


def chunks(items: Sequence[T], size: int = 5000) -> Iterator[Sequence[T]]:
    """Pieces that stay under either database's limit on parameters."""
    return (items[start : start + size] for start in range(0, len(items), size))


def among(column: ColumnElement[Any], ids: Iterable[int]) -> ColumnElement[bool]:
    """`column IN (ids)`, with the ids written into the statement, so that their number has no limit."""
    listed = ",".join(f"{each:d}" for each in ids)
    return column.op("IN", is_comparison=True)(literal_column(f"({listed or 'NULL'})"))


class ListLookup:
    """A query for the rows whose column is in a list. It is compiled once, since each batch runs several."""

    def __init__(self, query: Select[Any], column: ColumnElement[Any]) -> None:
        self._query, self._column = query, column
        self._sql: dict[str, str] = {}

    def rows(self, connection: Connection, values: Iterable[int | str]) -> Sequence[Sequence[Any]]:
        if not (listed := list(values)):
            return []
        if (sql := self._sql.get(connection.dialect.name)) is None:
            sql = self._sql[connection.dialect.name] = self._compile(connection)
        driver = connection.connection.driver_connection
        if isinstance(driver, sqlite3.Connection):
            return driver.execute(sql, [msgspec.json.encode(listed).decode()]).fetchall()
        return connection.exec_driver_sql(sql, (listed,)).all()

    def _compile(self, connection: Connection) -> str:
        test = "IN (SELECT value FROM json_each(?))"
        if connection.dialect.name != "sqlite":
            test = f"= ANY(%b::{_POSTGRES_TYPES[type(self._column.type)]}[])"
        query = self._query.where(self._column.op("IN", is_comparison=True)(literal_column("list")))
        return str(query.compile(connection, compile_kwargs={"literal_binds": True})).replace("IN list", test)


def stream(connection: Connection, query: ClauseElement) -> Iterator[Any]:
    """The query's rows as the driver's own tuples, fetched in parts. SQLAlchemy's rows take twice as long."""
    compiled = query.compile(connection, compile_kwargs={"render_postcompile": True})
    assert isinstance(compiled, SQLCompiler)
    params, driver = compiled.params, connection.connection.driver_connection
    if isinstance(driver, sqlite3.Connection):
        return driver.execute(compiled.string, [params[name] for name in compiled.positiontup or ()])
    assert isinstance(driver, psycopg.Connection)
    return chain.from_iterable(_fetch_in_parts(driver, compiled.string, params))


def _fetch_in_parts(driver: psycopg.Connection[Any], sql: str, params: Any) -> Iterator[list[Any]]:
    with driver.cursor("stream", binary=True) as cursor:
        cursor.execute(sql.encode(), params)
        while rows := cursor.fetchmany(_ROWS_A_FETCH):
            yield rows


def has_values(column: Sequence[Any]) -> bool:
    return bool(column) and (column[0] is not None or column.count(None) < len(column))


def _is_same(column: Sequence[Any]) -> bool:
    return column.count(column[0]) == len(column)


def to_columns(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> Columns:
    return dict(zip(names, zip(*rows, strict=True), strict=True)) if rows else {}


class Insert(NamedTuple):
    """Rows, given column by column. `on_conflict` is SQL that both databases read."""

    table: Table
    columns: Columns
    on_conflict: str = ""


def insert(connection: Connection, table: Table, columns: Columns, on_conflict: str = "") -> None:
    """Insert rows in their order."""
    insert_all(connection, [Insert(table, columns, on_conflict)])


def insert_all(connection: Connection, inserts: Iterable[Insert]) -> None:
    """Insert into several tables, in no set order: Postgres gets the small ones as one statement."""
    statements: list[str] = []
    arrays: list[list[Any]] = []
    for table, given, on_conflict in inserts:
        # Most sources fill few columns, and sending a null costs as much as sending a value.
        columns = {name: values for name, values in given.items() if has_values(values)}
        if not columns:
            continue
        ending = f" ON CONFLICT {on_conflict}" if on_conflict else ""
        if connection.dialect.name == "sqlite":
            _insert_values(connection, table, columns, ending)
            continue
        target = _target(connection, table, columns)
        types = [_POSTGRES_TYPES[type(table.c[name].type)] for name in columns]
        if on_conflict or len(next(iter(columns.values()))) < _FEWEST_ROWS_TO_COPY:
            places = ", ".join(f"%b::{name}[]" for name in types)
            statements.append(f"INSERT INTO {target} SELECT * FROM unnest({places}){ending}")
            arrays += map(list, columns.values())
        else:
            _copy(connection, target, columns, types)
    if statements:
        earlier = ", ".join(f"step{step} AS ({statement})" for step, statement in enumerate(statements[:-1]))
        connection.exec_driver_sql(
            f"WITH {earlier} {statements[-1]}" if earlier else statements[0], tuple(arrays)
        )


def _target(connection: Connection, table: Table, names: Iterable[str]) -> str:
    quote = connection.dialect.identifier_preparer.quote
    return f"{quote(table.name)} ({', '.join(map(quote, names))})"


def _insert_values(connection: Connection, table: Table, columns: Columns, ending: str) -> None:
    # Not executemany: that takes the interpreter lock again for each row, and waits for it under load.
    count = len(next(iter(columns.values())))
    # Binding values is much of the cost, so a column with one value throughout is bound once.
    same = [name for name in _OFTEN_SAME if name in columns and _is_same(columns[name])]
    same = same if count >= _SQLITE_ROWS_AT_ONCE and len(same) < len(columns) else []
    others = [name for name in columns if name not in same]
    shared = tuple(columns[name][0] for name in same)
    values = tuple(chain.from_iterable(zip(*(columns[name] for name in others), strict=True)))
    width = len(others)
    row = f"({','.join([f'?{place + 1}' for place in range(len(same))] + ['?'] * width)})"
    # FAIL spares SQLite a journal for each statement. Any error rolls back the whole transaction anyway.
    start = f"INSERT OR FAIL INTO {_target(connection, table, [*same, *others])} VALUES "
    driver = connection.connection.driver_connection
    assert isinstance(driver, sqlite3.Connection)
    done = 0
    while done < len(values):
        # Powers of two, so that few statements need compiling and caching.
        rows = min(_SQLITE_ROWS_AT_ONCE, 1 << ((len(values) - done) // width).bit_length() - 1)
        driver.execute(start + ",".join([row] * rows) + ending, shared + values[done : done + rows * width])
        done += rows * width


def _copy(connection: Connection, target: str, columns: Columns, types: list[str]) -> None:
    driver = connection.connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    try:
        with driver.cursor() as cursor, cursor.copy(f"COPY {target} FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(types)
            for row in zip(*columns.values(), strict=True):
                copy.write_row(row)
    except psycopg.OperationalError as error:
        connection.invalidate(error)  # SQLAlchemy did not see this statement fail.
        raise
