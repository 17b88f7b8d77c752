"""The routes that give the pages' figures as Vega-Lite specs."""

from fastapi import APIRouter, Request, Response

from tunebase_server.charts.figures import FIGURES, Figure, asked_for
from tunebase_server.http.openapi import operation
from tunebase_server.http.parameters import SEARCH_FILTERS
from tunebase_server.services import authorized

router = APIRouter(prefix="/v1/plots", tags=["Plots"])

_SPEC = {
    "type": "object",
    "description": "A Vega-Lite spec with its data. If `usermeta.empty`, `description` says why.",
    "required": ["title", "description", "usermeta"],
}
_EXAMPLE = {"title": {"text": "Convergence"}, "description": "There are no results yet.", "mark": "point"}


def _add(name: str, figure: Figure) -> None:
    async def plot(request: Request) -> Response:
        services = await authorized(request, "read")
        return await services.answer(asked_for(name, request.query_params))

    options = [
        {
            "name": option,
            "in": "query",
            "schema": {"type": "string", "enum": list(among), "default": among[0]},
        }
        for option, among in figure.options.items()
    ]
    example = _EXAMPLE | {"usermeta": {"empty": True}}
    described = operation("read", _SPEC, example, parameters=options, filters=SEARCH_FILTERS)
    router.get(f"/{name}", name=f"plot_{name}", description=figure.summary, **described)(plot)


for _name, _figure in FIGURES.items():
    _add(_name, _figure)
