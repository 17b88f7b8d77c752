"""Predicts configs for a look-up that has no winner. It reads a bounded part of the history."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import cache, partial
from typing import Any

import msgspec
from sqlalchemy import Connection, Executable, Select, bindparam, select, union

from tunebase._display.shapes import shape_of
from tunebase._heuristic.nearness import kind_of
from tunebase._heuristic.prediction import Prediction, predict
from tunebase._model.lookup import WinnersRequest
from tunebase._model.precedent import NOT_FAILURES, ConfigSlowdown, Precedent, slowdowns_of
from tunebase._model.records import JsonObject
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.excluded import exclusions_stamp
from tunebase_server.storage.db.identities import kernel_digest, problem_digest, read_key
from tunebase_server.storage.db.schema import (
    changes,
    environments,
    kernels,
    problem_summaries,
    problems,
    runs,
)
from tunebase_server.storage.winners.deciding import (
    DecidedProblem,
    WinnerTerms,
    decide,
    from_results,
    stored_configs,
    usable_summaries,
)
from tunebase_server.storage.winners.rulings import rulings_on
from tunebase_server.storage.winners.tallying import Pair, run_sizes

# Of each kind of history, only this many of the newest problems are compared.
_MOST_PROBLEMS = 200
_MOST_PAIRS = 5 * _MOST_PROBLEMS
# Farther problems are left out once the nearer ones have this many results.
_ENOUGH_RESULTS = 3000
# A problem with more than this is left out until it has summaries.
_MOST_RESULTS = 10_000
# Of a problem with more configs, only the fastest and the barred are read.
_MOST_CONFIGS = 500
_MOST_KEPT = 256
_FEWEST_SHAPES_FOR_A_MODEL = 32

# Given an environment's id, a kernel's, a shape, config hashes and the stamp of the exclusions:
# a fitted model's choice, if one is ready.
ModelChoice = Callable[[int, int, JsonObject, list[str], tuple[int, ...]], str | None]

_EVERY_CONFIG = WinnerTerms(of_every_config=True)
_decode = msgspec.json.decode


class StoredPrecedent(Precedent, kw_only=True):
    pair: Pair
    kernel_id: int


class Predictor:
    """Keeps the slowdowns that it has lately worked out, as the problems of one job share neighbours."""

    def __init__(self, database: Database, best_of: ModelChoice | None = None) -> None:
        self._database = database
        self._best_of = best_of
        self._kept: OrderedDict[Hashable, list[ConfigSlowdown]] = OrderedDict()
        self._keeping = threading.Lock()

    def predict(
        self, connection: Connection, asked: WinnersRequest, own: Collection[Pair], barred: Collection[str]
    ) -> Prediction:
        """`own` has the job's very problem, refreshed, if that has results."""
        excluded = set(barred)
        for _, each in decide(connection, own, _EVERY_CONFIG, refreshed=True) if own else ():
            excluded.update(each.hashes[c] for c, s in each.standings.items() if s.status not in NOT_FAILURES)
        precedents = precedents_of(connection, asked)

        def choose(nearest: StoredPrecedent, hashes: list[str]) -> str | None:
            history = nearest.pair[0], nearest.kernel_id
            shapes = sum((each.pair[0], each.kernel_id) == history for each in precedents)
            if self._best_of is None or shapes < _FEWEST_SHAPES_FOR_A_MODEL:
                return None
            shape = shape_of(asked.key, asked.specialization)
            return self._best_of(*history, shape, hashes, exclusions_stamp(connection))

        return predict(asked, precedents, partial(self.slowdowns, connection), excluded, choose)

    def slowdowns(
        self, connection: Connection, precedents: Sequence[StoredPrecedent]
    ) -> list[list[ConfigSlowdown]]:
        pairs = [each.pair for each in precedents]
        # A job does not wait for summaries to catch up, but uses none that holds a removed run.
        summarized = usable_summaries(connection, pairs, refreshed=True)
        for pair in _with_removals(connection, summarized):
            summarized.pop(pair, None)
        short = [pair for pair in pairs if pair not in summarized]
        sizes, ruled = (run_sizes(connection, short), rulings_on(connection, short)) if short else ({}, {})
        arrivals = _arrivals_us(connection, {run_id for some in sizes.values() for run_id in some})
        found: dict[Pair, list[ConfigSlowdown]] = {}
        stamps: dict[Pair, Hashable] = {}
        total, exclusions = 0, exclusions_stamp(connection)
        for pair in pairs:
            if total >= _ENOUGH_RESULTS:
                break
            if row := summarized.get(pair):
                terms = WinnerTerms(of_every_config=row.configs <= _MOST_CONFIGS, of_barred_configs=True)
                for _, decided in decide(connection, [pair], terms, refreshed=True):
                    found[pair] = _slowdowns(connection, decided)
                total += min(row.configs, _MOST_CONFIGS)
            elif pair in sizes and (size := sum(sizes[pair].values())) <= _MOST_RESULTS:
                of_runs = frozenset((*run, arrivals.get(run[0])) for run in sizes[pair].items())
                state = of_runs, frozenset(ruled[pair].items())
                stamps[pair] = self._database.epoch, exclusions, pair, state
                total += size
        with self._keeping:
            found |= {pair: self._kept[stamp] for pair, stamp in stamps.items() if stamp in self._kept}
        unread = {pair: sizes[pair] for pair in stamps if pair not in found}
        for pair, decided in from_results(connection, unread, _EVERY_CONFIG):
            found[pair] = _slowdowns(connection, decided)
            with self._keeping:
                self._kept[stamps[pair]] = found[pair]
                if len(self._kept) > _MOST_KEPT:
                    self._kept.popitem(last=False)
        return [found.get(pair, []) for pair in pairs]


