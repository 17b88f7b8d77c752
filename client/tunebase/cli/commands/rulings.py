"""`tunebase ban`, `pin`, `clear` and `rulings`."""

from collections.abc import Callable
from typing import Annotated, Literal

import typer

from tunebase._display.values import counted, text
from tunebase._model.errors import TunebaseError
from tunebase.cli.filters import OF_TIME, OF_WINNERS, Filters, with_filters
from tunebase.cli.misses import noting_misses, open_filtered
from tunebase.cli.options import DbOption, Format, FormatOption, UrlOption, open_for_reading
from tunebase.cli.render.output import note


def _ruling_command(ruling: Literal["ban", "pin", "clear"], done: str, summary: str) -> Callable[..., None]:
    def command(
        filters: Filters,
        config_hash: Annotated[
            str | None,
            typer.Argument(
                metavar="[HASH]",
                help="The config's hash or its start, as `tunebase best` shows it. Or give --config.",
            ),
        ] = None,
        reason: Annotated[
            str | None, typer.Option(metavar="TEXT", help="The reason, which `tunebase rulings` shows.")
        ] = None,
        all_shapes: Annotated[
            bool,
            typer.Option(
                "--all-shapes",
                help="Also ban the config on shapes that are stored later.",
                hidden=ruling != "ban",
            ),
        ] = False,
        url: UrlOption = None,
        db: DbOption = None,
    ) -> None:
        if "kernel" not in filters or not (config_hash or "config" in filters):
            raise TunebaseError("Give --kernel, and a config: its hash, or --config NAME=VALUE.")
        with open_filtered(url, db, filters) as client:
            ruled = client.rule(
                ruling, config_hash=config_hash, reason=reason, all_shapes=all_shapes, **filters
            )
        later = ", and on every shape to come" * all_shapes
        note(
            f"{done} {counted(ruled['configs'], 'config')} on {counted(ruled['problems'], 'problem')}{later}."
        )
        if touched := ruled.get("kernels"):
            note(f"The pattern matched {counted(len(touched), 'kernel')}. Later kernels are not affected.")
            for name in touched:
                note(f"  {text(name)}")

    command.__name__, command.__doc__ = ruling, summary
    return with_filters(*OF_WINNERS)(command)


ban = _ruling_command("ban", "Banned", "Keep a config from winning.")
pin = _ruling_command("pin", "Pinned", "Make a config the winner, whatever its latency.")
clear = _ruling_command(
    "clear",
    "Cleared",
    "Lift a ban or a pin from a config.\n\n"
    "This also lets a config win again that has given a wrong result or crashed.",
)


@with_filters(*OF_WINNERS, *OF_TIME)
def rulings(
    filters: Filters, output: FormatOption = Format.table, url: UrlOption = None, db: DbOption = None
) -> None:
    """List the configs that were banned, pinned or cleared."""
    from tunebase.cli.render.tables import print_rulings

    with open_for_reading(url, db) as client:
        print_rulings(noting_misses(client, filters, client.rulings(**filters)), output)
