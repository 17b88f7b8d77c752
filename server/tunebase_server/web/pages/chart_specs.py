"""Serves the figures to pages. A page's sign-in cookie is not accepted by `/v1/plots`."""

from fastapi import APIRouter, Request, Response
from sqlalchemy import Connection
from starlette.datastructures import QueryParams

from tunebase_server.charts.figures import FIGURES, asked_for
from tunebase_server.charts.theme import Spec, empty
from tunebase_server.errors import HttpError, Refusal
from tunebase_server.http.responses import json_response
from tunebase_server.web.access import viewer
from tunebase_server.web.pages.run import find_run, is_live
from tunebase_server.web.pages.search_tables import READ, budget_for

router = APIRouter()


@router.get("/charts/{name}.json")
async def chart_spec(request: Request, name: str) -> Response:
    def answer(connection: Connection) -> Spec:
        if name not in FIGURES:
            raise HttpError(404, f"The figures are: {', '.join(FIGURES)}.")
        query = QueryParams([pair for pair in request.query_params.multi_items() if pair[0] not in READ])
        draw = asked_for(name, query)
        spec = draw(connection, budget=budget_for(request)) if name == "convergence" else draw(connection)
        if len(run_ids := request.query_params.getlist("run")) == 1:
            run = find_run(connection, run_ids[0])
            if not run["results"]:
                spec = empty(spec["title"]["text"], "This run has no results yet.")
            spec["usermeta"]["live"] = is_live(run)
        return spec

    try:
        services = await viewer(request)
        return await services.answer(answer)
    except HttpError as error:
        return json_response(Refusal(str(error)), error.status)
