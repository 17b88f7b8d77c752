"""Adds the pages to the application, with their headers and their errors."""

from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tunebase_server.errors import HttpError
from tunebase_server.routes.spelling import spelling_out
from tunebase_server.web import chart_assets
from tunebase_server.web.access import viewer
from tunebase_server.web.hints import faulty_parameter
from tunebase_server.web.links import url
from tunebase_server.web.pages import (
    api_docs,
    chart_specs,
    compare,
    fleet,
    jobs,
    kernel,
    kernels,
    problem,
    run,
    run_list,
    sign_in,
    sql,
)
from tunebase_server.web.rendering import render

_PAGES = (
    sign_in,
    kernels,
    kernel,
    problem,
    fleet,
    jobs,
    run_list,
    run,
    compare,
    chart_specs,
    chart_assets,
    sql,
    api_docs,
)
_ROUTERS = [module.router for module in _PAGES]

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Permissions-Policy": "camera=(), microphone=(), geolocation=()",
}
# Swagger UI writes styles of its own. Its page shows nothing that users stored.
_API_DOCS_POLICY = _POLICY.replace("style-src 'self'", "style-src 'self' 'unsafe-inline'")
_NOT_PAGES = ("/v1/", "/healthz", "/metrics", "/openapi.json")


def add_pages(app: FastAPI) -> None:
    for router in _ROUTERS:
        app.include_router(router, include_in_schema=False, dependencies=[Depends(spelling_out(viewer))])
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    app.add_exception_handler(HTTPException, _no_such_route)
    app.add_middleware(_PageHeaders)


def is_page(scope: Scope) -> bool:
    return not scope["path"].startswith(_NOT_PAGES)


def refusal_page(request: Request, error: HttpError) -> Response:
    if error.status == 401:
        path, query = request.scope["path"], request.scope["query_string"].decode("latin-1")
        return RedirectResponse(url("/sign-in", next=f"{path}?{query}" if query else path), 303)
    context = {"status": error.status, "message": error.detail, "faulty": faulty_parameter(request, error)}
    return render(request, "error.html", context, error.status)


async def _no_such_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    if error.status_code == 404 and is_page(request.scope):
        return refusal_page(request, HttpError(404, "There is no such page."))
    return await http_exception_handler(request, error)


class _PageHeaders:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not is_page(scope):
            await self._app(scope, receive, send)
            return
        caching = "no-cache" if scope["path"].startswith("/static/") else "no-store"

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if scope["path"] == "/docs":
                    headers["Content-Security-Policy"] = _API_DOCS_POLICY
                headers.setdefault("Cache-Control", caching)
            await send(message)

        await self._app(scope, receive, send_with_headers)
