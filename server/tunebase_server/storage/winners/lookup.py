"""Answers a tuner's question for the winners of its problem."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, select, union

from tunebase._model.bundle import Winner
from tunebase._model.identity import canonical_json, config_hash, device_identity, environment_versions
from tunebase._model.lookup import Winners, WinnersRequest
from tunebase._model.records import JsonObject
from tunebase._tuners.specialization import serves
from tunebase_server.analysis.winners.wider import outside_configs
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.identities import kernel_digest, problem_digest, read_key, read_specialization
from tunebase_server.storage.db.schema import (
    changes,
    configs,
    environments,
    problem_summaries,
    problems,
    winners,
)
from tunebase_server.storage.winners import misses
from tunebase_server.storage.winners.deciding import WinnerTerms, decide, stored_configs
from tunebase_server.storage.winners.predicting import Predictor
from tunebase_server.storage.winners.refresh import Refresher
from tunebase_server.storage.winners.rulings import banned_on_all_shapes
from tunebase_server.storage.winners.serving import MAY_BE_SWEPT, launch_timings
from tunebase_server.storage.winners.tallying import Pair, config_hashes

_decode = msgspec.json.decode


class WinnerSource(NamedTuple):
    """A stored problem in an environment, which may serve the job."""

    pair: Pair
    specialization: JsonObject | None
    environment: Any


class _SourceAnswer(NamedTuple):
    winner: Winner | None
    why: str = ""
    barred: Collection[str] = ()
    # The configs that are known not to be barred, whatever is banned on all shapes.
    cleared: Collection[str] = ()
    wrong: Collection[str] = ()  # barred for a wrong result


def problem_id_of(
    connection: Connection,
    kernel: str,
    revision: str | None,
    key: JsonObject,
    specialization: JsonObject | None = None,
) -> int | None:
    query = select(problems.c.id).filter_by(digest=_digest(kernel, revision, key, specialization))
    found: int | None = connection.scalar(query)
    return found


def answer_lookups(
    database: Database, refresher: Refresher, predictor: Predictor, questions: Sequence[WinnersRequest]
) -> list[bytes]:
    """Refresh once what the questions depend on, and answer each in JSON."""
    with database.reading() as connection:
        sources = [_sources(connection, asked) for asked in questions]
    refresher.refresh_pairs({source.pair for some in sources for source in some})
    with database.snapshot() as connection:
        answers = []
        for asked, own in zip(questions, sources, strict=True):
            answer = _look_up(connection, asked, own)
            if asked.predict and not answer.items:
                pairs = [source.pair for source in own]
                answer.predicted, answer.basis = predictor.predict(connection, asked, pairs, answer.barred)
            answers.append(msgspec.json.encode(answer))
        return answers


def _sources(connection: Connection, asked: WinnersRequest) -> list[WinnerSource]:
    """Where the answer may come from, the closest specialisation first."""
    of_key = select(*problems.c["id", "specialization"])
    of_key = of_key.filter_by(key_digest=_digest(asked.kernel, asked.kernel_hash, asked.key, None))
    stored = {row.id: _decode(row.specialization or "null") for row in connection.execute(of_key)}
    if asked.specialization is not None:
        stored = {each: found for each, found in stored.items() if serves(found, asked.specialization)}
    if not stored:
        return []
    identity = environments.c.device_identity
    parts = [
        select(table.c.problem_id, *environments.c["id", "label", "device", "versions", "timing"])
        .where(bulk.among(table.c.problem_id, stored), environments.c.id == table.c.environment_id)
        .where(identity.is_not(None) if asked.device is None else identity == device_identity(asked.device))
        for table in (problem_summaries, changes)
    ]
    versions = None if asked.versions is None else environment_versions(asked.versions)
    sources = [
        WinnerSource((row.id, row.problem_id), stored[row.problem_id], row)
        for row in connection.execute(union(*parts))
        if versions is None or _decode(row.versions) == versions
    ]
    return sorted(
        sources,
        key=lambda s: (s.environment.label, -len(s.specialization or ()), canonical_json(s.specialization)),
    )


def _look_up(connection: Connection, asked: WinnersRequest, sources: Sequence[WinnerSource]) -> Winners:
    """A winner for each environment."""
    by_environment: dict[int, list[WinnerSource]] = defaultdict(list)
    for source in sources:
        by_environment[source.pair[0]].append(source)
    candidates = (
        None if asked.candidates is None or not sources else _config_ids(connection, asked.candidates)
    )
    offers = []
    for group in by_environment.values():
        offers += _choose(asked, _offers(connection, asked, group, candidates))
    if items := [offer.winner for offer in offers if offer.winner]:
        return Winners(items)
    banned = banned_on_all_shapes(connection, asked.kernel, asked.kernel_hash or None, asked.device)
    barred = {each for offer in offers for each in offer.barred}
    barred |= banned.difference(*(offer.cleared for offer in offers))
    if asked.candidates is not None:
        barred.intersection_update(asked.candidates)
    return Winners([], offers[0].why if offers else misses.why_unknown(connection, asked), sorted(barred))


def _offers(
    connection: Connection,
    asked: WinnersRequest,
    sources: list[WinnerSource],
    candidates: dict[str, int] | None,
) -> list[tuple[WinnerSource, _SourceAnswer]]:
    """What one environment's problems have for the job.

    A config that was wrong under a looser specialisation, as in a sweep, is barred under the closer ones too.
    Their results come from tuners that check no output, and so cannot clear it.
    """
    made, wrong = [], set[str]()
    is_nested = asked.specialization is not None and len(sources) > 1
    for source in reversed(sources):
        allowed = candidates and {digest: each for digest, each in candidates.items() if digest not in wrong}
        if (offer := _offer(connection, asked, source, allowed, needs_bars=is_nested)) is None:
            continue
        if offer.winner is None or config_hash(offer.winner.config) in wrong:
            why = offer.why or "its winner gave a wrong result"
            offer = offer._replace(winner=None, why=why, barred=wrong.union(offer.barred))
        elif wrong:
            offer.winner.untried = [each for each in offer.winner.untried if each not in wrong]
            offer.winner.barred += wrong.intersection(asked.candidates or ()).difference(offer.winner.barred)
        made.append((source, offer))
        wrong.update(offer.wrong if is_nested else ())
    return made[::-1]


def _choose(asked: WinnersRequest, made: list[tuple[WinnerSource, _SourceAnswer]]) -> list[_SourceAnswer]:
    """Of one environment's offers, the one that serves, or else those that say why none does."""
    won = [offer.winner for _, offer in made if offer.winner]
    if asked.specialization is not None:
        # All of them serve, so one with as many members as the job's is the job's own.
        if made and len(made[0][0].specialization or ()) == len(asked.specialization):
            return [made[0][1]]
        barred: set[str] = set()
        for _, offer in made:
            # What a closer specialisation bars is not taken from a looser one.
            if offer.winner and config_hash(offer.winner.config) not in barred:
                return [offer]
            barred.update(offer.barred)
        return [offer for _, offer in made if not offer.winner]
    if not won:
        return [offer for _, offer in made]
    chosen = won[-1]  # That of the unknown specialisation, if it has one.
    chosen.specializations = {
        name: each.config
        for each in won
        if isinstance(name := (each.specialization or {}).get("helion"), str)
    }
    if chosen.specialization is None or len(won) == 1 or chosen.specializations:
        return [_SourceAnswer(chosen)]
    return [_SourceAnswer(None, f"it has winners for {len(won)} specialisations, and the request names none")]


