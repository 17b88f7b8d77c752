"""`tunebase sweep`."""

import math
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tunebase._model.errors import TunebaseError
from tunebase.cli.options import DbOption, Format, FormatOption, UrlOption, option, parse_pairs
from tunebase.cli.render.output import note

if TYPE_CHECKING:
    from tunebase.sweep.job.options import JobOptions
    from tunebase.sweep.job.progress import JobReport


class TimingChoice(StrEnum):
    flushed = "flushed"
    warm = "warm"
    graph = "graph"


def sweep(
    spec: Annotated[
        str,
        typer.Argument(
            metavar="FILE.py[:NAME]|DIR",
            help="A file that defines a tunebase.Sweep, or a folder from `tunebase run --save-launches`. "
            "Built in are example:matmul, example:softmax, example:attention, example:numpy_matmul, which "
            "runs on a CPU, and example:cuda_transpose, which is CUDA C++ and needs nvcc and an NVIDIA GPU.",
        ),
    ],
    url: UrlOption = None,
    db: DbOption = None,
    kernel: Annotated[
        list[str] | None,
        option(
            "--kernel", "NAME", "Sweep only the folder's kernels that match this name or pattern. Repeatable."
        ),
    ] = None,
    space: Annotated[
        list[str] | None,
        option(
            "--space", "NAME=V1,V2", "The values of one parameter to try on a folder's launches. Repeatable."
        ),
    ] = None,
    search: Annotated[
        str, option("--search", "NAME", "How to choose the configs: exhaustive, random, tpe or history.")
    ] = "exhaustive",
    budget: Annotated[
        str | None,
        option(
            "--budget",
            "N|TIME",
            "How many configs (8) or how much time (30s, 5m) to spend on each key. "
            "Default: 100 configs, or all in an exhaustive search.",
        ),
    ] = None,
    seed: Annotated[
        int, option("--seed", "N", "The seed of a random or tpe search.", min=0, max=2**32 - 1)
    ] = 0,
    remeasure: Annotated[
        bool, typer.Option("--remeasure", help="Also time the configs that already have stored results.")
    ] = False,
    confirm: Annotated[
        bool,
        typer.Option("--confirm", help="Time again only the stored finalists and the configs that crashed."),
    ] = False,
    timing: Annotated[
        TimingChoice | None,
        typer.Option(
            "--timing", help="Time with a flushed L2 cache (the default), a warm cache, or a CUDA graph."
        ),
    ] = None,
    shard: Annotated[
        str | None,
        option(
            "--shard",
            "I/N",
            "Sweep part I of N, counted from 0. Give auto in a Slurm array, and auto/N in a Kubernetes job.",
        ),
    ] = None,
    ray: Annotated[
        str | None, option("--ray", "ADDRESS", "Spread the sweep over a Ray cluster's GPUs.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the search space, and time nothing.")
    ] = False,
    target: Annotated[
        str | None,
        option("--target", "TARGET", "The GPU that --dry-run plans for, such as cuda:90 or hip:gfx942."),
    ] = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Say which configs each rule removes, and which are skipped.")
    ] = False,
    timeout: Annotated[
        float | None,
        option(
            "--timeout",
            "SECONDS",
            "How long one config may compile, and how long it may run. Default: 300 to compile, 60 to run.",
        ),
    ] = None,
    jobs: Annotated[
        int | None,
        option("--jobs", "N", "How many configs to compile at once. Default: one per core.", min=1),
    ] = None,
    model: Annotated[str | None, option("--model", "NAME", "Label the run with the name of a model.")] = None,
    tag: Annotated[
        list[str] | None, option("--tag", "NAME=VALUE", "Label the run with a tag. Repeatable.")
    ] = None,
    group: Annotated[
        str | None, option("--group", "NAME", "A job name that ties several runs together.")
    ] = None,
    output: FormatOption = Format.table,
) -> None:
    """Time a kernel's configs, and print the winners.

    Each result is recorded. Configs that already have a stored result are skipped.
    """
    from tunebase._http.destination import resolve
    from tunebase._tuning.process.deadlines import Deadlines
    from tunebase.sweep.job.options import JobOptions, SearchBudget, parse_budget
    from tunebase.sweep.search.shards import parse_shard, scheduler_group
    from tunebase.sweep.search.strategies import check_search
    from tunebase.sweep.spec.launches import find_launches
    from tunebase.sweep.spec.loading import find_spec_file

    if timeout is not None and not 0 < timeout < math.inf:
        raise TunebaseError(f"--timeout takes a number of seconds above 0, not {timeout:g}.")
    if confirm and remeasure:
        raise TunebaseError("--confirm times only the finalists, and --remeasure everything. Choose one.")
    if confirm and shard is not None:
        raise TunebaseError("--confirm times the finalists of all shards on one GPU. Leave out --shard.")
    if ray is not None and shard is not None:
        raise TunebaseError("--ray makes its own shards. Leave out --shard.")
    if target is not None and not dry_run:
        raise TunebaseError("--target goes with --dry-run. A sweep runs on this host's GPUs.")
    check_search(search)
    folder = find_launches(Path(spec), kernel or (), space or ()) if os.path.isdir(spec) else None  # noqa: PTH112
    if folder is None and (kernel or space):
        raise TunebaseError(f"--kernel and --space go with a folder of saved launches, which {spec} is not.")
    damaged = folder.damaged if folder else ()
    for fault in damaged:
        note(f"Warning: {fault}")
    options = JobOptions(
        spec=folder or find_spec_file(spec),
        url=url,
        db=db,
        model=model,
        tags=parse_pairs("--tag", tag) or None,
        group=group or (None if shard is None else scheduler_group(os.environ)),
        shard=None if shard is None else parse_shard(shard, os.environ),
        search=search,
        seed=seed,
        budget=SearchBudget() if budget is None else parse_budget(budget),
        remeasure=remeasure,
        confirm=confirm,
        timing=timing.value if timing else None,
        deadlines=Deadlines() if timeout is None else Deadlines(timeout, timeout),
        compilers=jobs,
    )
    with _stopping_in_order():
        if dry_run:
            from tunebase.cli.render.sweep_space import print_dry_run

            print_dry_run(options, target, output)
            return
        resolve(url, db=db)  # a wrong destination is reported before anything starts
        run = _run_here if ray is None else partial(_run_on_ray, ray)
        reports = run(options, verbose, output)
    _check(reports, is_shard=options.shard is not None)
    if damaged:
        raise TunebaseError(damaged[0])


