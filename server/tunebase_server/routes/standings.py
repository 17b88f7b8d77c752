"""The route that says what has been measured of one problem."""

import asyncio
import uuid

import msgspec
from fastapi import APIRouter, Request, Response
from msgspec import Struct
from sqlalchemy import Connection, select

from tunebase._model.records import Device, JsonObject, Name, Run, Timing
from tunebase_server.http.bodies import small_body
from tunebase_server.http.responses import json_response
from tunebase_server.routes import examples
from tunebase_server.routes.openapi import operation, schema_of
from tunebase_server.services import authorized
from tunebase_server.storage.db.identities import environment_of, kernel_digest, problem_digest, read_key
from tunebase_server.storage.db.schema import environments, problems
from tunebase_server.storage.reports.measurements import measured

router = APIRouter(prefix="/v1", tags=["Queries"])


class Question(Struct):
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
        schema_of(Standings),
        {"winner": None, "confirmed": False, "configs": []},
        body=(Question, examples.QUESTIONS),
    ),
)
async def read_standings(request: Request) -> Response:
    """How each config stands on exactly one problem in one environment, fastest first."""
    services = await authorized(request, "read")
    question = await small_body(request, Question)

    def answer() -> Response:
        with services.database.snapshot() as connection:
            return json_response(_standings(connection, question))

    return await asyncio.wrap_future(services.readers.submit(answer))


def _standings(connection: Connection, question: Question) -> Standings:
    run = Run(id=uuid.uuid4(), device=question.device, versions=question.versions, timing=question.timing)
    key = read_key(msgspec.json.encode(question.key))
    problem = problem_digest(kernel_digest(question.kernel, question.kernel_hash or None), key)
    problem_id = connection.scalar(select(problems.c.id).filter_by(digest=problem))
    environment_id = connection.scalar(select(environments.c.id).filter_by(digest=environment_of(run).digest))
    found = (
        list(measured(connection, [(environment_id, problem_id)])) if problem_id and environment_id else []
    )
    if not found:
        return Standings(None, False, [])
    listed = [
        ConfigStanding(
            config=t.config, config_hash=t.config_hash, led_a_run=t.led_a_run, **t.standing._asdict()
        )
        for t in found[0].configs
    ]
    return Standings(found[0].winner.config_hash if found[0].winner else None, found[0].confirmed, listed)
