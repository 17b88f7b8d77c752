"""Reads results, raw and pruned alike, and tallies them by run and config."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property
from heapq import merge
from itertools import chain, groupby
from operator import attrgetter, itemgetter
from typing import Any

import msgspec
from sqlalchemy import Connection, Select, case, func, select
from sqlalchemy import literal_column as sql

from tunebase_server.analysis.winners.shortlist import Shortlister, TimingRow
from tunebase_server.analysis.winners.tally import BARS, RunTally, StoredResult, TalliedRun, tally_of
from tunebase_server.analysis.winners.winner import RunOutline
from tunebase_server.storage.db import bulk, pruned
from tunebase_server.storage.db.excluded import Condition, Counted, excluded_windows
from tunebase_server.storage.db.pruned import PrunedResult
from tunebase_server.storage.db.schema import configs, pruned_results, results, run_problems, runs

# An environment's id and a problem's.
Pair = tuple[int, int]
# By pair, how many results each of its runs has.
RunSizes = Mapping[Pair, Mapping[int, int]]

_MOST_RESULTS_SORTED = 100_000
# Makes one number of a problem and a config, for a list of pairs.
_PAIRING = 1_000_003

_IS_USUAL = (
    (results.c.status == sql("'ok'")) & (results.c.stage == sql("'screen'")) & results.c.baseline.is_(None)
)
_MARKS = results.c.status + " " + results.c.stage + " " + func.coalesce(results.c.baseline, "")
_BEARS_ON_WINNERS = ("ok", *BARS, "selected")
_TIMINGS = select(
    *results.c["problem_id", "run_id", "config_id", "latency_ms"], case((~_IS_USUAL, _MARKS))
).where(results.c.status.in_(_BEARS_ON_WINNERS))
_DETAILS = select(*results.c["problem_id", "run_id", "config_id"], *results.c[StoredResult._fields])
_RUNS = select(
    *runs.c["id", "uuid", "environment_id", "host", "shard", "algorithm", "pruned"],
    func.coalesce(runs.c.started_us, 0).label("started_us"),
    case((runs.c.facts.contains('"selected"'), runs.c.facts)).label("facts"),
)

# Given a problem, a run and its pruned results: the rows that a query would have read, each with its seq.
_AsRows = Callable[[int, int, list[PrunedResult]], list[tuple[Any, ...]]]
_details_of = attrgetter("config_id", *StoredResult._fields, "seq")


class _SearchFacts(msgspec.Struct):
    selected: Any = None


class ResultTallier:
    """Reads some runs of some pairs: latencies alone for `shortlisters`, and whole results for `tallies`.

    Either of those also fills in the configs of `outlines`.
    """

    def __init__(self, connection: Connection, sizes: RunSizes) -> None:
        self._connection = connection
        run_ids = {run_id for of_pair in sizes.values() for run_id in of_pair}
        problem_ids = {problem_id for _, problem_id in sizes}
        self._rows = {run.id: run for run in connection.execute(_RUNS.where(bulk.among(runs.c.id, run_ids)))}
        self._runs = {
            run.id: TalliedRun(run.id, run.host, run.started_us, zlib.crc32(run.uuid.encode()))
            for run in self._rows.values()
        }
        finished = {run.id for run in self._rows.values() if run.facts and _has_selected(run.facts)}
        self.outlines = {
            pair: {
                run.id: RunOutline(
                    run.id, (run.started_us, run.lot), [], self._rows[run.id].algorithm, run.id in finished
                )
                for run in map(self._runs.__getitem__, of_pair)
            }
            for pair, of_pair in sizes.items()
        }
        self._by_run = _is_quicker_by_run(connection, sizes, run_ids)
        # Lists, not joins, which Postgres plans badly until it has statistics. `+ 0` rules an index out.
        problem, run_id = results.c.problem_id, results.c.run_id
        self._excluded = excluded_windows(connection, run_ids)
        self._chosen = (
            bulk.among(problem + sql("0") if self._by_run else problem, problem_ids),
            bulk.among(run_id if self._by_run or len(problem_ids) == 1 else run_id + sql("0"), run_ids),
            *Counted(bool(self._excluded)).results(),
        )
        self._records: dict[pruned.Part, list[bytes]] = {}
        if pruned_runs := [run.id for run in self._rows.values() if run.pruned]:
            self._records = pruned.records(
                connection,
                bulk.among(pruned_results.c.problem_id, problem_ids),
                bulk.among(
                    pruned_results.c.run_id + sql("0") if len(problem_ids) > 1 else pruned_results.c.run_id,
                    pruned_runs,
                ),
            )

    @cached_property
    def shortlisters(self) -> dict[Pair, Shortlister]:
        found = {pair: Shortlister() for pair in self.outlines}
        for pair, run_id, rows in self._parts(_TIMINGS, _pruned_timings):
            self._outline(found[pair], pair, run_id, rows)
        return found

    def hosts(self, pair: Pair) -> int:
        return len({self._runs[run_id].host for run_id in self.outlines[pair]})

    def tallies(self, wanted: Mapping[Pair, Collection[int]] | None) -> dict[Pair, dict[int, list[RunTally]]]:
        """By pair and config: of the wanted configs, or of all."""
        query = _DETAILS
        if wanted is None:  # The same rows serve the shortlisters, which saves a second reading.
            self.shortlisters = {pair: Shortlister() for pair in self.outlines}
        else:
            listed = ((pair[1], config) for pair, some in wanted.items() for config in some)
            query = query.where(among_configs(listed))
        shortlisters = self.shortlisters
        found: dict[Pair, dict[int, list[RunTally]]] = {pair: defaultdict(list) for pair in self.outlines}

        def as_details(problem_id: int, run_id: int, some: list[PrunedResult]) -> list[tuple[Any, ...]]:
            if wanted is not None:
                of_pair = wanted[self._rows[run_id].environment_id, problem_id]
                some = [each for each in some if each.config_id in of_pair]
            return [(problem_id, run_id, *_details_of(each)) for each in some]

        for pair, run_id, rows in self._parts(query, as_details):
            if wanted is None:
                rows = list(rows)
                self._outline(shortlisters[pair], pair, run_id, _timings_in(rows))
            by_config: dict[int, list[StoredResult]] = defaultdict(list)
            for row in rows:
                by_config[row[2]].append(tuple.__new__(StoredResult, row[3:]))
            run, has_finals = self._runs[run_id], run_id in shortlisters[pair].runs_with_finals
            tallies = found[pair]
            for config, details in by_config.items():
                if wanted is None or config in wanted[pair]:
                    tallies[config].append(tally_of(run, details, has_finals))
        return found

    def _outline(self, shortlister: Shortlister, pair: Pair, run_id: int, rows: Iterable[TimingRow]) -> None:
        shortlister.add_run(self.outlines[pair][run_id], rows, self._rows[run_id].shard is not None)

    def _parts(self, query: Select[Any], as_rows: _AsRows) -> Iterator[tuple[Pair, int, Iterable[Any]]]:
        """The query's rows for each run on each pair, in the order of their seq."""
        parts = self._with_pruned(query, as_rows) if self._records else self._raw(query)
        for (problem_id, run_id), part in parts:
            if self._is_wanted(problem_id, run_id):
                yield (self._rows[run_id].environment_id, problem_id), run_id, part

    def _is_wanted(self, problem_id: int, run_id: int) -> bool:
        return run_id in self.outlines.get((self._rows[run_id].environment_id, problem_id), ())

    def _with_pruned(self, query: Select[Any], as_rows: _AsRows) -> Iterator[tuple[Any, Iterable[Any]]]:
        """The very rows, in the very order, that `_raw` gave before any were pruned."""
        order = itemgetter(1, 0) if self._by_run else itemgetter(0, 1)
        raw = ((key, list(rows)) for key, rows in self._raw(query.add_columns(results.c.seq)))
        keys = [(problem, run) for run, problem in self._records if self._is_wanted(problem, run)]
        unpacked = (
            (
                (problem, run),
                as_rows(
                    problem, run, pruned.counted(self._records[run, problem], self._excluded.get(run, ()))
                ),
            )
            for problem, run in sorted(keys, key=order)
        )
        for key, both in groupby(merge(raw, unpacked, key=lambda part: order(part[0])), itemgetter(0)):
            if rows := sorted(chain.from_iterable(some for _, some in both), key=itemgetter(-1)):
                yield key, map(itemgetter(slice(-1)), rows)

    def _raw(self, query: Select[Any]) -> Iterator[tuple[Any, Iterable[Any]]]:
        """By problem and run."""
        query = query.where(*self._chosen)
        rows: Iterator[Any]
        if self._by_run:
            rows = bulk.stream(self._connection, query.order_by(*results.c["run_id", "seq"]))
            of_runs = groupby(rows, itemgetter(1))
            rows = chain.from_iterable(sorted(of_run, key=itemgetter(0)) for _, of_run in of_runs)
        else:
            rows = bulk.stream(self._connection, query.order_by(*results.c["problem_id", "run_id", "seq"]))
        return groupby(rows, itemgetter(0, 1))


