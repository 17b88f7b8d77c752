"""What runs on a node of a Ray cluster: one shard of a sweep, which posts its own results."""

import socket
import threading
from collections import Counter
from dataclasses import dataclass, field

from tunebase._http.connection import Connection
from tunebase._http.destination import resolve
from tunebase._model.errors import TunebaseError
from tunebase._model.records import JsonObject
from tunebase.sweep.engine.protocols import SweepResult
from tunebase.sweep.job.options import JobOptions
from tunebase.sweep.job.progress import JobListener, JobReport
from tunebase.sweep.job.run import run_job


@dataclass
class ShardReport:
    """It has the reports of its sweeps or an error, unless the shard was stopped."""

    host: str
    jobs: list[JobReport] | None = None
    error: str | None = None
    statuses: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)


class SweepActor:
    """Options hold the token, so `run` takes them: Ray would store a constructor's arguments."""

    def __init__(self) -> None:
        self._stop = threading.Event()

    def run(self, options: JobOptions) -> ShardReport:
        import ray

        report = ShardReport(socket.gethostname())
        try:
            # A restarted shard skips the check, so that it outlasts a server that is briefly down.
            if not ray.get_runtime_context().was_current_actor_reconstructed:
                _check_reachable(options)
            report.jobs = run_job(options, _ShardListener(report, self._stop))
        except TunebaseError as error:
            report.error = str(error)
        except _StopRequested:
            pass
        return report

    def stop(self) -> None:
        """Ends `run` after the config at hand, once its results are posted."""
        self._stop.set()


def _check_reachable(options: JobOptions) -> None:
    """Check the destination. Shards learn of each other only there, and a spool may be lost with its node."""
    connection = Connection(resolve(options.url, options.token, options.db))
    try:
        connection.get("/v1/kernels", {"limit": "1"}, JsonObject)
    except TunebaseError as error:
        raise TunebaseError(
            f"every node must reach the results' destination, and this one cannot. {error}"
        ) from None
    finally:
        connection.close()


class _StopRequested(BaseException):
    pass


class _ShardListener(JobListener):
    def __init__(self, report: ShardReport, stop: threading.Event) -> None:
        self._report = report
        self._stop = stop

    def result(self, result: SweepResult) -> None:
        self._report.statuses[result.outcome.status] += 1
        if self._stop.is_set():
            raise _StopRequested

    def warn(self, message: str) -> None:
        self._report.warnings.append(message)
