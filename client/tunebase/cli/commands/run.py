"""`tunebase run`."""

import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from tunebase._http.destination import resolve
from tunebase.cli.options import DbOption, UrlOption, option, parse_pairs
from tunebase.cli.render.output import note


def run(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="Such as: python train.py")],
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model that the kernels belong to.")
    ] = None,
    tag: Annotated[list[str] | None, option("--tag", "NAME=VALUE", "Tag the runs; repeatable.")] = None,
    reuse: Annotated[
        bool, typer.Option("--reuse", help="Take the fleet's winners, and tune only what has none.")
    ] = False,
    bundle: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Reuse this bundle's winners, and ask no server for any."),
    ] = None,
    min_hosts: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Reuse only configs that were timed on N hosts.")
    ] = None,
    budget: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=0, help="With no winner, time only the N configs that history ranks highest."
        ),
    ] = None,
    fast: Annotated[
        bool, typer.Option("--fast", help="Compile configs side by side, and time them briefly.")
    ] = False,
    wider: Annotated[
        bool, typer.Option("--wider", help="Also reuse checked winners from outside a kernel's own configs.")
    ] = False,
    save_launches: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save one launch of each problem, for `sweep DIR`.")
    ] = None,
    save_plain: Annotated[
        list[str] | None,
        option("--save-plain", "PATTERN", "Also save these kernels, which have no tuner; repeatable."),
    ] = None,
    save_limit_mb: Annotated[
        float | None,
        typer.Option(metavar="MB", help="Skip a launch whose tensors are larger. The default is 1000."),
    ] = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Say what became of each search, and why a winner was missed.")
    ] = False,
    url: UrlOption = None,
    db: DbOption = None,
) -> None:
    """Run a command, and record every config that Triton, Inductor and Helion time in it."""
    from tunebase.hooks.core.options import TuningOptions
    from tunebase.hooks.core.settings import JobSettings
    from tunebase.hooks.launch.child import ChildCommand, end_like
    from tunebase.hooks.launch.job import TuningJob
    from tunebase.hooks.launch.uploader import JobUploader

    destination = resolve(url, db=db)
    settings = JobSettings.of_new_job(destination, model, parse_pairs("--tag", tag), is_supervised=True)
    options = TuningOptions().updated(
        reuse=reuse or None,
        bundle=bundle,
        min_hosts=min_hosts,
        budget=budget,
        fast=fast,
        wider=wider,
        verbose=verbose,
        save_launches=save_launches,
        save_plain=save_plain or None,
        save_limit_mb=save_limit_mb,
    )
    job = TuningJob(settings, options)
    try:
        child = ChildCommand(command, os.environ | job.settings.variables())
    except OSError as error:
        job.discard()
        note(f"Error: Cannot run {command[0]}: {error.strerror}.")
        raise typer.Exit(127 if isinstance(error, FileNotFoundError) else 126) from None  # as a shell does
    uploader = JobUploader(settings)
    status = child.wait()
    failure: str | None = "Delivery was interrupted."
    with suppress(KeyboardInterrupt):
        failure = uploader.finish()
    if failure is not None:
        with suppress(OSError):
            note(
                f"tunebase: {failure.rstrip('.')}. Results are kept in {settings.spool}. "
                "The next run sends them, or: "
                f"tunebase sync {'--url' if destination.url else '--db'} {shlex.quote(destination.label)}"
            )
    job.end()
    end_like(status)
