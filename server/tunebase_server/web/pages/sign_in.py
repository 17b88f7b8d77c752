"""Signing in with a token, and out."""

import re
import time
from urllib.parse import parse_qsl

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from tunebase_server.errors import HttpError
from tunebase_server.http.auth import Authorizer
from tunebase_server.http.bodies import body_chunks
from tunebase_server.storage.db.tokens import digest_of
from tunebase_server.web.access import COOKIE, SESSION_S, is_own, session_for
from tunebase_server.web.rendering import render

router = APIRouter()

_FORM_BYTES = 2**20


@router.get("/sign-in")
async def sign_in_page(request: Request) -> Response:
    following = _on_this_server(request.query_params.get("next", "/"))
    if await request.app.state.services.authorizer.is_open_to(request):
        return RedirectResponse(following, 303)
    return _form(request, following)


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    _check_own_form(request)
    authorizer: Authorizer = request.app.state.services.authorizer
    body = b"".join([chunk async for chunk in body_chunks(request, _FORM_BYTES)])
    form = dict(parse_qsl(body.decode(errors="replace")))
    following = _on_this_server(form.get("next", "/"))
    response = RedirectResponse(following, 303)
    if await authorizer.is_open_to(request):
        return response
    digest = digest_of(form.get("token", "").strip().encode())
    try:
        authorizer.check_token(digest, "read")
    except HttpError as error:
        return _form(request, following, error)
    # Behind a proxy that ends TLS, only the browser knows the scheme.
    is_https = request.scope["scheme"] == "https" or request.headers.get("origin", "").startswith("https:")
    session = session_for(digest, int(time.time()) + SESSION_S)
    # Lax, so that a link from a chat opens signed in.
    response.set_cookie(COOKIE, session, max_age=SESSION_S, httponly=True, samesite="lax", secure=is_https)
    return response


@router.post("/sign-out")
async def sign_out(request: Request) -> Response:
    _check_own_form(request)
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(COOKIE, httponly=True)
    return response


def _form(request: Request, following: str, error: HttpError | None = None) -> Response:
    context = {"next": following, "problem": error, "signed_in": False}
    return render(request, "sign_in.html", context, error.status if error else 200)


def _check_own_form(request: Request) -> None:
    if not is_own(request):
        raise HttpError(403, "This form was sent by another site.")


def _on_this_server(address: str) -> str:
    """Browsers take `//x` and `/\\x` for other hosts, and drop tabs and line breaks before they look."""
    return address if re.fullmatch(r"/(?![/\\])[!-~]*", address) else "/"
