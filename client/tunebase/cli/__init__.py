"""The `tunebase` command. Command modules import what is slow only when they run."""

import io
import os
import sys
from typing import Annotated

import typer

from tunebase._errors import TunebaseError
from tunebase._version import __version__
from tunebase.cli import (
    _compare,
    _db,
    _demo,
    _explain,
    _export,
    _heuristic,
    _import,
    _plot,
    _query,
    _repeats,
    _rulings,
    _run,
    _serve,
    _suggest,
    _sweep,
    _sync,
    _token,
)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

app.command()(_demo.demo)
app.command()(_serve.serve)
app.command()(_sweep.sweep)
app.command(context_settings=_run.CONTEXT)(_run.run)
app.command()(_query.best)
app.command()(_explain.explain)
app.command()(_query.results)
app.command()(_query.runs)
app.command()(_query.sql)
for _command in (_rulings.ban, _rulings.pin, _rulings.clear, _rulings.rulings):
    app.command()(_command)
app.command()(_heuristic.heuristic)
app.command()(_suggest.suggest)
app.command("import")(_import.import_)
app.command()(_export.export)
app.command()(_sync.sync)
app.add_typer(_compare.app, name="compare")
app.add_typer(_plot.app, name="plot")
app.add_typer(_token.app, name="token")
app.add_typer(_db.app, name="db")
_repeats.refuse_repeats(app)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"tunebase {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Collect GPU-kernel autotuning results in one SQL database, and get the winners back."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name may not fit the terminal's encoding.
    try:
        try:
            app(prog_name="tunebase")
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        _discard_output()
        sys.exit(1)
    except (TunebaseError, OSError) as error:
        _discard_output()
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)


def _discard_output() -> None:
    """Python flushes standard output again as it exits, and would report a second failure."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
