"""The route that says what has been measured of one problem."""

import uuid
from collections.abc import Iterable, Iterator
from itertools import islice
from operator import attrgetter
from tempfile import SpooledTemporaryFile
from typing import IO, cast

import msgspec
from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from msgspec import Raw, Struct

from tunebase._model.records import Device, JsonObject, Name, Run, Timing
from tunebase_server.http import examples
from tunebase_server.http.bodies import small_body
from tunebase_server.http.openapi import operation
from tunebase_server.services import Services, authorized
from tunebase_server.storage.db.identities import environment_of
from tunebase_server.storage.reports.measurements import environment_id_of
from tunebase_server.storage.winners.deciding import DecidedProblem, ranking
from tunebase_server.storage.winners.lookup import problem_id_of
from tunebase_server.storage.winners.summaries import RankedConfig

router = APIRouter(prefix="/v1", tags=["Queries"])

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


@router.post(
    "/standings",
    **operation(
        "read",
        Standings,
        {"winner": None, "confirmed": False, "configs": []},
        body=(StandingsRequest, examples.QUESTIONS),
    ),
)
async def read_standings(request: Request) -> Response:
    """How each config stands on exactly one problem in one environment, fastest first."""
    services = await authorized(request, "read")
    question = await small_body(request, StandingsRequest)
    answer, size = await services.on_reader(lambda: _written(services, question))
    if size <= _BYTES_AT_ONCE:
        with answer:
            return Response(answer.read(), media_type="application/json")
    return StreamingResponse(
        _parts(answer), headers={"Content-Length": str(size)}, media_type="application/json"
    )


def _written(services: Services, question: StandingsRequest) -> tuple[IO[bytes], int]:
    """The answer and its size. A long one waits in a file, so a slow client holds no memory or snapshot."""
    run = Run(id=uuid.uuid4(), device=question.device, versions=question.versions, timing=question.timing)
    problem = question.kernel, question.kernel_hash, question.key, question.specialization
    with services.database.reading() as connection:
        environment_id = environment_id_of(connection, environment_of(run).digest)
        problem_id = problem_id_of(connection, *problem)
    file = SpooledTemporaryFile(_BYTES_AT_ONCE)  # noqa: SIM115
    if environment_id and problem_id:
        services.refresher.refresh_pairs([(environment_id, problem_id)])
        with services.database.snapshot() as connection:
            _write(file, *ranking(connection, (environment_id, problem_id)))
    else:
        _write(file, None, ())
    size = file.tell()
    file.seek(0)
    return file, size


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


def _parts(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while part := file.read(_BYTES_AT_ONCE):
            yield part
