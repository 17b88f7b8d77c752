"""Who may see the pages.

The cookie holds a signature made with a token's digest, never the token. So it opens no REST route, whatever
the token's scopes, and it works on every replica until it expires or its token is revoked.
"""

import hmac
import re
import time
from urllib.parse import urlsplit

from fastapi import Request

from tunebase_server.errors import HttpError
from tunebase_server.services import Services

COOKIE = "tunebase_session"
SESSION_S = 30 * 86_400


async def viewer(request: Request) -> Services:
    """Check that the request may see the pages, by its cookie or its token, and return the services."""
    services: Services = request.app.state.services
    if not is_own(request) and request.headers.get("sec-fetch-dest", "document") != "document":
        raise HttpError(403, "Another site may link to these pages, but not load them.")
    if await services.authorizer.is_open_to(request):
        return services
    if not _is_signed_in(request.cookies.get(COOKIE, ""), services.authorizer.reader_digests()):
        await services.authorizer.check(request, "read")
    return services


def is_own(request: Request) -> bool:
    """Whether the request surely comes from the user or from one of these pages, not from another site."""
    headers = request.headers
    if "sec-fetch-site" in headers:
        return headers["sec-fetch-site"] in ("same-origin", "none")
    # Browsers send that header only over HTTPS and to loopback. A site cannot forge these two.
    if source := headers.get("origin") or headers.get("referer"):
        try:
            return urlsplit(source).netloc.lower() == headers.get("host", "localhost").lower()
        except ValueError:
            return False
    return not headers.get("user-agent", "").startswith("Mozilla/")


def session_for(digest: str, expires: int) -> str:
    return f"{expires}.{hmac.digest(digest.encode(), b'pages until %d' % expires, 'sha256').hex()}"


def _is_signed_in(session: str, digests: list[str]) -> bool:
    parts = re.fullmatch(r"([0-9]{1,12})\.[0-9a-f]{64}", session)
    if not parts or (expires := int(parts[1])) < time.time():
        return False
    return any(hmac.compare_digest(session, session_for(digest, expires)) for digest in digests)
