"""Access tokens. Only their hashes are stored."""

import hashlib
import secrets
import time
from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from tunebase._model.errors import TunebaseError
from tunebase._model.storable import storable_text
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.schema import tokens
from tunebase_server.storage.db.times import from_us, now_us

SCOPES = ("write", "read", "admin")
# How long a server may trust what it last read of the tokens.
CACHE_S = 0.25


def new_secret() -> str:
    return f"tb_{secrets.token_urlsafe(32)}"


class LiveToken(NamedTuple):
    name: str | None
    scopes: frozenset[str]


def digest_of(secret: bytes) -> str:
    # A token is 256 random bits, so a slow password hash would add nothing.
    return hashlib.sha256(secret).hexdigest()


def create(database: Database, name: str, scopes: Collection[str]) -> str:
    """Make a token and return it. Every server honours it by the time this returns."""
    if not scopes or not set(scopes) <= set(SCOPES):
        raise TunebaseError(f"A token needs one or more of the scopes {', '.join(SCOPES)}.")
    secret = new_secret()
    row = {
        "digest": digest_of(secret.encode()),
        "name": storable_text(name),
        "scopes": ",".join(scope for scope in SCOPES if scope in scopes),
        "created_us": now_us(),
    }
    with database.writing() as connection:
        connection.execute(tokens.insert(), row)
    time.sleep(CACHE_S)
    return secret


def listing(database: Database) -> list[dict[str, Any]]:
    with database.reading() as connection:
        rows = connection.execute(tokens.select().order_by(tokens.c.id)).all()
    return [
        {
            "id": row.id,
            "name": row.name,
            "scopes": row.scopes.split(","),
            "created_at": _time(row.created_us),
            "revoked_at": _time(row.revoked_us),
        }
        for row in rows
    ]


def _time(microseconds: int | None) -> str | None:
    moment = from_us(microseconds)
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ") if moment else None


def revoke(database: Database, id_or_name: str) -> dict[str, Any]:
    """Revoke one token and describe it. Every server refuses it by the time this returns."""
    known = listing(database)
    named = [token for token in known if token["name"] == id_or_name]
    live = [token for token in named if not token["revoked_at"]]
    matches = [token for token in known if str(token["id"]) == id_or_name] or live or named[-1:]
    if not matches:
        # Not quoted: someone may have passed the token itself.
        raise TunebaseError("No token has that id or name. `tunebase token list` shows them.")
    if len(matches) > 1:
        ids = ", ".join(str(token["id"]) for token in matches)
        raise TunebaseError(f"Several tokens have that name. Give one of their ids: {ids}.")
    with database.writing() as connection:
        update = tokens.update().filter_by(id=matches[0]["id"], revoked_us=None)
        connection.execute(update.values(revoked_us=now_us()))
    time.sleep(CACHE_S)
    return matches[0]


def made_and_revoked(connection: Connection) -> tuple[int, int]:
    """Rows are never deleted, so these two counts change whenever the table does."""
    made, revoked = connection.execute(select(func.count(), func.count(tokens.c.revoked_us))).one()
    return made, revoked


def live_tokens(connection: Connection) -> dict[str, LiveToken]:
    """By digest."""
    rows = connection.execute(select(*tokens.c["digest", "name", "scopes"]).filter_by(revoked_us=None))
    return {row.digest: LiveToken(row.name, frozenset(row.scopes.split(","))) for row in rows}