def _run_here(options: "JobOptions", verbose: bool, output: Format) -> list["JobReport"]:
    from tunebase.cli.render.sweep_report import SweepProgress, print_winners
    from tunebase.sweep.job.run import run_job

    progress = SweepProgress(options, verbose=verbose)
    try:
        with progress:
            run_job(options, progress)
    finally:
        if progress.reports:
            print_winners(progress.reports, output)
    return progress.reports


def _run_on_ray(address: str, options: "JobOptions", verbose: bool, output: Format) -> list["JobReport"]:
    from tunebase.cli.render.sweep_report import print_winners
    from tunebase.cli.render.sweep_space import restrictions
    from tunebase.sweep.ray.driver import run_on_ray

    *shards, joint_final = reports = run_on_ray(address, options, note)
    for job in joint_final if verbose else ():
        for line in restrictions(job.description.plan.search_space):
            note(line)
    have_met = any(key.winner for job in joint_final for key in job.keys)
    if shards and not have_met:
        note(
            "The shards' finalists were not timed against each other, so these are each shard's own winners."
        )
    print_winners(joint_final if have_met else [job for shard in shards for job in shard], output)
    return [job for shard in reports for job in shard]


def _check(reports: list["JobReport"], *, is_shard: bool) -> None:
    """Fail if a key could not be swept or nothing worked. A shard may rightly have no winner."""
    keys = [key for report in reports for key in report.keys]
    if errors := [(job.description.launch, key.error) for job in reports for key in job.keys if key.error]:
        launch, error = errors[0]
        others = len({each.path for each, _ in errors if each}) - 1
        more = f" Nor could {others:,} more." if others > 0 else ""
        raise TunebaseError(
            f"{launch.path} could not be swept: {error.rstrip('.')}.{more}" if launch else error
        )
    if is_shard or any(key.winner for key in keys):
        return
    if run_ids := [report.run_id for report in reports if report.run_id]:
        raise TunebaseError(f"No config worked. See why: tunebase results --run {run_ids[0]}")
    raise TunebaseError(
        "No config worked in earlier sweeps. `tunebase results` says why, and --remeasure tries again."
    )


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
