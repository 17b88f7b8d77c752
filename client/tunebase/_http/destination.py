"""Where results go and answers come from: a server, or a database served from this process."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from tunebase._model.errors import TunebaseError

_SQLITE_PREFIX = "sqlite:///"
_CREDENTIAL_PARAMETER = re.compile(r"(?<=[?&])(?:user|password|sslpassword)=[^&]*")
# Those of libpq's parameters that say which database is meant.
_PLACE_PARAMETERS = ("host=", "hostaddr=", "port=", "dbname=", "service=", "options=")


def home() -> Path:
    """The user's data folder for tunebase."""
    if chosen := os.environ.get("TUNEBASE_HOME"):
        return Path(chosen).expanduser().absolute()
    from platformdirs import user_data_path

    return user_data_path("tunebase", appauthor=False)


def default_db() -> str:
    """The SQLite file used when nothing else is named. Its folder exists afterwards."""
    folder = home()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise TunebaseError(
            f"Cannot make the data folder {folder}: {error.strerror}. Name another with TUNEBASE_HOME."
        ) from error
    return str(folder / "tunebase.db")


@dataclass(frozen=True)
class Destination:
    """Either `url` or `db` is set."""

    url: str | None = None
    db: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)
    is_default: bool = field(default=False, compare=False)

    @property
    def is_file(self) -> bool:
        return self.db is not None and "://" not in self.db

    @property
    def label(self) -> str:
        """Names the destination without any secret, for messages and for the spool."""
        address = self.url or self.db or ""
        if self.url or self.is_file:
            return address
        scheme, _, rest = address.partition("://")
        place, _, query = _CREDENTIAL_PARAMETER.sub("", rest).rpartition("@")[2].partition("?")
        kept = "&".join(part for part in query.split("&") if part.startswith(_PLACE_PARAMETERS))
        return f"{scheme}://{place}?{kept}".removesuffix("?")


def resolve(
    url: str | None = None, token: str | None = None, db: str | os.PathLike[str] | None = None
) -> Destination:
    """Choose by argument, then by TUNEBASE_URL, then by TUNEBASE_DB, and else the default file."""
    if url is not None and db is not None:
        raise TunebaseError("Give a server's URL or a database, not both.")
    if url is None and db is None:
        url = os.environ.get("TUNEBASE_URL") or None
        db = os.environ.get("TUNEBASE_DB") or None
    if url is not None:
        return Destination(url=_checked_url(url), token=_checked_token(token))
    if db is not None:
        return Destination(db=_checked_db(os.fspath(db)))
    return Destination(db=_checked_db(default_db()), is_default=True)


def _checked_url(url: str) -> str:
    # The URL is not echoed, since a wrong one may be a database URL with its password.
    wrong = TunebaseError(
        "A server's URL looks like http://HOST:PORT or https://HOST. "
        "For a SQLite file or a database URL, use --db or TUNEBASE_DB."
    )
    url = str(url).strip()
    try:
        parts = urlsplit(url)
        port = parts.port
        (parts.hostname or "").encode("idna")
    except ValueError:
        raise wrong from None
    if parts.scheme not in ("http", "https") or not parts.hostname or port == 0:
        raise wrong
    if " " in url or not url.isprintable():
        raise wrong
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise TunebaseError(
            "Leave any user, password and query out of the server's URL. Put the token in TUNEBASE_TOKEN."
        )
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"


def _checked_token(token: str | None) -> str | None:
    token = (os.environ.get("TUNEBASE_TOKEN", "") if token is None else token).strip()
    if not (token.isascii() and token.isprintable()):
        raise TunebaseError(
            "The token contains characters that cannot be part of a token. Check how it was copied."
        )
    return token or None


def _checked_db(db: str) -> str:
    if db.startswith(("http://", "https://")):
        raise TunebaseError("That is a server's URL, not a database. Use --url or TUNEBASE_URL.")
    if "://" in db and not db.startswith(_SQLITE_PREFIX):
        return db
    path = db.removeprefix(_SQLITE_PREFIX)
    if path in ("", ":memory:"):
        raise TunebaseError("A database is the path of a SQLite file, or a database URL.")
    # One file has one spool, however it was spelled and wherever the process moves later.
    return os.path.realpath(Path(path).expanduser())
