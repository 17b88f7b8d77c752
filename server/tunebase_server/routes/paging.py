"""Answers a request for one page of a listing."""

from collections.abc import Callable, Collection

from fastapi import Request, Response
from sqlalchemy import Connection

from tunebase_server.http.parameters import cursor_text, read_query
from tunebase_server.http.responses import json_response
from tunebase_server.services import authorized
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.listings.listing import After
from tunebase_server.storage.listings.paging import ItemPage


async def answer_page(
    request: Request,
    read: Callable[[Connection, Filters, After, int], ItemPage],
    allowed: Collection[str],
    cursor_parts: int,
    reads_winners: bool = False,
) -> Response:
    services = await authorized(request, "read")
    query = read_query(request.query_params, allowed, cursor_parts)

    def answer() -> Response:
        if reads_winners:
            services.refresher.refresh(query.filters)
        with (services.database.snapshot if reads_winners else services.database.reading)() as connection:
            page = read(connection, *query)
        return json_response({"items": page.items, "next": cursor_text(page.next)})

    return await services.on_reader(answer)
