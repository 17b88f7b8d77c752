"""Checks a request's token and scope, or its origin on a server that has no tokens."""

import asyncio
import ipaddress
import logging
import time
from urllib.parse import urlsplit

from fastapi import Request

from tunebase_server.errors import HttpError, Unavailable
from tunebase_server.settings import ServerSettings
from tunebase_server.storage.db import tokens
from tunebase_server.storage.db.database import Database

log = logging.getLogger(__name__)

_TOKEN_NAME = "tunebase.token_name"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Authorizer:
    """Holds the live tokens in memory, and reads them again every `tokens.CACHE_S` seconds."""

    def __init__(self, database: Database, settings: ServerSettings) -> None:
        self._database = database
        self._on_loopback = is_loopback(settings.host)
        self._no_auth = settings.no_auth
        admin = settings.admin_token
        granted = tokens.LiveToken(settings.admin_token_name, frozenset({"admin"}))
        self._configured = {tokens.digest_of(admin.get_secret_value().encode()): granted} if admin else {}
        self._tokens = self._configured
        self._counts = (0, 0)
        self._trusted_until = self._failed_at = 0.0
        self._reloading = asyncio.Lock()

    async def check(self, request: Request, scope: str) -> None:
        """Raise unless the request may act with this scope."""
        if await self.is_open_to(request):
            return
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise HttpError(
                401, "This server needs a token. Set TUNEBASE_TOKEN, or send `Authorization: Bearer`."
            )
        digest = tokens.digest_of(secret.strip().encode("latin-1"))
        request.scope[_TOKEN_NAME] = self.check_token(digest, scope).name

    @staticmethod
    def token_name(request: Request) -> str | None:
        """Of a request that has passed `check`. None where it needed no token."""
        name: str | None = request.scope.get(_TOKEN_NAME)
        return name

    async def is_open_to(self, request: Request) -> bool:
        """Whether the server needs no token. If so, a request from another web site raises."""
        if (arrived := time.monotonic()) > self._trusted_until:
            await self._reload_for(arrived)
        if self.has_tokens or not (self._on_loopback or self._no_auth):
            return False
        self._check_not_from_another_site(request)
        return True

    def reader_digests(self) -> list[str]:
        """The digests of the live tokens that may read."""
        return [digest for digest, token in self._tokens.items() if token.scopes & {"read", "admin"}]

    def check_token(self, digest: str, scope: str) -> tokens.LiveToken:
        token = self._tokens.get(digest)
        if token is None:
            raise HttpError(401, "The token is unknown or revoked.")
        if not token.scopes & {scope, "admin"}:
            raise HttpError(403, f"This needs a token with the scope `{scope}`.")
        return token

    @property
    def has_tokens(self) -> bool:
        """Revoked tokens count, so that revoking the last one does not open the server."""
        return bool(self._configured or self._counts[0])

    def reload(self) -> None:
        started = time.monotonic()
        with self._database.reading() as connection:
            counts = tokens.made_and_revoked(connection)
            if counts != self._counts:
                self._tokens, self._counts = tokens.live_tokens(connection) | self._configured, counts
        self._trusted_until = started + tokens.CACHE_S

    async def _reload_for(self, arrived: float) -> None:
        """Reload the tokens once for all waiting requests, since an attempt can take seconds to fail."""
        async with self._reloading:
            if arrived > max(self._trusted_until, self._failed_at):
                try:
                    await asyncio.to_thread(self.reload)
                except Unavailable as error:
                    self._failed_at = time.monotonic()
                    log.warning("tokens cannot be read", extra={"reason": str(error)})
            if self._trusted_until < arrived <= self._failed_at:
                # The real reason names the database's host, which an unauthenticated caller must not learn.
                raise Unavailable("The database does not answer.")

    def _check_not_from_another_site(self, request: Request) -> None:
        """Refuse other web sites, since any page in the user's browser can reach a server on loopback."""
        host = request.headers.get("host", "localhost")
        # DNS rebinding: a site that points its own name at 127.0.0.1 would pass the Origin check.
        if not self._no_auth and not is_loopback(_host_name(host)):
            raise HttpError(
                403,
                "With no token made, this server answers only requests whose Host is localhost or a loopback "
                "address. To serve it under another name, make a token with `tunebase token create`.",
            )
        origin = request.headers.get("origin")
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            raise HttpError(403, "With no token made, this server does not answer pages of another Origin.")


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
