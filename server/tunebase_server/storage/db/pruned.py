"""What is left of pruned results: all that a standing is made from, packed into records.

A record holds results of one run on one problem, and never changes. It is a byte that gives its version, and
then its columns as MessagePack, compressed with zlib.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, chain, repeat
from operator import itemgetter, sub
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Connection, bindparam, case, func, select
from sqlalchemy import literal_column as sql

from tunebase._model.errors import TunebaseError
from tunebase._model.records import FAILURES
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.excluded import Window, excluded_windows
from tunebase_server.storage.db.schema import pruned_results, results, runs

_VERSION = 1
_COMPRESSION = 3

# A run's id and a problem's.
Part = tuple[int, int]
# Values in the order of `PrunedResult`.
Row = Sequence[Any]
# The excluded windows of time, by run id.
Windows = Mapping[int, Sequence[Window]]


class PrunedResult(NamedTuple):
    """A change to its members needs a new version of the record."""

    seq: int
    config_id: int
    status: str
    stage: str
    latency_ms: float | None
    spread_ms: float | None
    samples: int | None
    checked: bool | None
    baseline: str | None
    measured_us: int | None
    received_us: int
    # Only `launch` and `own` of a saved launch's sweep, as JSON.
    facts: str | None

    def is_in(self, windows: Iterable[Window]) -> bool:
        at_us = self.received_us if self.measured_us is None else self.measured_us
        return any(window.holds(at_us) for window in windows)


class LaunchFacts(msgspec.Struct):
    launch: Any = None
    own: Any = None


# These are stored as differences from the value before, which are small and often repeat.
_ARE_RISING = [name in ("seq", "config_id", "measured_us", "received_us") for name in PrunedResult._fields]
HAS_LAUNCH = results.c.facts.contains('"launch"')
# The run, the problem, and then what a record takes of a result.
KEPT_COLUMNS = select(
    *results.c["run_id", "problem_id"],
    *results.c[PrunedResult._fields[:-1]],
    case((HAS_LAUNCH, results.c.facts)),
)
_IS_UNFINISHED = results.c.status == sql("'unfinished'"), results.c.status != sql("'ok'")

_COUNTS = ("outcomes", "excluded_outcomes", "excluded_ok", "excluded_failed", "last_counted_us")
_RECOUNT = pruned_results.update().filter_by(run_id=bindparam("run"), first_seq=bindparam("seq"))
_status_of = itemgetter(PrunedResult._fields.index("status"))
_times_of = itemgetter(*map(PrunedResult._fields.index, ("measured_us", "received_us")))
received_us_of = itemgetter(PrunedResult._fields.index("received_us"))

_decode_columns = msgspec.msgpack.Decoder(tuple[int, list[list[Any]]]).decode
decode_launch = msgspec.json.Decoder(LaunchFacts).decode


def pack(rows: Sequence[Row]) -> bytes:
    *columns, facts = zip(*rows, strict=True)
    if bulk.has_values(facts):
        facts = tuple(text and msgspec.json.encode(decode_launch(text)).decode() for text in facts)
    stored = list(map(_shortened, (*columns, facts), _ARE_RISING))
    return bytes([_VERSION]) + zlib.compress(msgspec.msgpack.encode((len(rows), stored)), _COMPRESSION)


def unpack(record: bytes, at_each_end: int | None = None) -> Iterator[PrunedResult]:
    """Its results by seq: all of them, or only so many of the first and as many of the last."""
    if record[0] != _VERSION:
        raise TunebaseError(f"Pruned results are stored in version {record[0]}. Upgrade tunebase.")
    count, stored = _decode_columns(zlib.decompress(record[1:]))
    if at_each_end and count > 2 * at_each_end:
        columns = list(map(_ends, stored, _ARE_RISING, repeat(at_each_end)))
    else:
        columns = list(map(_restored, stored, _ARE_RISING, repeat(count)))
    return map(tuple.__new__, repeat(PrunedResult), zip(*columns, strict=True))


def counted(
    records: Iterable[bytes], excluded: Sequence[Window], at_each_end: int | None = None
) -> list[PrunedResult]:
    """The results of some records of one run, by seq, less those that are excluded.

    With `at_each_end`, results that are not among that many of the first or of the last may be left out.
    """
    found = sorted(chain.from_iterable(map(unpack, records, repeat(None if excluded else at_each_end))))
    return [each for each in found if not each.is_in(excluded)] if excluded else found


def records(connection: Connection, *conditions: ColumnElement[bool]) -> dict[Part, list[bytes]]:
    query = select(*pruned_results.c["run_id", "problem_id", "record"]).where(*conditions)
    found = defaultdict(list)
    for run_id, problem_id, record in bulk.stream(connection, query):
        found[run_id, problem_id].append(record)
    return dict(found)


def by_part(rows: Iterable[Row]) -> dict[Part, list[Row]]:
    """Group the rows of `KEPT_COLUMNS`."""
    parts = defaultdict(list)
    for row in rows:
        parts[row[:2]].append(row[2:])
    return {
        (run_id, problem_id): sorted(some, key=itemgetter(0)) for (run_id, problem_id), some in parts.items()
    }


def storing(parts: Mapping[Part, Sequence[Row]], excluded: Windows) -> bulk.Insert:
    """A record for each part."""
    rows = []
    for (run_id, problem_id), some in parts.items():
        times = [received if at is None else at for at, received in map(_times_of, some)]
        described = run_id, some[0][0], some[-1][0], problem_id, min(times), max(times), len(some)
        rows.append((*described, *_counts(some, excluded.get(run_id)), pack(some)))
    return bulk.Insert(pruned_results, bulk.to_columns(pruned_results.c.keys(), rows))


def prune_hidden(connection: Connection, pruned: Mapping[Part, Sequence[Row]]) -> None:
    """Prune the `unfinished` results that these pruned outcomes hide, or the views would show them again.

    The runs must be locked.
    """
    if not pruned:
        return
    last_seq = max(rows[-1][0] for rows in pruned.values())
    of_runs = bulk.among(results.c.run_id, {run_id for run_id, _ in pruned})
    # A query of its own that the index of failures covers, or SQLite would read every result of the runs.
    started = select(*results.c["run_id", "seq"]).where(*_IS_UNFINISHED, of_runs, results.c.seq < last_seq)
    seqs = defaultdict(list)
    for run_id, seq in bulk.stream(connection, started):
        seqs[run_id].append(seq)
    for run_id, some in seqs.items():
        hidden = {}
        for part, rows in by_part(bulk.stream(connection, KEPT_COLUMNS.where(*_named(run_id, some)))).items():
            last_outcome = {row[1]: row[0] for row in pruned.get(part, ()) if row[2] != "unfinished"}
            if found := [row for row in rows if row[0] < last_outcome.get(row[1], -1)]:
                hidden[part] = found
        if hidden:
            gone = [row[0] for rows in hidden.values() for row in rows]
            connection.execute(results.delete().where(*_named(run_id, gone)))
            bulk.insert_all(connection, [storing(hidden, held_exclusions(connection, [run_id]))])


def held_exclusions(connection: Connection, run_ids: Collection[int]) -> Windows:
    """What is excluded of these runs. No exclusion can change until the transaction ends."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("LOCK TABLE exclusions, exempt_runs IN SHARE MODE")
    return excluded_windows(connection, run_ids)