def _offer(
    connection: Connection,
    asked: WinnersRequest,
    source: WinnerSource,
    candidates: dict[str, int] | None,
    *,
    needs_bars: bool,
) -> _SourceAnswer | None:
    """What one problem has for the job, or None if its runs were deleted."""
    summary = problem_summaries
    query = (
        select(*summary.c["has_selected", "algorithms"], configs.c.config)
        .add_columns(
            *winners.c["latency_ms", "hosts", "confirmed", "pinned"], MAY_BE_SWEPT.label("may_be_swept")
        )
        .select_from(summary.outerjoin(winners, misses.SAME_PAIR).outerjoin(configs))
        .where(summary.c.environment_id == source.pair[0], summary.c.problem_id == source.pair[1])
    )
    if (stored := connection.execute(query).first()) is None:
        return None
    environment = source.environment
    versions = _decode(environment.versions)
    is_whole = stored.has_selected or "helion" not in versions

    def winner(config: str, **members: Any) -> Winner:
        return Winner(
            kernel=asked.kernel,
            kernel_hash=asked.kernel_hash or None,
            key=asked.key,
            specialization=source.specialization,
            device=environment.device,
            versions=versions,
            timing=_decode(environment.timing),
            config=_decode(config),
            algorithms=_decode(stored.algorithms),
            **members,
        )

    is_proven = stored.config and (stored.pinned or (is_whole and max(stored.hosts, 1) >= asked.min_hosts))
    # A job that names no candidates is not given a config that only a sweep has added to them.
    swept = launch_timings(connection, [source.pair] if stored.may_be_swept and candidates is None else [])
    if is_proven and asked.candidates is None and not (needs_bars or swept):
        figures = {name: getattr(stored, name) for name in ("latency_ms", "confirmed", "pinned")}
        return _SourceAnswer(winner(stored.config, **figures))

    among = None if candidates is None else set(candidates.values())
    terms = WinnerTerms(among, asked.min_hosts, of_every_config=bool(swept), of_barred_configs=among is None)
    decided = dict(decide(connection, [source.pair], terms, refreshed=True)).get(source.pair)
    if decided is None:
        return None
    standings = decided.standings
    barred_ids = {config for config, standing in standings.items() if standing.barred}
    barred_ids.update(config for config, ruling in decided.ruled.items() if ruling.kind == "ban")
    barred = set(config_hashes(connection, barred_ids).values()) if barred_ids else set()
    wrong = {
        decided.hashes[c] for c, each in standings.items() if each.barred and each.status == "wrong_result"
    }
    choice = decided.winner
    if swept:
        own = standings.keys() - outside_configs(swept[source.pair], standings)
        choice = decided.among(own, asked.min_hosts).winner
    best = standings[choice.config_id] if choice else None
    if not (choice and best and (is_whole or best.ruling == "pin")):
        cleared = {decided.hashes[c] for c in decided.ruled.keys() & standings.keys()} - barred
        why = misses.why_no_winner(asked, is_whole, has_winner=bool(stored.config), has_bars=bool(barred))
        return _SourceAnswer(None, why, barred, cleared, wrong)
    known = barred.union(decided.hashes[c] for c, each in standings.items() if each.status != "unfinished")
    offered = list(dict.fromkeys(asked.candidates or ()))
    return _SourceAnswer(
        winner(
            stored_configs(connection, [choice.config_id])[choice.config_id],
            latency_ms=best.latency_ms,
            confirmed=choice.confirmed,
            pinned=best.ruling == "pin",
            untried=[each for each in offered if each not in known],
            barred=[each for each in offered if each in barred],
        ),
        wrong=wrong,
    )


def _config_ids(connection: Connection, hashes: Sequence[str]) -> dict[str, int]:
    query = select(configs.c.digest, configs.c.id)
    return {
        row.digest: row.id
        for chunk in bulk.chunks(hashes)
        for row in connection.execute(query.where(configs.c.digest.in_(chunk)))
    }


def _digest(kernel: str, revision: str | None, key: JsonObject, specialization: JsonObject | None) -> str:
    encode = msgspec.json.encode
    of_kernel = kernel_digest(kernel, revision or None)
    return problem_digest(of_kernel, read_key(encode(key)), read_specialization(encode(specialization)))
