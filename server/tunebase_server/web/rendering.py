"""Renders the pages.

A page is a function under `@page`, on a router that `site.py` lists, and a template that extends
`layout.html`. Raising `HttpError` anywhere gives an error page.
"""

from collections.abc import Callable, Collection, Mapping
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from sqlalchemy import Connection
from starlette.datastructures import QueryParams

from tunebase._display import labels, values
from tunebase._display.close_names import Hint
from tunebase_server.http.parameters import read_query
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.db.times import from_us
from tunebase_server.web import links
from tunebase_server.web.access import COOKIE, viewer
from tunebase_server.web.hints import linked
from tunebase_server.web.tables import TABLE_PARAMETERS

if TYPE_CHECKING:
    from jinja2 import Environment
    from jinja2.runtime import Context

_Context = Callable[[Request, Connection], Mapping[str, Any]]

UNKNOWN = "\N{EN DASH}"
_FILTERS: dict[str, Callable[..., str]] = {
    "ago": values.ago,
    "count": lambda number: values.count(number) or UNKNOWN,
    "counted": values.counted,
    "duration": lambda seconds: values.duration(seconds) or UNKNOWN,
    "environment_label": labels.environment_label,
    "kernel_label": labels.kernel_label,
    "latency": lambda latency_ms: values.latency(latency_ms) or UNKNOWN,
    "members": lambda members: values.pairs(members) or UNKNOWN,
    "percent": lambda share: values.percent(share) or UNKNOWN,
    "short_key": lambda *arguments: labels.short_key(*arguments) or UNKNOWN,
    "shortened": labels.shortened,
    "text": lambda value: UNKNOWN if value is None else values.verbatim(value),
    "times": lambda ratio: values.times(ratio) or UNKNOWN,
}


def page(router: APIRouter, path: str, template: str) -> Callable[[_Context], None]:
    """Serve a template at `path` to those who may see the pages. The decorated function reads its context."""

    def add(context: _Context) -> None:
        @router.get(path, name=context.__name__)
        async def show(request: Request) -> Response:
            services = await viewer(request)
            return await services.answer(lambda each: render(request, template, context(request, each)))

    return add


def filters_of(request: Request, allowed: Collection[str], own: Collection[str] = ()) -> Filters:
    """The REST filters in a page's URL, without its `own` parameters, its tables' and the empty ones."""
    given = [
        (name, value)
        for name, value in request.query_params.multi_items()
        if value and name not in own and not name.startswith(TABLE_PARAMETERS)
    ]
    return read_query(QueryParams(given), allowed, cursor_parts=1).filters


def render(request: Request, template: str, context: Mapping[str, Any], status: int = 200) -> Response:
    common = {
        "request": request,
        "here": partial(links.here, request),
        "devices_left_out": getattr(request.state, "devices_left_out", None),
        "signed_in": COOKIE in request.cookies,
    }
    text = _templates().get_template(template).render({**common, **context})
    return HTMLResponse(text.encode(errors="backslashreplace"), status)


@cache
def _templates() -> "Environment":
    # Imported late, since every command with --db starts a server and shows no page.
    from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context

    @pass_context
    def finalize(context: "Context", value: Any) -> Any:
        # An imported macro has no request.
        return (
            linked(context["request"], value) if isinstance(value, Hint) and "request" in context else value
        )

    templates = Environment(
        finalize=finalize,
        loader=PackageLoader("tunebase_server.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(_FILTERS)
    templates.globals.update(
        url=links.url,
        kernel_url=links.kernel_url,
        run_url=links.run_url,
        job_url=links.job_url,
        problem_url=links.problem_url,
        from_us=from_us,
    )
    return templates
