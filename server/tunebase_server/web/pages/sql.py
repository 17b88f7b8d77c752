"""The SQL page and its CSV download."""

import asyncio
import csv
import io
import time
from operator import itemgetter
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from tunebase._display import values
from tunebase._display.spreadsheets import guarded
from tunebase_server.errors import HttpError
from tunebase_server.routes.sql import SqlQuery, answer_sql
from tunebase_server.services import Services
from tunebase_server.storage.user_sql import SqlRows, view_columns
from tunebase_server.web.access import is_own, viewer
from tunebase_server.web.links import url
from tunebase_server.web.pages.sql_examples import EXAMPLES
from tunebase_server.web.rendering import render
from tunebase_server.web.tables import PageColumn, PagedTable, paged

router = APIRouter()


@router.get("/sql")
async def sql_page(request: Request) -> Response:
    services = await viewer(request)
    sql = request.query_params.get("sql", "").strip()
    is_held = bool(sql) and _needs_confirming(request)
    answer, problem, started = None, None, time.perf_counter()
    if sql and not is_held:
        try:
            answer = await answer_sql(services, SqlQuery(sql))
        except HttpError as error:
            problem = error
    elapsed_ms = round((time.perf_counter() - started) * 1000)
    return await _page(request, services, sql, is_held, problem, answer, elapsed_ms)


async def _page(
    request: Request,
    services: Services,
    sql: str,
    is_held: bool = False,
    problem: HttpError | None = None,
    answer: SqlRows | None = None,
    elapsed_ms: int = 0,
) -> Response:
    def page() -> Response:
        context = {
            "sql": sql,
            "is_held": is_held,
            "problem": problem,
            "answer": answer,
            "elapsed_ms": elapsed_ms,
            "rows": _table(request, answer) if answer else None,
            "views": view_columns(services.database),
            "examples": EXAMPLES,
            "settings": services.settings,
        }
        return render(request, "sql.html", context, problem.status if problem else 200)

    return await services.on_reader(page)


@router.get("/sql.csv")
async def sql_csv(request: Request) -> Response:
    services = await viewer(request)
    sql = request.query_params.get("sql", "")
    if _needs_confirming(request):
        return RedirectResponse(url("/sql", sql=sql), 303)
    try:
        answer = await answer_sql(services, SqlQuery(sql))
    except HttpError as error:
        return await _page(request, services, sql, problem=error)
    # A CSV file has no place to say that it was cut, other than its name.
    name = "query-truncated.csv" if answer.truncated else "query.csv"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(await asyncio.to_thread(_csv, answer), headers=headers, media_type="text/csv")


def _needs_confirming(request: Request) -> bool:
    """Whether the query needs a click to run: another site may have sent it, even through the sign-in."""
    return not is_own(request) or request.headers.get("referer", "").partition("?")[0].endswith("/sign-in")


def _csv(answer: SqlRows) -> bytes:
    def cell(value: Any) -> str:
        return guarded(value) if isinstance(value, str) else values.verbatim(value)

    text = io.StringIO()
    csv.writer(text).writerows(map(cell, row) for row in [answer.columns, *answer.rows])
    return text.getvalue().encode(errors="backslashreplace")


def _table(request: Request, answer: SqlRows) -> PagedTable:
    """Columns go by their place, since a query may give two the same name."""
    columns = [
        PageColumn(
            str(place + 1),
            name,
            numeric=any(type(row[place]) in (int, float) for row in answer.rows[:100]),
            key=itemgetter(place),
        )
        for place, name in enumerate(answer.columns)
    ]
    return paged(request, "rows", answer.rows, columns)
