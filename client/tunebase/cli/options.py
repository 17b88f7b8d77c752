"""Options that several commands share."""

import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tunebase._http.destination import Destination, resolve
from tunebase._model.errors import TunebaseError

if TYPE_CHECKING:
    from tunebase._api.client import Client


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"


def option(flag: str, metavar: str, meaning: str, **limits: Any) -> Any:
    """An option that takes a value, which `--help` shows as `metavar`."""
    return typer.Option(flag, metavar=metavar, help=meaning, **limits)


# The environment is read by `destination.resolve`, so that either flag beats both variables.
UrlOption = Annotated[
    str | None,
    option("--url", "URL", "The server to use, with the token in TUNEBASE_TOKEN. Default: TUNEBASE_URL."),
]
DbOption = Annotated[
    str | None,
    option(
        "--db",
        "DB",
        "The SQLite file or database URL to open. Default: TUNEBASE_DB, else a file in your data folder.",
    ),
]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the rows.")]


def parse_pairs(flag: str, pairs: list[str] | None) -> dict[str, Any]:
    """Read NAME=VALUE arguments. A value is JSON if it parses as that, and else text."""
    members: dict[str, Any] = {}
    for pair in pairs or ():
        name, equals, text = pair.partition("=")
        if not name or not equals:
            raise TunebaseError(f"{flag} takes NAME=VALUE, such as {flag} M=512, not {pair!r}.")
        if name in members:
            raise TunebaseError(f"{flag} names {name} twice.")
        try:
            members[name] = json.loads(text)
        except (ValueError, RecursionError):
            members[name] = text
    return members


def check_exists(destination: Destination) -> None:
    """Refuse a SQLite path that does not exist. Opening a mistyped one would create an empty database."""
    if destination.is_file and not destination.is_default and not Path(destination.label).exists():
        raise TunebaseError(f"There is no database at {destination.label}. Check the path.")


def open_for_reading(url: str | None, db: str | None) -> "Client":
    from tunebase._api.client import Client

    check_exists(resolve(url, db=db))
    return Client(url, db=db)
