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
    command: Annotated[
        list[str],
        typer.Argument(metavar="-- COMMAND...", help="The command to run, such as python train.py."),
    ],
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Label the runs with the name of the model being tuned."),
    ] = None,
    tag: Annotated[
        list[str] | None, option("--tag", "NAME=VALUE", "Label the runs with a tag. Repeatable.")
    ] = None,
    reuse: Annotated[
        bool,
        typer.Option("--reuse", help="Use the stored winners, and tune only the problems that have none."),
    ] = False,
    bundle: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Reuse the winners in this bundle file, and ask no server for any."
        ),
    ] = None,
    min_hosts: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Reuse only configs that were timed on at least N hosts."),
    ] = None,
    budget: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=0,
            help="If a problem has no winner, time only the N configs that stored timings rank highest.",
        ),
    ] = None,
    fast: Annotated[
        bool, typer.Option("--fast", help="Compile the configs in parallel, and time each one briefly.")
    ] = False,
    wider: Annotated[
        bool,
        typer.Option(
            "--wider",
            help="Also reuse winners that a sweep found and checked outside the kernel's own configs.",
        ),
    ] = False,
    save_launches: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Save one kernel launch of each problem in DIR, for `tunebase sweep DIR`."
        ),
    ] = None,
    save_plain: Annotated[
        list[str] | None,
        option(
            "--save-plain",
            "PATTERN",
            "Also save the kernels with no autotuner whose names match. Repeatable.",
        ),
    ] = None,
    save_limit_mb: Annotated[
        float | None,
        typer.Option(
            metavar="MB", help="Do not save a launch whose tensors take more megabytes. Default: 1000."
        ),
    ] = None,
    verbose: Annotated[
        bool,
        typer.Option("--verbose", help="Say whether each search was reused, predicted or tuned, and why."),
    ] = False,
    url: UrlOption = None,
    db: DbOption = None,
) -> None:
    """Run a program, recording and speeding up its autotuning.

    Every config that Triton, Inductor or Helion times in the program is recorded. The program needs no
    change. With --reuse, it takes the winners that earlier jobs found.
    """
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
                "The next job sends them. To send them now: "
                f"tunebase sync {'--url' if destination.url else '--db'} {shlex.quote(destination.label)}"
            )
    job.end()
    end_like(status)
