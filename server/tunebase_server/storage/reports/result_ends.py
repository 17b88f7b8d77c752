"""Reads single results at the ends of many searches, for reports that need more than standings."""

import sqlite3
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection, select, text

from tunebase_server.storage.db import bulk, pruned
from tunebase_server.storage.db.excluded import Counted, excluded_windows
from tunebase_server.storage.db.schema import results

Rows = list[tuple[Any, ...]]


def result_ends(
    connection: Connection,
    parts: Sequence[pruned.Part],
    columns: Sequence[str],
    most: int,
    *,
    with_last: bool,
) -> list[Rows]:
    """For each part, its first `most` results that count, and then perhaps as many of its last.

    A row holds the seq, then the columns. A pruned result has None in those that its record lacks.
    The connection must hold one snapshot.
    """
    names = "seq", *columns
    firsts = _raw(connection, parts, names, most, from_end=False)
    longer = [part for part in parts if len(firsts[part]) == most] if with_last else []
    lasts = _raw(connection, longer, names, most, from_end=True)
    packed = pruned.counted_by_part(connection, parts, at_each_end=most)
    kept = pruned.PrunedResult._fields
    pick = itemgetter(*(kept.index(name) if name in kept else len(kept) for name in names))
    found = []
    for part in parts:
        rows = firsts[part]
        if part in lasts:
            rows += [row for row in reversed(lasts[part]) if row[0] > rows[most - 1][0]]
        if part in packed:
            rows += [pick((*each, None)) for each in packed[part]]
            rows.sort()
        del rows[most : -most if with_last else None]
        found.append(rows)
    return found


def _raw(
    connection: Connection, parts: Sequence[pruned.Part], names: Sequence[str], most: int, from_end: bool
) -> dict[pruned.Part, Rows]:
    excluded = excluded_windows(connection, {run_id for run_id, _ in parts})
    whole = [part for part in parts if part[0] not in excluded]
    found = dict(zip(whole, _of_whole_parts(connection, whole, names, most, from_end), strict=True))
    seq = results.c.seq + 0
    left = select(*results.c[tuple(names)]).where(*Counted(has_exclusions=True).results())
    left = left.order_by(seq.desc() if from_end else seq).limit(most)
    for run_id, problem_id in parts:
        if run_id in excluded:
            rows = connection.execute(left.filter_by(run_id=run_id, problem_id=problem_id))
            found[run_id, problem_id] = list(map(tuple, rows))
    return found


def _of_whole_parts(
    connection: Connection, parts: Sequence[pruned.Part], names: Sequence[str], most: int, from_end: bool
) -> list[Rows]:
    """The queries are text, which costs far less to build."""
    start = f"SELECT {', '.join(names)} FROM results"
    end = f"ORDER BY seq {'DESC' if from_end else ''} LIMIT {most:d}"
    if isinstance(driver := connection.connection.driver_connection, sqlite3.Connection):
        # Left to itself, SQLite goes through the whole run, to save sorting.
        query = f"{start} INDEXED BY ix_results_problem WHERE run_id = ? AND problem_id = ? {end}"
        return [driver.execute(query, part).fetchall() for part in parts]
    found: list[Rows] = [[] for _ in parts]
    if parts:
        run_ids, problem_ids = (",".join(f"{each:d}" for each in ids) for ids in zip(*parts, strict=True))
        listed = f"unnest('{{{run_ids}}}'::int8[], '{{{problem_ids}}}'::int8[]) WITH ORDINALITY"
        of_each = f"{start} WHERE run_id = s.run AND problem_id = s.problem {end}"
        query = f"SELECT s.place, r.* FROM {listed} AS s (run, problem, place), LATERAL ({of_each}) AS r"
        for row in bulk.stream(connection, text(query)):
            found[row[0] - 1].append(row[1:])
    # A lateral join promises no order.
    return [sorted(rows, reverse=from_end) for rows in found]