def run_sizes(
    connection: Connection, pairs: Collection[Pair], run_ids: Collection[int] | None = None
) -> dict[Pair, dict[int, int]]:
    """The runs of those pairs that have any. A run whose results are all excluded is left out."""
    query = select(runs.c.environment_id, *run_problems.c["problem_id", "run_id", "outcomes"]).where(
        runs.c.id == run_problems.c.run_id,
        bulk.among(run_problems.c.problem_id, {problem_id for _, problem_id in pairs}),
        bulk.among(runs.c.environment_id + sql("0"), {environment_id for environment_id, _ in pairs}),
        *([] if run_ids is None else [bulk.among(run_problems.c.run_id, run_ids)]),
        *Counted.of(connection).run_problems(among_few=True),
    )
    sizes: dict[Pair, dict[int, int]] = defaultdict(dict)
    for environment_id, problem_id, run_id, size in bulk.stream(connection, query):
        sizes[environment_id, problem_id][run_id] = size
    return {pair: sizes[pair] for pair in pairs if pair in sizes}


def among_configs(listed: Iterable[tuple[int, int]]) -> Condition:
    """On `results`, given the ids of problems and configs. The caller must allow for a rare false match."""
    paired = results.c.problem_id * sql(str(_PAIRING)) + results.c.config_id
    return bulk.among(paired, {problem_id * _PAIRING + config_id for problem_id, config_id in listed})


