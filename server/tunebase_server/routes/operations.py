"""The routes that load balancers and Prometheus call."""

import asyncio
import logging

from fastapi import APIRouter, Request, Response
from sqlalchemy import text

from tunebase._model.version import __version__
from tunebase_server.errors import Unavailable
from tunebase_server.http import metrics
from tunebase_server.http.responses import json_response
from tunebase_server.services import Services, authorized

log = logging.getLogger(__name__)
router = APIRouter(tags=["Operations"])


@router.get("/healthz", responses={503: {"description": "The database does not answer."}})
async def health(request: Request) -> Response:
    """200 while the database answers. It needs no token."""
    services: Services = request.app.state.services

    def ask() -> None:
        with services.database.reading() as connection:
            connection.execute(text("SELECT version_num FROM alembic_version"))

    try:
        await asyncio.to_thread(ask)
    except Unavailable as error:
        # Anyone may call this, and the reason names the database's host.
        log.warning("health check failed", extra={"reason": str(error)})
        raise Unavailable("The database does not answer.") from None
    return json_response({"status": "ok", "version": __version__})


@router.get(
    "/metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}},
    openapi_extra={"security": [{"token": ["read"]}]},
)
async def prometheus_metrics(request: Request) -> Response:
    """Prometheus text, summed over the workers of this server."""
    services = await authorized(request, "read")
    body = await asyncio.to_thread(metrics.exposition, services.database, services.fleet_metrics)
    return Response(body, media_type="text/plain; version=0.0.4; charset=utf-8")
