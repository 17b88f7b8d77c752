"""Lets people type back what a page or a table shows them.

Before a page or a route reads its parameters, this rewrites them into their stored spelling. Requests that
change something are left alone, so they never act on a guess.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode
from uuid import UUID

from fastapi import Request
from sqlalchemy import Connection
from starlette.datastructures import QueryParams

from tunebase._display.labels import ELLIPSIS
from tunebase._model.storable import storable_text
from tunebase_server.errors import HttpError
from tunebase_server.http.parameters import CHOICES, MOST_PARAMETERS, SEARCH_FILTERS, is_among, read_filters
from tunebase_server.services import Services
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.listings import spellings

_Pairs = list[tuple[str, str]]

_LOWER_CASE = {*CHOICES, "syntax", "by", "x"}
_PERCENTAGE = re.compile(r"\s*([0-9]{1,9}(?:\.[0-9]{0,9})?|\.[0-9]{1,9})\s*%\s*")
_VERSION = re.compile(r"\s*([a-z]+) ([0-9]+\.[0-9][\w.+]*)\s*", re.IGNORECASE)
_LONGEST_NAME = 200


def spelling_out(allowed: Callable[[Request], Any]) -> Callable[[Request], Any]:
    """A dependency for routers. `allowed` checks the request before any stored name is looked up."""

    async def spell_out(request: Request) -> None:
        given = request.query_params.multi_items()
        if request.method != "GET" or len(given) > MOST_PARAMETERS:
            return
        has_sides = "/compare/environments" in request.scope["path"]
        pairs = [(name, _plain(name, value, has_sides)) for name, value in given]
        if _is_run_start(request.path_params.get("run_id", "")) or any(_kinds(pairs, has_sides)):
            services: Services = await allowed(request)

            def look_up() -> _Pairs:
                with services.database.reading() as connection:
                    return _stored(connection, request, pairs, has_sides)

            pairs = await services.on_reader(look_up)
        if pairs != given:
            request.scope["query_string"] = urlencode(pairs, errors="backslashreplace").encode()
            del request._query_params  # Starlette's cache of the old string.

    return spell_out


def _plain(name: str, value: str, has_sides: bool) -> str:
    """The spellings that need no look-up."""
    if name in _LOWER_CASE:
        return value.lower()
    if name in ("percent", "threshold") and (share := _PERCENTAGE.fullmatch(value)):
        return share[1] if name == "percent" else str(float(share[1]) / 100)
    if has_sides and name in ("old", "new"):
        versions = [_VERSION.fullmatch(part) for part in value.split(",")]
        if all(versions):  # As in an environment's label: `triton 3.6, torch 2.11`.
            return ",".join(f"{each[1].lower()}={each[2]}" for each in versions if each)
    if name == "kernel":  # A long name is shown with its middle cut out.
        return value.replace(ELLIPSIS, "*")
    return value.strip() if name == "run" else value


def _is_run_start(text: str) -> bool:
    with suppress(ValueError):
        return not UUID(text)
    return spellings.RUN_START.fullmatch(text) is not None


def _kinds(pairs: _Pairs, has_sides: bool) -> Iterable[str | None]:
    """For each parameter, what it must be looked up as, if at all."""
    for name, value in pairs:
        is_device = name == "device" or (has_sides and name in ("old", "new") and not set(value) & set("=,"))
        if not 0 < len(value) <= _LONGEST_NAME:
            yield None
        elif is_device:
            yield None if spellings.is_whole_device(value) else "device"
        elif name == "run":
            yield name if _is_run_start(value) else None
        else:
            yield name if name in spellings.IN_ANY_CASE else None


def _stored(connection: Connection, request: Request, pairs: _Pairs, has_sides: bool) -> _Pairs:
    stored, kinds = list(pairs), list(_kinds(pairs, has_sides))
    # In this order, since the filters that are spelled out already settle an ambiguous one.
    for kind in (*spellings.IN_ANY_CASE, "device", "run"):
        for place in (place for place, each in enumerate(kinds) if each == kind):
            name, value = pairs[place][0], storable_text(pairs[place][1])
            if kind == "run":
                value = _run_id(connection, value, _scope(stored, "run"), 422)
            elif kind != "device":
                value = spellings.in_stored_case(connection, name, value)
            elif request.scope["path"] == "/v1/suggest":
                # It answers for a GPU and a shape that have no results, so no name is wrong there.
                with suppress(HttpError):
                    of_kernel = [pair for pair in stored if pair[0] == "kernel"]
                    value = spellings.whole_device(connection, value, _scope(of_kernel))
            else:
                value = _device(connection, request, value, _scope(stored, "run", "device"))
            stored[place] = name, value
    if _is_run_start(start := request.path_params.get("run_id", "")):
        request.path_params["run_id"] = _run_id(connection, start, Filters(), 404)
    return stored


def _device(connection: Connection, request: Request, part: str, scope: Filters) -> str:
    """A page also says which other devices the words fit. It finds that in `request.state`."""
    whole = spellings.whole_device(connection, part, scope)
    if whole == part and not request.scope["path"].startswith("/v1/"):
        left_out = spellings.devices_left_out(connection, part, scope)
        request.state.devices_left_out = left_out or getattr(request.state, "devices_left_out", None)
    return whole


def _run_id(connection: Connection, start: str, scope: Filters, status: int) -> str:
    if found := spellings.whole_run_id(connection, start, scope):
        return found
    raise HttpError(status, f"No run has an id that starts with {start!r}.", parameter="run")


def _scope(pairs: _Pairs, *left_out: str) -> Filters:
    known = SEARCH_FILTERS.keys() - set(left_out)
    filters = [(name, value) for name, value in pairs if value and is_among(name, known)]
    return read_filters(QueryParams(filters), known)