def precedents_of(connection: Connection, asked: WinnersRequest) -> list[StoredPrecedent]:
    """The newest problems of the key, the revision, the name and the kind of kernel, in each environment."""
    revision, kind = kernel_digest(asked.kernel, asked.kernel_hash or None), kind_of(asked.kernel)
    values = {
        "key": problem_digest(revision, read_key(msgspec.json.encode(asked.key))),
        "revision": revision,
        "name": asked.kernel,
        "kind": f"{kind}%",
    }
    rows = connection.execute(_newest_problems(of_kind=bool(kind)), values)
    described = {
        number: (kernel_id, name, source_hash, _decode(key), _decode(specialization or "null"))
        for number, key, specialization, kernel_id, name, source_hash in rows
    }
    if not described:
        return []
    places = [
        select(*table.c["environment_id", "problem_id"]).where(bulk.among(table.c.problem_id, described))
        for table in (problem_summaries, changes)
    ]
    pairs = sorted(((row[0], row[1]) for row in connection.execute(union(*places))), key=lambda p: (-p[1], p))
    query = select(*environments.c["id", "device", "versions"])
    query = query.where(bulk.among(environments.c.id, {pair[0] for pair in pairs[:_MOST_PAIRS]}))
    where = {row.id: (row.device, _decode(row.versions)) for row in connection.execute(query)}
    names = "kernel_id", "kernel", "kernel_hash", "key", "specialization", "device", "versions"
    return [
        StoredPrecedent(pair=pair, **dict(zip(names, described[pair[1]] + where[pair[0]], strict=True)))
        for pair in pairs[:_MOST_PAIRS]
    ]


def _arrivals_us(connection: Connection, run_ids: Collection[int]) -> dict[int, int]:
    """They tell runs apart, since SQLite may give a deleted run's id to the next one."""
    query = select(*runs.c["id", "received_us"]).where(bulk.among(runs.c.id, run_ids))
    return dict(bulk.stream(connection, query)) if run_ids else {}


def _with_removals(connection: Connection, pairs: Collection[Pair]) -> set[Pair]:
    if not pairs:
        return set()
    query = select(*changes.c["environment_id", "problem_id"]).where(
        bulk.among(changes.c.problem_id, {problem_id for _, problem_id in pairs}), changes.c.is_removal
    )
    return set(map(tuple, connection.execute(query.distinct())))


@cache
def _newest_problems(*, of_kind: bool) -> Executable:
    is_own = kernels.c.digest == bindparam("revision")
    named = [kernels.c.name == bindparam("name"), *[kernels.c.name.like(bindparam("kind"))] * of_kind]
    conditions = [
        problems.c.key_digest == bindparam("key"),
        problems.c.kernel_id == select(kernels.c.id).where(is_own).correlate(None).scalar_subquery(),
        *(problems.c.kernel_id.in_(_newest(select(kernels.c.id).where(each, ~is_own))) for each in named),
    ]
    parts = [select(_newest(select(problems.c.id).where(each)).subquery()) for each in conditions]
    query = select(*problems.c["id", "key", "specialization", "kernel_id"], *kernels.c["name", "hash"])
    return query.where(kernels.c.id == problems.c.kernel_id, problems.c.id.in_(union(*parts)))


def _newest(ids: Select[Any]) -> Select[Any]:
    return ids.order_by(ids.selected_columns[0].desc()).limit(_MOST_PROBLEMS).correlate(None)


def _slowdowns(connection: Connection, decided: DecidedProblem) -> list[ConfigSlowdown]:
    texts = stored_configs(connection, decided.standings)
    return slowdowns_of(
        ((decided.hashes[c], _decode(texts[c]), each) for c, each in decided.standings.items()),
        decided.hashes[decided.winner.config_id] if decided.winner else None,
    )
