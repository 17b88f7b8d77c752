"""The route that says what has been measured of one problem."""

import uuid

from fastapi import APIRouter, Request, Response
from msgspec import Struct
from sqlalchemy import Connection

from tunebase._model.records import Device, JsonObject, Name, Run, Timing
from tunebase_server.http import examples
from tunebase_server.http.bodies import small_body
from tunebase_server.http.openapi import operation
from tunebase_server.services import authorized
from tunebase_server.storage.db.identities import environment_of
from tunebase_server.storage.reports.measurements import environment_id_of, measured_on

router = APIRouter(prefix="/v1", tags=["Queries"])


class StandingsRequest(Struct):
    """A problem, and the facts of a run that make its environment."""

    kernel: Name
    key: JsonObject
    kernel_hash: Name | None = None
    device: Device | None = None
    versions: dict[Name, Name | None] | None = None
    timing: Timing | None = None


class ConfigStanding(Struct):
    config: JsonObject
    config_hash: str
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
    led_a_run: bool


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
    return await services.answer(lambda connection: _standings(connection, question))


def _standings(connection: Connection, question: StandingsRequest) -> Standings:
    run = Run(id=uuid.uuid4(), device=question.device, versions=question.versions, timing=question.timing)
    environment_id = environment_id_of(connection, environment_of(run).digest)
    found = measured_on(connection, environment_id, question.kernel, question.kernel_hash, question.key)
    if not found:
        return Standings(None, False, [])
    listed = [
        ConfigStanding(
            config=t.config, config_hash=t.config_hash, led_a_run=t.led_a_run, **t.standing._asdict()
        )
        for t in found.configs
    ]
    return Standings(found.winner.config_hash if found.winner else None, found.confirmed, listed)
