"""The route that says what has been measured of one problem."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from tunebase_server.http import examples
from tunebase_server.http.bodies import small_body
from tunebase_server.http.openapi import operation
from tunebase_server.services import authorized
from tunebase_server.storage.reports.standings import Standings, StandingsRequest

router = APIRouter(prefix="/v1", tags=["Queries"])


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
    answer = await services.standings.answer(question, question)
    if isinstance(answer, bytes):
        return Response(answer, media_type="application/json")
    return StreamingResponse(answer.parts(), 200, {"Content-Length": str(answer.size)}, "application/json")
