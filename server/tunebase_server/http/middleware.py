"""Times and logs each request."""

import logging
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tunebase_server.http import metrics

log = logging.getLogger(__name__)

_SLOW_S = 2.0


class RequestLogger:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started = time.perf_counter()
        status = 500

        async def send_and_note(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
            await send(message)

        try:
            await self._app(scope, receive, send_and_note)
        finally:
            _report(scope, status, time.perf_counter() - started)


def _report(scope: Scope, status: int, seconds: float) -> None:
    # Report the route's pattern. A URL or a header can hold a token, and would make endless metric labels.
    is_fixed_path = "endpoint" in scope and not scope.get("path_params")
    route = getattr(scope.get("route"), "path", scope["path"] if is_fixed_path else "other")
    method = scope["method"]
    metrics.count_request(method, str(route), status, seconds)
    # A fleet sends thousands of requests a second, so the ordinary ones are logged only at the debug level.
    is_notable = status >= 400 or seconds > _SLOW_S
    level = logging.WARNING if status >= 500 else logging.INFO if is_notable else logging.DEBUG
    if log.isEnabledFor(level):
        client = (scope.get("client") or [None])[0]
        fields = {"method": method, "route": route, "status": status, "ms": round(seconds * 1000, 1)}
        log.log(level, "request", extra={**fields, "client": client})