def recount_excluded(connection: Connection, *of_runs: ColumnElement[bool]) -> None:
    """SQL cannot look into a record, so its counts must be renewed whenever its run's exclusions change."""
    run_ids = connection.scalars(
        select(runs.c.id).where(runs.c.pruned > 0, *of_runs).order_by(runs.c.id)
    ).all()
    excluded = held_exclusions(connection, run_ids) if run_ids else {}
    query = select(*pruned_results.c["first_seq", "record", *_COUNTS])
    for run_id in run_ids:
        changed = [
            {"run": run_id, "seq": first_seq, **dict(zip(_COUNTS, new, strict=True))}
            for first_seq, record, *old in bulk.stream(connection, query.filter_by(run_id=run_id))
            if (new := _counts(list(unpack(record)), excluded.get(run_id))) != tuple(old)
        ]
        if changed:
            connection.execute(_RECOUNT, changed)


def records_of(connection: Connection, parts: Collection[Part]) -> dict[Part, list[bytes]]:
    return _of_parts(connection, parts, pruned_results.c.record)


def counted_by_part(
    connection: Connection, parts: Collection[Part], at_each_end: int | None = None
) -> dict[Part, list[PrunedResult]]:
    """As `counted`, for those of the parts that have records."""
    found = records_of(connection, parts)
    excluded = excluded_windows(connection, {run_id for run_id, _ in found})
    return {part: counted(some, excluded.get(part[0], ()), at_each_end) for part, some in found.items()}


