"""A whole sweep on this host, from its options to its reports. The command and Ray's actors both run it."""

from dataclasses import dataclass, field

from tunebase.sweep._engine import Engine, KeyReport, Row
from tunebase.sweep._messages import Introduction
from tunebase.sweep._options import JobOptions
from tunebase.sweep._pool import usable_cores


@dataclass
class JobReport:
    """It pickles. `was_delivered` is False if results are left in this host's spool."""

    introduction: Introduction
    run_id: str
    keys: list[KeyReport] = field(default_factory=list)
    was_delivered: bool = False


class Watcher:
    """Follows a job. This one does nothing with what it is told."""

    def began(self, report: JobReport) -> None:
        """The report grows from here on, so it holds what was finished if the job is stopped."""

    def row(self, row: Row) -> None:
        pass

    def warn(self, message: str) -> None:
        pass

    def key_done(self, report: KeyReport) -> None:
        pass


def run_job(options: JobOptions, watcher: Watcher | None = None) -> JobReport:
    watcher = watcher or Watcher()
    with Engine(options.spec, options.deadlines, options.compilers or usable_cores()) as engine:
        from tunebase.sweep._recording import SweepRecorder  # imported while the engine imports torch

        introduction = engine.introduce()
        recording = SweepRecorder(
            introduction,
            url=options.url,
            token=options.token,
            db=options.db,
            model=options.model,
            tags=options.tags,
            group=options.group,
        )
        report = JobReport(introduction, recording.recorder.run_id)

        class Listener:
            warn = watcher.warn

            def row(self, row: Row) -> None:
                recording.record(row)
                watcher.row(row)

        try:
            watcher.began(report)
            for key in introduction.plan.keys:
                if key.candidates:
                    report.keys.append(engine.sweep(key, Listener()))
                    watcher.key_done(report.keys[-1])
        finally:
            engine.close()
            report.was_delivered = recording.close()
    return report
