"""What the routes that only read have in common."""

import asyncio
from collections.abc import Callable

from fastapi import Response
from sqlalchemy import Connection

from tunebase_server.http.responses import json_response
from tunebase_server.services import Services


async def answer_from_snapshot(services: Services, read: Callable[[Connection], object]) -> Response:
    """Run `read` on a reader thread, and answer with what it returns as JSON."""

    def answer() -> Response:
        with services.database.snapshot() as connection:
            return json_response(read(connection))

    return await asyncio.wrap_future(services.readers.submit(answer))