def config_hashes(connection: Connection, config_ids: Iterable[int]) -> dict[int, str]:
    query = select(configs.c.id, configs.c.digest).where(bulk.among(configs.c.id, config_ids))
    return dict(bulk.stream(connection, query))


def _marks(status: str, stage: str, baseline: str | None) -> str | None:
    """The last column of `_TIMINGS`, for a result that has been read already."""
    is_usual = status == "ok" and stage == "screen" and not baseline
    return None if is_usual else f"{status} {stage} {baseline or ''}"


def _timings_in(details: Iterable[Any]) -> list[TimingRow]:
    """What `_TIMINGS` reads of the results that `_DETAILS` gave."""
    return [
        (problem_id, run_id, config_id, latency_ms, _marks(status, stage, baseline))
        for problem_id, run_id, config_id, status, stage, latency_ms, _, _, _, baseline, _, _ in details
        if status in _BEARS_ON_WINNERS
    ]


def _pruned_timings(problem_id: int, run_id: int, some: list[PrunedResult]) -> list[tuple[Any, ...]]:
    """As `_TIMINGS` reads raw results."""
    return [
        (problem_id, run_id, config_id, latency_ms, _marks(status, stage, baseline), seq)
        for seq, config_id, status, stage, latency_ms, _, _, _, baseline, _, _, _ in some
        if status in _BEARS_ON_WINNERS
    ]


def _has_selected(facts: str) -> bool:
    return msgspec.json.decode(facts, type=_SearchFacts).selected is not None


def _is_quicker_by_run(connection: Connection, sizes: RunSizes, run_ids: Iterable[int]) -> bool:
    """SQLite keeps results in the order of their runs, and reads them there twice as fast as by an index."""
    if connection.dialect.name != "sqlite":
        return False
    total = select(func.total(run_problems.c.outcomes)).where(bulk.among(run_problems.c.run_id, run_ids))
    wanted = sum(sum(of_pair.values()) for of_pair in sizes.values())
    return bool(connection.execute(total).scalar_one() < 2 * min(wanted, _MOST_RESULTS_SORTED))
