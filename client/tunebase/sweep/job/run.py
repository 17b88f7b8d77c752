"""Runs a whole sweep on this host, or one for each saved launch. The command and Ray's actors start here."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

from tunebase._model.errors import TunebaseError
from tunebase._tuning.process.limits import usable_cores
from tunebase.sweep.engine.engine import SweepEngine
from tunebase.sweep.job.options import JobOptions
from tunebase.sweep.job.progress import JobListener, JobReport
from tunebase.sweep.spec.launches import LaunchFolder
from tunebase.sweep.worker.messages import CompileRequest

if TYPE_CHECKING:
    from tunebase.sweep.job.job import SweepJob

# Enough that waiting for the slowest config costs little, and few enough that results come early.
_AHEAD_PER_COMPILER = 32


def run_job(options: JobOptions, listener: JobListener) -> list[JobReport]:
    """Sweep on each model of GPU in turn, and return the first one's reports. The listener gets them all."""
    compilers = options.compilers or usable_cores()
    engine = SweepEngine(options.spec, options.deadlines, compilers, options.gpus, options.timing)
    with closing(engine):
        # Imported while the fork server imports torch.
        from tunebase.sweep.job.history import ServerLink
        from tunebase.sweep.job.job import SweepJob

        first = engine.start()
        reports = [JobReport(first)]
        if isinstance(folder := options.spec, LaunchFolder):
            reports += [JobReport(first.of_launch(folder, index)) for index in range(1, len(folder.launches))]
        with closing(ServerLink(options, (lambda _: None) if options.confirm else listener.warn)) as server:
            jobs: Iterator[SweepJob] = (
                SweepJob(options, engine, report, listener, server) for report in reports
            )
            if first.launch and first.target.backend != "interpreter":
                jobs = _compiled_ahead(jobs, engine, listener, compilers * _AHEAD_PER_COMPILER)
            for job in jobs:
                with closing(job):
                    job.run()
    keys = [key for report in reports for key in report.keys]
    if options.confirm and not any(key.statuses() or key.error or key.winner for key in keys):
        raise TunebaseError("There is nothing to confirm: this revision has no finalist in this environment.")
    if first.other_models:
        run_job(replace(options, gpus=first.other_models), listener)
    return reports


def _compiled_ahead(
    jobs: Iterator["SweepJob"], engine: SweepEngine, listener: JobListener, enough: int
) -> Iterator["SweepJob"]:
    """Yield the jobs in batches, each once the configs that it begins with are compiled."""
    while True:
        batch = []
        requests: list[CompileRequest] = []
        configs = 0
        while configs < enough and (job := next(jobs, None)):
            batch.append(job)
            requests += job.first_candidates()
            configs = sum(len(request.candidates) for request in requests)
        if not batch:
            return
        if requests:
            listener.compiling(len(requests), configs)
            engine.compile_ahead(requests)
        yield from batch
