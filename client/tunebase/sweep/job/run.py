"""Runs a whole sweep on this host. The command and Ray's actors both start here."""

from contextlib import closing
from dataclasses import replace

from tunebase._tuning.process.limits import usable_cores
from tunebase.sweep.engine.engine import SweepEngine
from tunebase.sweep.job.options import JobOptions
from tunebase.sweep.job.progress import JobListener, JobReport


def run_job(options: JobOptions, listener: JobListener) -> JobReport:
    """Sweep on each model of GPU in turn, and return the first one's report. The listener gets them all."""
    compilers = options.compilers or usable_cores()
    engine = SweepEngine(options.spec, options.deadlines, compilers, options.gpus, options.timing)
    with closing(engine):
        from tunebase.sweep.job.job import SweepJob  # imported while the fork server imports torch

        report = JobReport(engine.start())
        with closing(SweepJob(options, engine, report, listener)) as job:
            job.run()
    if gpus := report.description.other_models:
        run_job(replace(options, gpus=gpus), listener)
    return report
