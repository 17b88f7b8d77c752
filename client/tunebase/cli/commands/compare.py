"""`tunebase compare`."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

import typer

from tunebase._display.close_names import unmatched_sides
from tunebase._display.values import text
from tunebase.cli.filters import OF_RUNS, Filters, whole_run_ids, with_filters
from tunebase.cli.misses import ClientNameLookup, note_misses
from tunebase.cli.options import DbOption, Format, FormatOption, UrlOption, open_for_reading
from tunebase.cli.render.output import note

REGRESSED = 3
INCONCLUSIVE = 4

app = typer.Typer(no_args_is_help=True, help="Compare runs, algorithms, backends, models, versions or GPUs.")


def _fraction(text: str) -> float:
    with suppress(ValueError):
        if text.endswith("%") and 0 <= float(text[:-1]) <= 10_000:
            return float(text[:-1]) / 100
    raise typer.BadParameter("give a percentage with its sign, such as 5%.")


Threshold = Annotated[
    float | None,
    typer.Option(parser=_fraction, metavar="N%", help="The least slowdown that counts. Default: 5%."),
]
RunIds = Annotated[
    list[str] | None, typer.Argument(metavar="[RUN]...", help="Only these runs: ids, or their starts.")
]


def _show(route: Any, table: str, output: Format, url: str | None, db: str | None, **query: Any) -> Any:
    from tunebase.cli.render.compare_tables import print_comparison

    with open_for_reading(url, db) as client:
        answer = client.compare(route, **query)
        if unmatched := unmatched_sides(
            ClientNameLookup(client), answer.get("unmatched", ()), answer["notes"]
        ):
            answer["notes"] = unmatched
        elif not answer["items"]:
            note_misses(client, query)
    if not unmatched or output is not Format.table:
        print_comparison(table, answer, output)
    for line in answer["notes"]:
        note(text(line))
    if answer["truncated"]:
        note("Only the newest results were read. Narrow the filters to see the others.")
    return answer


@app.command()
@with_filters(*(name for name in OF_RUNS if name != "run"))
def runs(
    filters: Filters,
    run: RunIds = None,
    output: FormatOption = Format.table,
    url: UrlOption = None,
    db: DbOption = None,
) -> None:
    """How fast each run closed in on the best known config."""
    _show(
        "runs", "runs", output, url, db, run=whole_run_ids(run, url, db, filters) if run else None, **filters
    )


@app.command()
@with_filters(*OF_RUNS)
def algorithms(
    filters: Filters, output: FormatOption = Format.table, url: UrlOption = None, db: DbOption = None
) -> None:
    """The same for each search algorithm, as medians over its runs."""
    _show("runs", "algorithms", output, url, db, **filters)


@app.command()
@with_filters(*OF_RUNS)
def backends(
    filters: Filters,
    shapes: Annotated[bool, typer.Option("--shapes", help="A row for each problem, not each op.")] = False,
    output: FormatOption = Format.table,
    url: UrlOption = None,
    db: DbOption = None,
) -> None:
    """Triton against cuBLAS, CUTLASS or a sweep's callable baseline."""
    _show("backends", "duels" if shapes else "ops", output, url, db, **filters)


@app.command()
@with_filters(*OF_RUNS)
def models(
    filters: Filters, output: FormatOption = Format.table, url: UrlOption = None, db: DbOption = None
) -> None:
    """What tuning gained on each kernel of each model."""
    _show("models", "models", output, url, db, **filters)


def _two_sides(what: str, example: str) -> Callable[..., None]:
    side = f"Such as {example}, or an environment's label."

    def command(
        old: Annotated[str, typer.Argument(metavar="OLD", help=side)],
        new: Annotated[str, typer.Argument(metavar="NEW", help=side)],
        filters: Filters,
        threshold: Threshold = None,
        strict: Annotated[
            bool, typer.Option("--strict", help="Also fail if any old winner cannot be kept.")
        ] = False,
        output: FormatOption = Format.table,
        url: UrlOption = None,
        db: DbOption = None,
    ) -> None:
        for bare in (each for each in (old, new) if re.fullmatch(r"v?\d+(\.\d+)+", each)):
            raise typer.BadParameter(f"say what {bare} is a version of, as in triton={bare}.")
        query = {"old": old, "new": new, "threshold": threshold, **filters}
        answer = _show("environments", "changes", output, url, db, **query)
        stale = sum(item["advice"] != "keep" for item in answer["items"])
        if answer["items"]:
            counts = ", ".join(f"{count:,} {verdict}" for verdict, count in answer["counts"].items() if count)
            note(f"{counts}; {stale:,} old winner(s) to replace.")
        if answer["outcome"] == "fail" or (strict and stale):
            raise typer.Exit(REGRESSED)
        if answer["outcome"] == "inconclusive":
            note("Inconclusive: " + ("not all was read." if answer["truncated"] else "nothing was compared."))
            raise typer.Exit(INCONCLUSIVE)

    command.__doc__ = f"""What got slower between two {what}, and what to tune again.

    Exits with {REGRESSED} if a problem got slower or broke, and with {INCONCLUSIVE} if that cannot be told.
    """
    return with_filters(*OF_RUNS)(command)


app.command("versions")(_two_sides("versions", "triton=3.6 or torch=2.11,cuda=12.8"))
app.command("devices")(_two_sides("GPU models", '"H100 80GB HBM3"'))


@app.command()
@with_filters(*OF_RUNS)
def hosts(
    filters: Filters,
    threshold: Threshold = None,
    output: FormatOption = Format.table,
    url: UrlOption = None,
    db: DbOption = None,
) -> None:
    """Which GPUs are slow against their peers on the same configs."""
    _show("hosts", "hosts", output, url, db, threshold=threshold, **filters)