def count_in(connection: Connection, parts: Collection[Part]) -> int:
    """How many outcomes of these parts were pruned, less those that are excluded."""
    left = pruned_results.c.outcomes - pruned_results.c.excluded_outcomes
    return sum(map(sum, _of_parts(connection, parts, left).values()))


def outcomes_in(
    connection: Connection, of_runs: ColumnElement[bool], window: Window, *, only_excluded: bool
) -> Counter[int]:
    """How many pruned outcomes of these runs are in the window, by run id."""
    run_ids = connection.scalars(select(runs.c.id).where(runs.c.pruned > 0, of_runs)).all()
    chosen, found = bulk.among(pruned_results.c.run_id, run_ids), Counter[int]()
    if window == Window():
        count = func.sum(pruned_results.c["excluded_outcomes" if only_excluded else "outcomes"])
        query = select(pruned_results.c.run_id, count).where(chosen).group_by(pruned_results.c.run_id)
        return Counter({run_id: int(some) for run_id, some in connection.execute(query) if some})
    excluded = excluded_windows(connection, run_ids)
    query = select(*pruned_results.c["run_id", "record"]).where(chosen, *window.meets(pruned_results))
    for run_id, record in bulk.stream(connection, query):
        for each in unpack(record):
            is_wanted = not only_excluded or each.is_in(excluded.get(run_id, ()))
            if is_wanted and each.status != "unfinished" and each.is_in([window]):
                found[run_id] += 1
    return found


def total(connection: Connection, *conditions: ColumnElement[bool]) -> int:
    """How many rows of `results` the records replaced."""
    return int(connection.scalar(select(func.sum(pruned_results.c.size)).where(*conditions)) or 0)


def _of_parts(
    connection: Connection, parts: Collection[Part], value: ColumnElement[Any]
) -> dict[Part, list[Any]]:
    """A value for each of their records."""
    query = select(*pruned_results.c["run_id", "problem_id"], value).where(
        bulk.among(pruned_results.c.run_id, {run_id for run_id, _ in parts}),
        bulk.among(pruned_results.c.problem_id + sql("0"), {problem_id for _, problem_id in parts}),
    )
    wanted, found = set(parts), defaultdict(list)
    for run_id, problem_id, each in bulk.stream(connection, query):
        if (run_id, problem_id) in wanted:
            found[run_id, problem_id].append(each)
    return dict(found)


def _counts(rows: Sequence[Row], excluded: Sequence[Window] | None) -> tuple[int | None, ...]:
    """In the order of `_COUNTS`."""
    outcomes = len(rows) - list(map(_status_of, rows)).count("unfinished")
    if not excluded:
        return outcomes, 0, 0, 0, max(map(received_us_of, rows))
    gone, received = Counter[str](), []
    for each in map(PrunedResult._make, rows):
        if each.is_in(excluded):
            gone[each.status] += 1
        else:
            received.append(each.received_us)
    failed = sum(gone[status] for status in FAILURES)
    return outcomes, gone.total() - gone["unfinished"], gone["ok"], failed, max(received, default=None)


def _named(run_id: int, seqs: Iterable[int]) -> tuple[ColumnElement[bool], ...]:
    return results.c.run_id == run_id, bulk.among(results.c.seq, seqs)


def _shortened(values: Sequence[Any], is_rising: bool) -> Sequence[Any]:
    """A column with one value throughout is stored as that value alone."""
    if values.count(values[0]) == len(values):
        return values[:1]
    if is_rising and None not in values:
        return list(map(sub, values, (0, *values)))
    return values


def _ends(values: list[Any], is_rising: bool, count: int) -> Iterable[Any]:
    """The first `count` and the last `count` of what `_restored` gives, which must be more."""
    if len(values) == 1:
        return repeat(values[0], 2 * count)
    if is_rising and None not in values:
        last = len(values) - count + 1
        return accumulate([*values[:count], sum(values[count:last]), *values[last:]])
    return values[:count] + values[-count:]


def _restored(values: list[Any], is_rising: bool, count: int) -> Iterable[Any]:
    if len(values) == 1:
        return repeat(values[0], count)
    return accumulate(values) if is_rising and None not in values else values
