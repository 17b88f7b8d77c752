"""`tunebase sweep`."""

import math
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from tunebase._errors import TunebaseError
from tunebase.cli._options import DbOption, Format, FormatOption, UrlOption, parse_pairs
from tunebase.cli._output import note


def sweep(
    spec: Annotated[
        str,
        typer.Argument(
            metavar="FILE.py[:NAME]",
            help="A file that defines a tunebase.Sweep, or example:matmul, example:softmax or "
            "example:attention.",
        ),
    ],
    url: UrlOption = None,
    db: DbOption = None,
    timeout: Annotated[
        float | None,
        typer.Option(
            "--timeout",
            metavar="SECONDS",
            help="The longest that one config may compile, and may run. Default: 300 and 60.",
        ),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option("--jobs", metavar="N", min=1, help="Compiler processes. Default: one per core."),
    ] = None,
    model: Annotated[
        str | None, typer.Option("--model", metavar="NAME", help="The model that this run is for.")
    ] = None,
    tag: Annotated[
        list[str] | None, typer.Option("--tag", metavar="NAME=VALUE", help="Tag the run; repeatable.")
    ] = None,
    output: FormatOption = Format.table,
) -> None:
    """Time every config of a kernel, record each result, and print the winners."""
    from tunebase._destination import resolve
    from tunebase.cli._sweep_report import Progress, print_winners
    from tunebase.sweep._engine import Engine, KeyReport
    from tunebase.sweep._loading import find_spec_file
    from tunebase.sweep._pool import usable_cores
    from tunebase.sweep._supervisor import Deadlines

    if timeout is not None and not 0 < timeout < math.inf:
        raise TunebaseError(f"--timeout takes a number of seconds above 0, not {timeout:g}.")
    deadlines = Deadlines() if timeout is None else Deadlines(timeout, timeout)
    options = {"url": url, "db": db, "model": model, "tags": parse_pairs("--tag", tag) or None}
    resolve(url, db=db)  # a wrong destination is reported before anything starts
    spec_file = find_spec_file(spec)

    reports: list[KeyReport] = []
    with _stopping_in_order(), Engine(spec_file, deadlines, jobs or usable_cores()) as engine:
        from tunebase.sweep._recording import SweepRecorder  # imported while the engine imports torch

        introduction = engine.introduce()
        recording = SweepRecorder(introduction, **options)
        try:
            with Progress(introduction, recording.record) as progress:
                for key in introduction.plan.keys:
                    if key.candidates:
                        reports.append(engine.sweep(key, progress))
                        progress.key_done(reports[-1])
        finally:
            engine.close()
            recording.recorder.close()
            print_winners(introduction, reports, output)

    if errors := [report.error for report in reports if report.error]:
        raise TunebaseError(errors[0])
    if not any(report.winner for report in reports):
        raise TunebaseError(f"No config worked. See why: tunebase results --run {recording.recorder.run_id}")


@contextmanager
def _stopping_in_order() -> Iterator[None]:
    """Treat SIGTERM, which a scheduler sends first, as Ctrl-C: keep what is finished and end the children."""
    received = signal.SIGINT

    def stop(number: int, frame: Any) -> None:
        nonlocal received
        received = signal.Signals(number)
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    except KeyboardInterrupt:
        sys.stdout.flush()
        note("Stopped. The results so far are kept.")
        raise typer.Exit(128 + received) from None
    finally:
        signal.signal(signal.SIGTERM, previous)
