"""The one reader of standings and winners. It takes a problem's summaries if it has any, or else its results.

The connection must hold one snapshot.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, exists, select

from tunebase_server.analysis.winners.standing import ConfigSummary, standing_of
from tunebase_server.analysis.winners.winner import RunOutline, WinnerDecision, leaders, recent, winner_of
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.schema import changes, configs, problem_summaries
from tunebase_server.storage.winners import summaries
from tunebase_server.storage.winners.rulings import rulings_on
from tunebase_server.storage.winners.summaries import RankedConfig, Rulings
from tunebase_server.storage.winners.tallying import Pair, ResultTallier, RunSizes, config_hashes, run_sizes

# Problems are decided together, for fewer queries, until they hold this many results.
_MOST_RESULTS_HELD = 100_000


class WinnerTerms(NamedTuple):
    """What narrows the choice of a winner, and which standings are wanted besides those it depends on."""

    among: Collection[int] | None = None
    min_hosts: int = 1
    of_every_config: bool = False
    of_barred_configs: bool = False
    also: Mapping[Pair, Collection[int]] = {}


class DecidedProblem(NamedTuple):
    """The winner of one problem in one environment. Standings, hashes and rulings are by config id."""

    winner: WinnerDecision | None
    standings: dict[int, ConfigSummary]
    hashes: dict[int, str]
    ruled: Rulings
    led_a_run: set[int]
    outlines: Sequence[RunOutline]
    timed_configs: int

    def among(self, config_ids: Collection[int], min_hosts: int) -> "DecidedProblem":
        """With the best of some configs as its winner. It must have the standing of every config."""
        latest = recent(self.outlines)
        return self._replace(
            winner=winner_of(self.standings, self.hashes, latest, self.led_a_run, config_ids, min_hosts)
        )


def decide(
    connection: Connection, pairs: Collection[Pair], terms: WinnerTerms, *, refreshed: bool
) -> Iterator[tuple[Pair, DecidedProblem]]:
    """Summaries that lag behind the results are used only if the caller has just `refreshed` them."""
    stored = usable_summaries(connection, pairs, refreshed=refreshed)
    for pair, row in stored.items():
        yield pair, from_summaries(connection, pair, summaries.decode_outlines(row.runs), row.configs, terms)
    if others := [pair for pair in pairs if pair not in stored]:
        yield from from_results(connection, run_sizes(connection, others), terms)


def decide_problems(
    connection: Connection, pairs: Collection[Pair], run_ids: set[int] | None
) -> Iterator[tuple[Pair, DecidedProblem]]:
    """For reports: with the standing of every config, from all their runs or only some."""
    terms = WinnerTerms(of_every_config=True)
    if run_ids is None:
        return decide(connection, pairs, terms, refreshed=False)
    sizes = {
        pair: {run_id: size for run_id, size in of_pair.items() if run_id in run_ids}
        for pair, of_pair in run_sizes(connection, pairs).items()
    }
    return from_results(connection, {pair: some for pair, some in sizes.items() if some}, terms)


def usable_summaries(connection: Connection, pairs: Collection[Pair], *, refreshed: bool) -> dict[Pair, Any]:
    table = problem_summaries
    query = table.select().where(
        bulk.among(table.c.problem_id, {problem_id for _, problem_id in pairs}),
        bulk.among(table.c.environment_id, {environment_id for environment_id, _ in pairs}),
        table.c.runs.is_not(None),
        table.c.whole_after.is_(None),
    )
    if not refreshed:
        same = changes.c.problem_id == table.c.problem_id, changes.c.environment_id == table.c.environment_id
        query = query.where(~exists().where(*same, changes.c.run_id.is_not(None)))
    rows = {(row.environment_id, row.problem_id): row for row in connection.execute(query)}
    return {pair: rows[pair] for pair in pairs if pair in rows}


def ranking(connection: Connection, pair: Pair) -> tuple[DecidedProblem | None, Iterable[RankedConfig]]:
    """A refreshed pair's winner, and all its configs, fastest first. Those of a long history are streamed."""
    is_long = bool(usable_summaries(connection, [pair], refreshed=True))
    found = dict(decide(connection, [pair], WinnerTerms(of_every_config=not is_long), refreshed=True)).get(
        pair
    )
    if found is None:
        return None, ()
    if is_long:
        return found, summaries.ranked(connection, pair, found.ruled)
    texts = stored_configs(connection, found.standings)
    rows = [(config, found.hashes[config], each, texts[config]) for config, each in found.standings.items()]
    return found, sorted(rows, key=lambda row: (row[2].latency_ms is None, row[2].latency_ms or 0, row[1]))


