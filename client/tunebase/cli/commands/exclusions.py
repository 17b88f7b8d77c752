"""`tunebase exclude`, `include` and `exclusions`."""

from typing import Annotated

from tunebase._display.values import counted, text
from tunebase._model.errors import TunebaseError
from tunebase._model.records import JsonObject
from tunebase.cli.filters import OF_TIME, Filters, with_filters
from tunebase.cli.options import DbOption, Format, FormatOption, UrlOption, open_for_reading, option
from tunebase.cli.render.output import note

_OF_EXCLUSIONS = ("host", "run", *OF_TIME)


@with_filters(*_OF_EXCLUSIONS)
def exclude(
    filters: Filters,
    reason: Annotated[
        str | None, option("--reason", "TEXT", "The reason, which `tunebase exclusions` shows.")
    ] = None,
    url: UrlOption = None,
    db: DbOption = None,
) -> None:
    """Stop a host's or a run's results from counting.

    The results stay stored, but no winner or analysis uses them until `tunebase include`.
    """
    _check_named(filters)
    with open_for_reading(url, db) as client:
        receipt = client.exclude(reason=reason, **filters)
    note(f"Excluded {_results_of(receipt)}.")
    _note_remarks(receipt)
    if "run" not in filters and "before" not in filters:
        note("Later results are excluded too, until `tunebase include`.")


@with_filters(*_OF_EXCLUSIONS)
def include(filters: Filters, url: UrlOption = None, db: DbOption = None) -> None:
    """Let excluded results count again."""
    _check_named(filters)
    with open_for_reading(url, db) as client:
        receipt = client.include(**filters)
    if receipt["results"]:
        note(f"Included {_results_of(receipt)}.")
    else:
        note("Lifted the exclusion, so new results will count. It held no stored result from that time.")
    _note_remarks(receipt)


@with_filters(*_OF_EXCLUSIONS)
def exclusions(
    filters: Filters, output: FormatOption = Format.table, url: UrlOption = None, db: DbOption = None
) -> None:
    """List the hosts and runs whose results are excluded."""
    from tunebase.cli.render.tables import print_exclusions

    with open_for_reading(url, db) as client:
        print_exclusions(client.exclusions(**filters), output)


def _check_named(filters: Filters) -> None:
    if not filters.keys() & {"host", "run"}:
        raise TunebaseError("Say whose results are meant: give --host or --run.")


def _results_of(receipt: JsonObject) -> str:
    return f"{counted(receipt['results'], 'result')} of {counted(receipt['runs'], 'run')}"


def _note_remarks(receipt: JsonObject) -> None:
    for line in receipt["notes"]:
        note(text(line))
