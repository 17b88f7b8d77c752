"""`tunebase db`."""

import os
import re
import sys
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tunebase._display.values import counted
from tunebase._http.destination import default_db, resolve
from tunebase._http.server_seam import server
from tunebase._model.errors import TunebaseError
from tunebase._model.moments import read_moment
from tunebase.cli.options import DbOption, UrlOption, check_exists, open_for_reading
from tunebase.cli.render.output import note
from tunebase.cli.render.progress import counting

if TYPE_CHECKING:
    from tunebase._api.client import Client

app = typer.Typer(no_args_is_help=True, help="Upgrade, back up, copy and tidy the database.")

_MOST_KERNELS_SHOWN = 10
_SHORTEST_ID = 8


def chosen_db(db: str | None) -> str:
    """The database to open, for a command that cannot work through a server."""
    named = os.environ.get("TUNEBASE_DB") or None if db is None else db
    if named is None and os.environ.get("TUNEBASE_URL"):
        raise TunebaseError("This command opens the database itself, not TUNEBASE_URL. Name it with --db.")
    return resolve(db=default_db() if named is None else named).db or ""


def existing_db(db: str | None) -> str:
    chosen = chosen_db(db)
    check_exists(resolve(db=chosen))
    return chosen


@app.command()
def upgrade(db: DbOption = None) -> None:
    """Create or upgrade the database's tables.

    A server does the same when it starts.
    """
    before, after = server().upgrade(chosen_db(db))
    note(f"The schema is {after} already." if before == after else f"The schema is now {after}.")


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="The backup file to write. It must not exist yet.")],
    db: DbOption = None,
) -> None:
    """Write a backup, even while the server runs.

    The backup of SQLite is a SQLite file. The backup of Postgres is an archive for pg_restore.
    """
    server().back_up(existing_db(db), file)
    note(f"Wrote {file} ({file.stat().st_size:,} bytes).")


@app.command()
def copy(
    to: Annotated[
        str, typer.Argument(help="The empty database to fill: a postgresql:// URL or a SQLite path.")
    ],
    db: DbOption = None,
) -> None:
    """Copy everything into another database.

    The copy includes the tokens, and changes nothing. Use it to move from SQLite to Postgres.
    """
    with counting("Copying", "rows") as advance:
        results = server().copy(existing_db(db), chosen_db(to), advance)
    note(f"Copied {counted(results, 'result')}.")


@app.command()
def prune(
    older_than: Annotated[
        str,
        typer.Option(
            metavar="AGE",
            help="Remove results older than this, such as 90d. The units are s, h, d and w.",
            show_default=False,
        ),
    ],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")] = False,
    archive: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Remove only results that this Parquet archive holds.")
    ] = None,
    db: DbOption = None,
) -> None:
    """Remove the old raw results of configs that lost.

    Old reports of searches are removed too. The winners, the ranking of the configs and the record of what
    was tried stay as they are.
    """
    before, holdings = _time_ago(older_than), None
    if archive:
        from tunebase.formats.exporting.archive.holdings import Holdings

        holdings = Holdings(archive)
    with server().pruner(existing_db(db)) as pruner:
        with counting("Counting", "results") as advance:
            plan = pruner.plan(before, advance, holdings)
        old = f"from before {before.replace(tzinfo=None).isoformat(' ', 'minutes')} UTC"
        old += " that the archive holds" if archive else ""
        if not (plan.results or plan.reports):
            note(f"No losing config has a raw result {old}. Nothing was removed.")
            return
        if plan.results:
            note(
                f"This removes {plan.results:,} of {counted(plan.stored, 'raw result')}, in "
                f"{counted(plan.runs, 'run')}: those of losing configs {old}."
            )
            _note_kernels(plan.by_kernel)
            fate = "only in the archive" if archive else "gone for good"
            note(f"Their timings will still count. Their rows, errors and compile times will be {fate}.")
        if plan.reports:
            note(f"This removes {counted(plan.reports, 'report')} of searches {old}, for good.")
            note("The newest full searches of each problem stay, since savings are estimated from them.")
        elif archive:
            note("The reports of searches stay, since the archive does not hold them.")
        if not (yes or sys.stdin.isatty()):
            raise TunebaseError("Nothing was removed. There is no terminal to ask at, so add --yes.")
        if not (yes or typer.confirm("Remove them?", err=True)):
            raise TunebaseError("Nothing was removed.")
        with counting("Pruning", "results") as advance:
            count = pruner.prune(plan, advance)
        if plan.reports:
            with counting("Removing", "reports") as advance:
                reports = pruner.remove_reports(plan, advance)
            note(f"Removed {counted(reports, 'report')} of searches.")
    if plan.results:
        advice = " docs/reference/retention.md says how to free the disk space." if count else ""
        note(f"Pruned {counted(count, 'result')}.{advice}")


def _note_kernels(results: Counter[str]) -> None:
    for kernel, count in results.most_common(_MOST_KERNELS_SHOWN):
        note(f"  {count:>{len(f'{results.total():,}')},}  {kernel}")
    if (others := len(results) - _MOST_KERNELS_SHOWN) > 0:
        note(f"  and those of {counted(others, 'more kernel')}")


def _time_ago(age: str) -> datetime:
    # No minutes: someone who means months by 3m would lose their results.
    if not re.fullmatch(r"[0-9]+(?:\.[0-9]+)?[shdw]", age):
        raise TunebaseError(f"--older-than takes a number and s, h, d or w, such as 90d, not {age!r}.")
    if (moment := read_moment(age)) is None:
        raise TunebaseError(f"--older-than {age} reaches back before the year 1.")
    return moment


@app.command()
def read_only_login(
    name: Annotated[str, typer.Argument(help="The name of the new Postgres role.")], db: DbOption = None
) -> None:
    """Make a Postgres login that can only read the views.

    The command prints the login's URL, for psql, Grafana or TUNEBASE_SQL_DB.
    """
    print(server().create_read_only_login(existing_db(db), name))
    note("The password cannot be shown again.")


@app.command()
def delete_run(
    run_ids: Annotated[
        list[str],
        typer.Argument(metavar="RUN_ID...", help="Each run's id, or its first 8 or more characters."),
    ],
    url: UrlOption = None,
    db: DbOption = None,
) -> None:
    """Delete runs with their results.

    Through a server, this needs a token with the admin scope.
    """
    with open_for_reading(url, db) as client:
        # All are looked up first, so that a mistyped id deletes nothing.
        whole = [_whole_id(client, run_id) for run_id in run_ids]
        for run_id in dict.fromkeys(whole):
            note(f"Deleted run {run_id} and its {counted(client.delete_run(run_id), 'result')}.")


def _whole_id(client: "Client", run_id: str) -> str:
    if len(run_id) < _SHORTEST_ID:
        raise TunebaseError(f"Give at least {_SHORTEST_ID} characters of a run's id. Nothing was deleted.")
    for run in client.runs(run=run_id):
        return str(run["run_id"])
    raise TunebaseError(f"There is no run {run_id}. Nothing was deleted.")