def from_summaries(
    connection: Connection, pair: Pair, outlines: list[RunOutline], timed_configs: int, terms: WinnerTerms
) -> DecidedProblem:
    ruled = rulings_on(connection, [pair])[pair]
    barred = summaries.barred(connection, pair, timed=not terms.of_barred_configs)
    wanted = None
    if not terms.of_every_config:
        wanted = {*ruled, *(config for outline in outlines for config in outline.baselines)}
        wanted.update(barred if terms.of_barred_configs else (), terms.also.get(pair, ()))
        among = terms.among
        wanted.update(
            summaries.shortlist(connection, pair, ruled, terms.min_hosts) if among is None else among
        )
    rows = list(summaries.standings(connection, pair, ruled, wanted))
    standings, hashes = {row[0]: row[2] for row in rows}, {row[0]: row[1] for row in rows}
    return _decided(standings, hashes, ruled, barred - standings.keys(), outlines, timed_configs, terms)


def from_results(
    connection: Connection, sizes: RunSizes, terms: WinnerTerms
) -> Iterator[tuple[Pair, DecidedProblem]]:
    for chunk in _by_size(sizes):
        tallier, ruled = ResultTallier(connection, chunk), rulings_on(connection, chunk)
        wanted = None
        if not terms.of_every_config:
            wanted = {pair: each.shortlist(ruled[pair]) for pair, each in tallier.shortlisters.items()}
            for pair, listed in wanted.items():
                listed.update(terms.among or (), terms.also.get(pair, ()))
                if 1 < terms.min_hosts <= tallier.hosts(pair):
                    listed.update(tallier.shortlisters[pair].latencies)
        tallies = tallier.tallies(wanted)
        hashes = config_hashes(connection, {config for of_pair in tallies.values() for config in of_pair})
        for pair, of_pair in tallies.items():
            standings = {
                config: standing_of(some, ruled[pair].get(config)) for config, some in of_pair.items()
            }
            outlines, timed = list(tallier.outlines[pair].values()), len(tallier.shortlisters[pair].latencies)
            yield pair, _decided(standings, hashes, ruled[pair], set(), outlines, timed, terms)


def stored_configs(connection: Connection, config_ids: Iterable[int]) -> dict[int, str]:
    query = select(configs.c.id, configs.c.config).where(bulk.among(configs.c.id, config_ids))
    return {row.id: row.config for row in connection.execute(query)}


def _decided(
    standings: dict[int, ConfigSummary],
    hashes: dict[int, str],
    ruled: Rulings,
    also_barred: set[int],
    outlines: list[RunOutline],
    timed_configs: int,
    terms: WinnerTerms,
) -> DecidedProblem:
    latest = recent(outlines)
    led_a_run = leaders(latest, also_barred.union(c for c, standing in standings.items() if standing.barred))
    winner = winner_of(standings, hashes, latest, led_a_run, terms.among, terms.min_hosts)
    return DecidedProblem(winner, standings, hashes, ruled, led_a_run, outlines, timed_configs)


def _by_size(sizes: RunSizes) -> Iterator[RunSizes]:
    chunk, held = {}, 0
    for pair, of_pair in sizes.items():
        chunk[pair] = of_pair
        if (held := held + sum(of_pair.values())) >= _MOST_RESULTS_HELD:
            yield chunk
            chunk, held = {}, 0
    if chunk:
        yield chunk
