"""Reads the winners that some runs give, with as little work as each question allows.

A stored winner costs no result at all. A shortlist needs one quick pass over the latencies. Only the standing
of every config needs each result in full.
"""

from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import Any

import msgspec
from sqlalchemy import Connection, Select, exists, func, select
from sqlalchemy import literal_column as sql

from tunebase_server.analysis.measured import MeasuredConfig, MeasuredProblem
from tunebase_server.analysis.winners.standing import ConfigSummary
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.excluded import Counted
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.db.schema import (
    changes,
    configs,
    kernels,
    problems,
    results,
    run_problems,
    runs,
    winners,
)
from tunebase_server.storage.reports.measurements import Pair, environments_by_id, measured_from
from tunebase_server.storage.reports.reader import ResultReader, RunPart
from tunebase_server.storage.winners.deciding import (
    DecidedProblem,
    WinnerTerms,
    decide,
    from_results,
    usable_summaries,
)

_STORED = select(
    *winners.c["environment_id", "problem_id", "latency_ms", "runs", "hosts", "confirmed"],
    *problems.c["key", "specialization"],
    *kernels.c["name", "hash"],
    *configs.c["config", "digest"],
).select_from(winners.join(problems).join(kernels).join(configs))


class SideReader:
    """A side is some runs of each problem, and its winners come from those runs alone."""

    def __init__(
        self, connection: Connection, reader: ResultReader, parts: Mapping[Pair, list[RunPart]]
    ) -> None:
        self._connection, self._reader, self._parts = connection, reader, parts
        self._counted = Counted.of(connection)
        self._whole = self._with_all_their_runs()
        self._summarized = usable_summaries(connection, self._whole, refreshed=False).keys()
        self._taken: dict[Pair, dict[int, int]] = {}

    def stored(self) -> dict[Pair, MeasuredProblem]:
        """The problems whose stored winner is this side's, is up to date and has a timing.

        Each has only that config, with no noise, and with its latency as a screen though it may be a final.
        """
        problem_ids = {problem_id for _, problem_id in self._whole}
        behind = select(*changes.c["environment_id", "problem_id"]).distinct()
        behind = behind.where(bulk.among(changes.c.problem_id, problem_ids))
        current = self._whole - set(bulk.stream(self._connection, behind))
        query = _STORED.where(bulk.among(winners.c.problem_id, problem_ids), winners.c.latency_ms > 0)
        rows = [row for row in bulk.stream(self._connection, query) if row[:2] in current]
        facts = environments_by_id(self._connection, {row[0] for row in rows})
        decode = cache(msgspec.json.decode)
        found = {}
        for place, problem_id, ms, runs_, hosts, confirmed, key, special, *kernel, config, digest in rows:
            standing = ConfigSummary(
                "ok", ms, ms, None, None, None, None, runs_, hosts, None, False, False, None
            )
            winner = MeasuredConfig(decode(config), digest, standing, led_a_run=True, baseline=None)
            found[place, problem_id] = MeasuredProblem(
                problem_id=problem_id,
                kernel=kernel[0],
                kernel_hash=kernel[1],
                key=decode(key),
                environment=facts[place],
                configs=[winner],
                winner=winner,
                confirmed=bool(confirmed),
                specialization=decode(special or "null"),
            )
        return found

    def with_finals(self, pairs: Collection[Pair]) -> set[Pair]:
        """Those that hold a final, or may do so among their pruned results."""
        return self._with_unusual(pairs, Filters({"stage": ["final"]}))

    def with_wrong_results(self, pairs: Collection[Pair]) -> set[Pair]:
        """Those that hold a wrong result, or may do so among their pruned results."""
        run_ids = {part.run_id for pair in pairs for part in self._parts[pair]}
        query = select(*run_problems.c["run_id", "problem_id"])
        query = query.where(run_problems.c.failed > 0, bulk.among(run_problems.c.run_id, run_ids))
        failed = set(bulk.stream(self._connection, query))
        failing = [pair for pair in pairs if any(part.key in failed for part in self._parts[pair])]
        return self._with_unusual(failing, Filters({"status": ["wrong_result"]}))

    def take(self, pair: Pair) -> bool:
        """Charge a problem to the budget, and say if it fits. One with summaries costs nothing."""
        if pair in self._summarized or pair in self._taken:
            return True
        if taken := self._reader.take(self._parts[pair]):
            self._taken[pair] = {part.run_id: part.results for part in taken}
        return bool(taken)

    def decided(self, pairs: Iterable[Pair], terms: WinnerTerms) -> dict[Pair, DecidedProblem]:
        """Of problems that were taken."""
        ordered = sorted(set(pairs))
        long = [pair for pair in ordered if pair in self._summarized]
        found = dict(decide(self._connection, long, terms, refreshed=False)) if long else {}
        sizes = {pair: self._taken[pair] for pair in ordered if pair not in found}
        return found | dict(from_results(self._connection, sizes, terms))

    def in_full(self, pairs: Iterable[Pair]) -> dict[Pair, MeasuredProblem]:
        """Problems that were taken, with the standing of every config."""
        return measured_from(self._connection, self.decided(pairs, WinnerTerms(of_every_config=True)))

    def may_have_configs_that(self, pair: Pair, other: "SideReader", lacks_in: Pair) -> bool:
        """False only if the other side has tried every config that this one timed."""
        if pair not in self._taken or lacks_in not in other._taken:
            return True
        if self._pruned(self._taken[pair]):
            return True
        timed = self._configs(pair).where(results.c.status.concat("") == "ok")
        tried = other._configs(lacks_in).where(results.c.status.concat("").not_in(("skipped", "unfinished")))
        return bool(self._connection.scalar(select(exists(timed.except_(tried)))))

    def _with_unusual(self, pairs: Collection[Pair], wanted: Filters) -> set[Pair]:
        """Finals and failures each have a small index, so this reads no other result."""
        of_runs = {part.run_id: part.environment_id for pair in pairs for part in self._parts[pair]}
        query = select(*results.c["run_id", "problem_id"]).distinct()
        query = query.where(*wanted.of_results(), bulk.among(results.c.run_id, of_runs))
        found = {(of_runs[run], problem) for run, problem in bulk.stream(self._connection, query)}
        pruned = self._pruned(of_runs)
        return {p for p in pairs if p in found or any(part.run_id in pruned for part in self._parts[p])}

    def _configs(self, pair: Pair) -> Select[Any]:
        return select(results.c.config_id).where(
            results.c.problem_id == pair[1],
            bulk.among(results.c.run_id + sql("0"), self._taken[pair]),
            *self._counted.results(),
        )

    def _pruned(self, run_ids: Iterable[int]) -> set[int]:
        query = select(runs.c.id).where(bulk.among(runs.c.id, run_ids), runs.c.pruned > 0)
        return set(self._connection.scalars(query))

    def _with_all_their_runs(self) -> set[Pair]:
        pair = runs.c.environment_id, run_problems.c.problem_id
        query = select(*pair, func.count()).where(
            runs.c.id == run_problems.c.run_id,
            bulk.among(run_problems.c.problem_id, {problem_id for _, problem_id in self._parts}),
            self._counted.total("outcomes") > 0,
            *self._counted.run_problems(),
        )
        counts = bulk.stream(self._connection, query.group_by(*pair))
        return {row[:2] for row in counts if row[2] == len(self._parts.get(row[:2], ()))}
