"""`tunebase explain`."""

import io
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from tunebase._model.errors import TunebaseError
from tunebase.cli.filters import OF_RUNS, Filters, with_filters
from tunebase.cli.misses import open_filtered
from tunebase.cli.options import DbOption, Format, UrlOption, option, parse_pairs
from tunebase.cli.render.output import note

_FORMATS = {".json": Format.json, ".csv": Format.csv}


@with_filters(*OF_RUNS)
def explain(
    filters: Filters,
    value: Annotated[
        list[str] | None,
        option("--value", "NAME=VALUE", "Say why this value wins or loses, such as 'block_sizes[0]=64'."),
    ] = None,
    output: Annotated[
        Format | None,
        typer.Option("--format", help="How to print. Default: as the suffix of --out says, else table."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FILE", help="Write to this file.")
    ] = None,
    url: UrlOption = None,
    db: DbOption = None,
) -> None:
    """Show how each value of a kernel's parameters fared.

    The report also says how much of the search space was tried. With --value, it says why one value is
    never chosen.
    """
    from tunebase.cli.render.explain_report import print_explanations

    if len(parse_pairs("--value", value)) > 1:
        raise TunebaseError("--value takes one parameter at a time.")
    with open_filtered(url, db, filters) as client:
        answer = client.explain(value=value[0] if value else None, **filters)
    if out is None:
        print_explanations(answer["items"], output or Format.table)
    else:
        with redirect_stdout(io.StringIO()) as report:
            print_explanations(answer["items"], output or _FORMATS.get(out.suffix.lower(), Format.table))
        out.write_text(report.getvalue(), encoding="utf-8", errors="backslashreplace")
        note(f"Wrote {out}.")
    for line in answer["notes"]:
        note(line)
