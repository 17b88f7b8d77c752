"""`tunebase suggest`."""

import json
from typing import Annotated, Any

import typer

from tunebase._display.values import pairs, text
from tunebase.cli.filters import single_members
from tunebase.cli.misses import misses
from tunebase.cli.options import (
    DbOption,
    Format,
    FormatOption,
    UrlOption,
    open_for_reading,
    option,
    parse_pairs,
)
from tunebase.cli.render.output import TerminalColumn, latency_column, member_column, note, print_rows

_COLUMNS = [
    TerminalColumn("config", lambda row: pairs(row["config"]), wraps=True),
    TerminalColumn("slowdown", lambda row: f"{row['slowdown']:.3f}x", is_numeric=True),
    member_column("basis"),
    latency_column("latency_ms", "latency"),
    TerminalColumn("borrowed across", lambda row: text(", ".join(row["borrowed"])), wraps=True),
]


def suggest(
    kernel: Annotated[
        str, option("--kernel", "NAME", "The kernel's name, or a pattern that matches one kernel.")
    ],
    key: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="One member of the shape's key, such as M=768. Repeatable."),
    ] = None,
    specialization: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="One member of the shape's specialisation. Repeatable."),
    ] = None,
    count: Annotated[
        int, typer.Option("-n", "--n", metavar="N", min=1, max=1000, help="How many configs to suggest.")
    ] = 8,
    device: Annotated[str | None, typer.Option(metavar="NAME", help="The GPU model to suggest for.")] = None,
    kernel_hash: Annotated[
        str | None, typer.Option(metavar="HASH", help="The revision of the kernel to suggest for.")
    ] = None,
    environment: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The environment to suggest for.")
    ] = None,
    output: FormatOption = Format.table,
    url: UrlOption = None,
    db: DbOption = None,
) -> None:
    """Rank configs for a new shape, without timing them.

    The ranking is learned from the stored timings of other shapes.
    """
    members = parse_pairs("--key", single_members(key))
    more: dict[str, Any] = {
        f"specialization.{name}": json.dumps(value)
        for name, value in parse_pairs("--specialization", specialization).items()
    }
    with open_for_reading(url, db) as client:
        answer = client.suggest(
            kernel=kernel,
            key=members,
            n=count,
            device=device,
            kernel_hash=kernel_hash,
            environment=environment,
            **more,
        )
        if not answer["items"]:
            answer["notes"] = misses(client, {"kernel": kernel}) or answer["notes"]
    print_rows(answer["items"], output, _COLUMNS, if_empty="No suggestions.")
    for line in answer["notes"]:
        note(text(line))
