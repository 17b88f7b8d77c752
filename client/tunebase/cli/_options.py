"""Options that several commands share."""

import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tunebase._errors import TunebaseError

if TYPE_CHECKING:
    from tunebase._client import Client


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"


# The environment is read by `_destination.resolve`, so that either flag beats both variables.
UrlOption = Annotated[
    str | None,
    typer.Option(
        "--url", metavar="URL", help="A tunebase server. Default: TUNEBASE_URL, with TUNEBASE_TOKEN."
    ),
]
DbOption = Annotated[
    str | None,
    typer.Option(
        "--db",
        metavar="DB",
        help="A SQLite file or database URL. Default: TUNEBASE_DB, else a file in your data folder.",
    ),
]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the rows.")]


def _filter(flag: str, metavar: str, what: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=f"Only {what}.")


KernelOption = Annotated[str | None, _filter("--kernel", "NAME", "this kernel")]
KernelHashOption = Annotated[str | None, _filter("--kernel-hash", "HASH", "this revision of a kernel")]
DeviceOption = Annotated[str | None, _filter("--device", "NAME", "this GPU model")]
EnvironmentOption = Annotated[str | None, _filter("--environment", "LABEL", "this environment")]
HostOption = Annotated[str | None, _filter("--host", "NAME", "runs on this host")]
TunerOption = Annotated[str | None, _filter("--tuner", "NAME", "runs of this tuner")]
AlgorithmOption = Annotated[str | None, _filter("--algorithm", "NAME", "runs of this search algorithm")]
ModelOption = Annotated[str | None, _filter("--model", "NAME", "runs for this model")]
GroupOption = Annotated[str | None, _filter("--group", "NAME", "the runs of this job")]
RunOption = Annotated[str | None, _filter("--run", "ID", "this run")]
StatusOption = Annotated[str | None, _filter("--status", "STATUS", "this status, such as ok or timeout")]
StageOption = Annotated[str | None, _filter("--stage", "STAGE", "this stage: screen, final or copied")]
KeyOption = Annotated[list[str] | None, _filter("--key", "NAME=VALUE", "keys with this member; repeatable")]
ConfigOption = Annotated[
    list[str] | None, _filter("--config", "NAME=VALUE", "configs with this member; repeatable")
]
TagOption = Annotated[list[str] | None, _filter("--tag", "NAME=VALUE", "runs with this tag; repeatable")]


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


def open_for_reading(url: str | None, db: str | None) -> "Client":
    """A client that does not answer a mistyped path by making an empty database there."""
    from tunebase._client import Client
    from tunebase._destination import resolve

    destination = resolve(url, db=db)
    if destination.is_file and not destination.is_default and not Path(destination.label).exists():
        raise TunebaseError(f"There is no database at {destination.label}.")
    return Client(url, db=db)
