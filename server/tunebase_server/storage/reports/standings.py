"""Writes out how each config stands on one problem."""

import os
import uuid
import weakref
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from operator import attrgetter
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated, cast

import msgspec
from msgspec import Meta, Raw, Struct

from tunebase._model.records import Device, JsonObject, Name, Run, Timing
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.identities import environment_of
from tunebase_server.storage.reports.measurements import environment_id_of
from tunebase_server.storage.winners.deciding import DecidedProblem, ranking
from tunebase_server.storage.winners.lookup import problem_id_of
from tunebase_server.storage.winners.refresh import Refresher
from tunebase_server.storage.winners.serving import swept_configs
from tunebase_server.storage.winners.summaries import RankedConfig

_BYTES_AT_ONCE = 2**20
_CONFIGS_AT_ONCE = 1000


class StandingsRequest(Struct):
    """A problem, and the facts of a run that make its environment."""

    kernel: Name
    key: JsonObject
    kernel_hash: Name | None = None
    device: Device | None = None
    versions: dict[Name, Name | None] | None = None
    timing: Timing | None = None
    specialization: JsonObject | None = None
    launch: (
        Annotated[
            Name, Meta(description="Only barred configs, and those that a sweep of this saved launch tried.")
        ]
        | None
    ) = None


class ConfigStanding(Struct):
    config: JsonObject
    config_hash: str
    led_a_run: bool
    status: str
    latency_ms: float | None
    screen_ms: float | None
    final_ms: float | None
    spread_ms: float | None
    margin_ms: float | None
    samples: int | None
    runs: int
    hosts: int
    checked: bool | None
    barred: bool
    finalist: bool
    ruling: str | None


_shown = attrgetter(*ConfigStanding.__struct_fields__[3:])


class Standings(Struct):
    winner: str | None
    confirmed: bool
    configs: list[ConfigStanding]


class LongAnswer:
    """JSON in a file, so that a slow client holds no memory or snapshot. Many may read it at once."""

    def __init__(self, file: IO[bytes]) -> None:
        file.flush()
        self.size, self._descriptor = file.tell(), os.dup(file.fileno())
        weakref.finalize(self, os.close, self._descriptor)

    def parts(self) -> Iterator[bytes]:
        for start in range(0, self.size, _BYTES_AT_ONCE):
            yield os.pread(self._descriptor, _BYTES_AT_ONCE, start)


def answer_standings(
    database: Database, refresher: Refresher, questions: Sequence[StandingsRequest]
) -> list[bytes | LongAnswer]:
    return [_answer(database, refresher, question) for question in questions]


def _answer(database: Database, refresher: Refresher, question: StandingsRequest) -> bytes | LongAnswer:
    run = Run(id=uuid.uuid4(), device=question.device, versions=question.versions, timing=question.timing)
    problem = question.kernel, question.kernel_hash, question.key, question.specialization
    with database.reading() as connection:
        environment_id = environment_id_of(connection, environment_of(run).digest)
        problem_id = problem_id_of(connection, *problem)
    if not (environment_id and problem_id):
        return msgspec.json.encode(Standings(None, False, []))
    refresher.refresh_pairs([(environment_id, problem_id)])
    with SpooledTemporaryFile(_BYTES_AT_ONCE) as file, database.snapshot() as connection:
        found, ranked = ranking(connection, (environment_id, problem_id))
        if question.launch is not None:
            swept = swept_configs(connection, (environment_id, problem_id), question.launch)
            ranked = (row for row in ranked if row[0] in swept or row[2].barred)
        _write(file, found, ranked)
        if file.tell() > _BYTES_AT_ONCE:
            return LongAnswer(file)
        file.seek(0)
        return file.read()


def _write(file: IO[bytes], found: DecidedProblem | None, ranked: Iterable[RankedConfig]) -> None:
    head = Standings(None, False, [])
    if found and found.winner:
        head = Standings(found.hashes[found.winner.config_id], found.winner.confirmed, [])
    file.write(msgspec.json.encode(head).removesuffix(b"]}"))
    leaders = found.led_a_run if found else ()
    listed = (
        ConfigStanding(cast(JsonObject, Raw(text)), digest, config in leaders, *_shown(standing))
        for config, digest, standing, text in ranked
    )
    separator = b""
    while some := list(islice(listed, _CONFIGS_AT_ONCE)):
        file.write(separator + msgspec.json.encode(some)[1:-1])
        separator = b","
    file.write(b"]}")
