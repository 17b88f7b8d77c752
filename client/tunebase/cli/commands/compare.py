"""`tunebase compare`."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tunebase._display.close_names import no_such, unmatched_sides
from tunebase._display.values import counted, text
from tunebase._http.destination import resolve
from tunebase._model.errors import TunebaseError
from tunebase._model.patterns import matching_kernels
from tunebase._model.records import FILE_FACT
from tunebase.cli.filters import OF_RUNS, Filters, whole_run_ids, with_filters
from tunebase.cli.misses import ClientNameLookup, note_misses
from tunebase.cli.options import DbOption, Format, FormatOption, UrlOption, check_exists, open_for_reading
from tunebase.cli.render.output import note

if TYPE_CHECKING:
    from tunebase._api.client import Client

_IDS_PER_REQUEST = 100
REGRESSED = 3
INCONCLUSIVE = 4

app = typer.Typer(
    no_args_is_help=True,
    help="Compare runs, algorithms, versions, GPUs and more.",
)


def _fraction(text: str) -> float:
    with suppress(ValueError):
        if text.endswith("%") and 0 <= float(text[:-1]) <= 10_000:
            return float(text[:-1]) / 100
    raise typer.BadParameter("give a percentage with its sign, such as 5%.")


Threshold = Annotated[
    float | None,
    typer.Option(parser=_fraction, metavar="N%", help="Ignore slowdowns up to this percentage. Default: 5%."),
]
RunIds = Annotated[
    list[str] | None,
    typer.Argument(metavar="[RUN]...", help="Compare only these runs. Give each id, or its start."),
]


def _show(route: Any, table: str, output: Format, url: str | None, db: str | None, **query: Any) -> Any:
    from tunebase.cli.render.compare_tables import print_comparison, print_cost_of_old_winners

    with open_for_reading(url, db) as client:
        answer = client.compare(route, **query)
        unmatched = answer.get("unmatched", ())
        if unmatched and route == "environments":
            answer["notes"] = unmatched_sides(ClientNameLookup(client), unmatched, answer["notes"])
        elif not unmatched and not answer["items"]:
            note_misses(client, query)
        elif not unmatched and len(query.get("kernel", ())) > 1:
            note_misses(client, {"kernel": query["kernel"]})
        if table == "runs" and output is Format.table:
            _add_sources(client, answer["items"])
    if "old" in query and answer["items"] and output is Format.table:
        print_cost_of_old_winners(answer["items"], query["old"], query["new"])
    if not unmatched or output is not Format.table:
        print_comparison(table, answer, output)
    for line in dict.fromkeys(answer["notes"]):
        note(text(line))
    if answer.get("unread"):  # The notes have said how much was read.
        note("Narrow the filters to see the others.")
    elif answer["truncated"]:
        note("Only the newest results were read. Narrow the filters to see the others.")
    return answer


def _add_sources(client: "Client", searches: list[dict[str, Any]]) -> None:
    """Say where each run came from, since an id names nothing that its reader knows."""
    ids = list(dict.fromkeys(search["run_id"] for search in searches))
    sources = {}
    for start in range(0, len(ids), _IDS_PER_REQUEST):
        for run in client.runs(run=ids[start : start + _IDS_PER_REQUEST]):
            started = (run["started_at"] or "")[:16].replace("T", " ")
            file = (run["facts"] or {}).get(FILE_FACT)
            parts = (file and Path(str(file)).name, run["model"], run["host"], "" if file else started)
            sources[run["run_id"]] = ", ".join(filter(None, parts))
    for search in searches:
        search["source"] = sources.get(search["run_id"])


@app.command()
@with_filters(*(name for name in OF_RUNS if name != "run"))
def runs(
    filters: Filters,
    run: RunIds = None,
    output: FormatOption = Format.table,
    url: UrlOption = None,
    db: DbOption = None,
) -> None:
    """Show how quickly each run neared the best known config."""
    _show(
        "runs", "runs", output, url, db, run=whole_run_ids(run, url, db, filters) if run else None, **filters
    )


@app.command()
@with_filters(*OF_RUNS)
def algorithms(
    filters: Filters, output: FormatOption = Format.table, url: UrlOption = None, db: DbOption = None
) -> None:
    """Show how quickly each algorithm neared the best config.

    The figures are medians over the runs of each search algorithm.
    """
    _show("runs", "algorithms", output, url, db, **filters)


@app.command()
@with_filters(*OF_RUNS)
def backends(
    filters: Filters,
    shapes: Annotated[
        bool, typer.Option("--shapes", help="Print a row for each problem, not for each op.")
    ] = False,
    output: FormatOption = Format.table,
    url: UrlOption = None,
    db: DbOption = None,
) -> None:
    """Compare Triton with cuBLAS and other libraries.

    A rival is any backend that was timed on the same problem, such as CUTLASS or a sweep's callable
    baseline.
    """
    _show("backends", "duels" if shapes else "ops", output, url, db, **filters)


@app.command()
@with_filters(*OF_RUNS)
def models(
    filters: Filters, output: FormatOption = Format.table, url: UrlOption = None, db: DbOption = None
) -> None:
    """Show what tuning gained on each kernel of each model."""
    _show("models", "models", output, url, db, **filters)


def _two_sides(what: str, side: str, route: str = "environments") -> Callable[..., None]:
    def command(
        old: Annotated[str, typer.Argument(metavar="OLD", help=side)],
        new: Annotated[str, typer.Argument(metavar="NEW", help=side)],
        filters: Filters,
        threshold: Threshold = None,
        strict: Annotated[
            bool, typer.Option("--strict", help="Also exit with 3 if any old winner should be replaced.")
        ] = False,
        output: FormatOption = Format.table,
        url: UrlOption = None,
        db: DbOption = None,
    ) -> None:
        for each in (old, new):
            if route == "environments" and re.fullmatch(r"v?\d+(\.\d+)+", each):
                raise typer.BadParameter(f"say what {each} is a version of, as in triton={each}.")
        query = {"old": old, "new": new, "threshold": threshold, **filters}
        answer = _show(route, route, output, url, db, **query)
        stale = sum(item["advice"] not in ("keep", "unclear") for item in answer["items"])
        unclear = sum(
            item["verdict"] == "unclear" or (strict and item["advice"] == "unclear")
            for item in answer["items"]
        )
        if answer["items"]:
            counts = ", ".join(f"{count:,} {verdict}" for verdict, count in answer["counts"].items() if count)
            note(f"{counts}; {counted(stale, 'old winner')} to replace.")
        if answer["outcome"] == "fail" or (strict and stale):
            raise typer.Exit(REGRESSED)
        if answer["outcome"] == "inconclusive" or unclear:
            note(f"Inconclusive: {_why_inconclusive(answer, unclear)}.")
            raise typer.Exit(INCONCLUSIVE)

    command.__doc__ = f"""Show what got slower between two {what}.

    The report says what the old winners cost on the new side, and which problems to tune again. The exit
    status is {REGRESSED} if a problem got slower or broke, and {INCONCLUSIVE} if the results cannot tell.
    """
    return with_filters(*OF_RUNS)(command)


def _why_inconclusive(answer: dict[str, Any], unclear: int) -> str:
    if answer["truncated"]:
        return "not all results were read, so narrow the filters"
    if unclear:
        return (
            f"on {counted(unclear, 'problem')} a difference is past the threshold, but noise could explain "
            "it. Time both sides again on a quiet machine"
        )
    compared = answer["counts"]["same"] + answer["counts"]["faster"]
    return "only some of the problems were compared" if compared else "nothing was compared"


_OR_LABEL = "or an environment's label."
app.command("versions")(
    _two_sides("versions", f"Versions such as triton=3.6 or torch=2.11,cuda=12.8, {_OR_LABEL}")
)
app.command("devices")(_two_sides("GPU models", f'A GPU model such as "H100 80GB HBM3", {_OR_LABEL}'))
app.command("revisions")(
    _two_sides(
        "revisions", "A kernel's hash or its start, or a run's tag as NAME=VALUE or VALUE.", "revisions"
    )
)


@app.command()
@with_filters("kernel")
def bundles(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The old bundle file.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The new bundle file.")],
    filters: Filters,
    output: FormatOption = Format.table,
    url: UrlOption = None,
    db: DbOption = None,
) -> None:
    """Show which configs differ between two bundles.

    If a database has timings of both configs, the report also says what each change gains.
    """
    from tunebase._model.bundle import read_whole
    from tunebase.cli.render.bundle_changes import print_bundle_changes
    from tunebase.formats.exporting.bundle_changes import add_gain, changed_choices, changed_rules

    (olds, old_rules), (news, new_rules) = read_whole(old), read_whole(new)
    if wanted := filters.get("kernel"):
        names = {each.kernel for each in (*olds, *news)}
        for missing in (each for each in wanted if not matching_kernels([each], names)):
            raise TunebaseError(text(no_such("kernel", missing, names)))
        chosen = matching_kernels(wanted, names)
        olds, news = ([each for each in side if each.kernel in chosen] for side in (olds, news))
    changes = changed_choices(olds, news)
    destination = resolve(url, db=db)
    check_exists(destination)
    if destination.is_default and not Path(destination.label).exists():
        note("There is no database to take timings from. Name one with --url or --db.")
    elif changes.items:
        try:
            with open_for_reading(url, db) as client:
                for item in changes.items:
                    add_gain(client, item)
        except TunebaseError as error:
            note(f"The timings could not be read. {error}")
    print_bundle_changes(changes, output)
    if any(rules := changed_rules(old_rules, new_rules)):
        note("Rules for untimed problems: {:,} only in the old bundle, {:,} only in the new.".format(*rules))


@app.command()
@with_filters(*OF_RUNS)
def hosts(
    filters: Filters,
    threshold: Threshold = None,
    window: Annotated[
        str | None,
        typer.Option(
            metavar="AGE", help="Use only timings this recent, such as 30m, 12h or 90d. Default: 7d."
        ),
    ] = None,
    output: FormatOption = Format.table,
    url: UrlOption = None,
    db: DbOption = None,
) -> None:
    """Show which GPUs are slower than their peers.

    Each GPU's newest timings are compared with the timings of the same configs on other GPUs of its model.
    """
    _show("hosts", "hosts", output, url, db, threshold=threshold, window=window, **filters)
