"""Shows what is wrong with a parameter: beside its field, and with each suggested name as a link."""

import re
from urllib.parse import urlencode

from fastapi import Request
from markupsafe import Markup, escape

from tunebase._display.close_names import CloseName, Hint
from tunebase_server.errors import HttpError
from tunebase_server.web.links import run_url
from tunebase_server.web.tables import TABLE_PARAMETERS


def linked(request: Request, hint: Hint) -> Markup:
    offers = {repr(offer.name): offer for offer in hint.offers}
    if not offers:
        return escape(hint)
    parts = re.split(f"({'|'.join(map(re.escape, offers))})", hint)
    link = Markup('<a href="{}">{}</a>')
    return Markup().join(
        link.format(_taking(request, offers[part]), offers[part].name) if place % 2 else part
        for place, part in enumerate(parts)
    )


def faulty_parameter(request: Request, error: HttpError) -> str | None:
    """The parameter that an error is about. A message about a bad value starts with its parameter's name."""
    offers = error.detail.offers if isinstance(error.detail, Hint) else ()
    holding = [
        name for name, value in request.query_params.multi_items() if offers and _is(offers[0], name, value)
    ]
    names = (error.parameter, *holding, error.detail.partition(" ")[0])
    fields = {name for name in request.query_params if not name.startswith(TABLE_PARAMETERS)} - {"cursor"}
    return next((name for name in names if name in fields), None)


def _is(offer: CloseName, name: str, value: str) -> bool:
    """A comparison's side can be a device too."""
    return name in (offer.filter, "old", "new") and value.strip() == offer.given.strip()


def _taking(request: Request, offer: CloseName) -> str:
    if offer.filter == "run" and request.path_params.get("run_id") == offer.given:
        return run_url(offer.name)
    given = request.query_params.multi_items()
    changed = [(name, offer.name if _is(offer, name, value) else value) for name, value in given]
    # Only the query, so that a section that loads by itself links to the page that holds it.
    return f"?{urlencode(changed, errors='backslashreplace')}"
