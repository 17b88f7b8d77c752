"""The `tunebase` command. Command modules import what is slow only when they run."""

import io
import os
import sys
from typing import Annotated

import typer

from tunebase._model.errors import TunebaseError
from tunebase._model.version import __version__
from tunebase.cli.commands import (
    compare,
    demo,
    exclusions,
    explain,
    export,
    heuristic,
    import_,
    plot,
    query,
    rulings,
    run,
    suggest,
    sweep,
    sync,
)
from tunebase.cli.commands.admin import db, serve, token
from tunebase.cli.examples import add_examples
from tunebase.cli.repeats import refuse_repeats

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

app.command()(demo.demo)
app.command()(serve.serve)
app.command()(sweep.sweep)
# The options end at the command's name, so that `--` may be left out.
app.command(context_settings={"allow_interspersed_args": False})(run.run)
app.command()(query.best)
app.command()(explain.explain)
app.command()(query.results)
app.command()(query.runs)
app.command()(query.sql)
for _command in (rulings.ban, rulings.pin, rulings.clear, rulings.rulings):
    app.command()(_command)
for _command in (exclusions.exclude, exclusions.include, exclusions.exclusions):
    app.command()(_command)
app.command()(heuristic.heuristic)
app.command()(suggest.suggest)
app.command("import")(import_.import_)
app.command()(export.export)
app.command()(sync.sync)
app.add_typer(compare.app, name="compare")
app.add_typer(plot.app, name="plot")
app.add_typer(token.app, name="token")
app.add_typer(db.app, name="db")
refuse_repeats(app)
add_examples(app)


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
    """Collect GPU-kernel autotuning results in one SQL database, and get the winners back.

    To begin, try `tunebase demo`, or put `tunebase run --reuse --fast --` before your training command.
    `tunebase COMMAND --help` explains a command, with an example.
    """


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
    """Point standard output at /dev/null, since Python flushes it again on exit and would fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
