"""The FastAPI application."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial

from fastapi import Depends, FastAPI, Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from tunebase._model.version import __version__
from tunebase_server.errors import HttpError, Refusal, Unavailable
from tunebase_server.http import openapi
from tunebase_server.http.middleware import RequestLogger
from tunebase_server.http.responses import json_response
from tunebase_server.routes import (
    archive,
    compare,
    exclusions,
    explain,
    heuristic,
    listings,
    operations,
    plots,
    results,
    searches,
    sql,
    standings,
    suggest,
    winners,
)
from tunebase_server.routes.spelling import spelling_out
from tunebase_server.services import Services, authorized
from tunebase_server.settings import ServerSettings
from tunebase_server.storage.db.database import Database
from tunebase_server.web import site

log = logging.getLogger(__name__)

_ROUTES = (
    results,
    exclusions,
    listings,
    archive,
    searches,
    standings,
    compare,
    explain,
    plots,
    winners,
    heuristic,
    suggest,
    sql,
    operations,
)
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}


def create_app(database: Database, settings: ServerSettings) -> FastAPI:
    """Serve a migrated database, and close it at the end."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        services = app.state.services = Services(database, settings)
        yield
        services.close()
        database.close()

    app = FastAPI(
        title="tunebase",
        version=__version__,
        description="Collects GPU-kernel autotuning results, and says which config wins.",
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        # Inside a user's process, OTEL_* variables are meant for that user's own service.
        telemetry={"auto_configure": False},
    )
    spelled_out = Depends(spelling_out(partial(authorized, scope="read")))
    for module in _ROUTES:
        app.include_router(module.router, dependencies=[spelled_out])
    site.add_pages(app)
    app.add_exception_handler(HttpError, _error_response)
    app.add_middleware(_IngestFastPath)
    app.add_middleware(RequestLogger)
    app.openapi = cache(partial(openapi.document, app))  # type: ignore[method-assign]
    return app


class _IngestFastPath:
    """Calls `POST /v1/results` directly, since FastAPI's routing costs more than storing a result does."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or scope["path"] != "/v1/results":
            await self._app(scope, receive, send)
            return
        scope["endpoint"] = results.post_results
        request = Request(scope, receive)
        try:
            response = await results.post_results(request)
        except HttpError as error:
            response = await _error_response(request, error)
        await response(scope, receive, send)


async def _error_response(request: Request, error: Exception) -> Response:
    assert isinstance(error, HttpError)
    if isinstance(error, Unavailable):
        log.warning("unavailable", extra={"reason": str(error)})
    if site.is_page(request.scope):
        return site.refusal_page(request, error)
    return json_response(Refusal(str(error), error.faults), error.status, _HEADERS.get(error.status))
