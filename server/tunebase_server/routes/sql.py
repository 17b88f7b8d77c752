"""The route for read-only SQL."""

import asyncio
import re
import time
from typing import Annotated

from fastapi import APIRouter, Request, Response
from msgspec import Meta, Struct

from tunebase_server.errors import HttpError
from tunebase_server.http import examples
from tunebase_server.http.bodies import small_body
from tunebase_server.http.openapi import operation
from tunebase_server.http.responses import json_response
from tunebase_server.services import Services, authorized
from tunebase_server.storage.user_sql import SqlLimits, SqlRows, check_is_a_query, winners_not_ready

router = APIRouter(prefix="/v1", tags=["Queries"])


class SqlQuery(Struct):
    sql: str
    timeout_s: Annotated[float, Meta(ge=0.001, description="Can only lower the server's limit.")] | None = (
        None
    )
    max_rows: Annotated[int, Meta(ge=1, description="Can only lower the server's limit.")] | None = None


@router.post(
    "/sql",
    **operation(
        "read",
        SqlRows,
        {"columns": ["kernel", "latency_ms"], "rows": [["matmul", 0.0101]], "truncated": False},
        body=(SqlQuery, examples.QUERIES),
    ),
)
async def run_sql(request: Request) -> Response:
    """Run one SELECT over the views, such as `v_results`, `v_best` and `v_runs`."""
    services = await authorized(request, "read")
    query = await small_body(request, SqlQuery, escaped=False)
    return json_response(await answer_sql(services, query))


async def answer_sql(services: Services, query: SqlQuery) -> SqlRows:
    check_is_a_query(query.sql)
    settings = services.settings
    limits = SqlLimits(
        min(query.timeout_s or settings.sql_timeout_s, settings.sql_timeout_s),
        min(query.max_rows or settings.sql_max_rows, settings.sql_max_rows),
        settings.sql_max_bytes,
    )

    def run() -> SqlRows:
        started = time.monotonic()
        reads_winners = re.search("v_best|winners", query.sql, re.IGNORECASE)
        if reads_winners and not services.refresher.refresh_within(limits.timeout_s):
            raise winners_not_ready(limits)
        return services.sql.query(query.sql, limits._replace(spent_s=time.monotonic() - started))

    try:
        await asyncio.wait_for(services.sql_slots.acquire(), 2 * settings.sql_timeout_s)
    except TimeoutError:
        raise HttpError(429, "Too many queries are waiting. Try again shortly.") from None
    try:
        return await asyncio.wrap_future(services.sql_runners.submit(run))
    finally:
        services.sql_slots.release()
