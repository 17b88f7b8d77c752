"""What runs on a node of a Ray cluster: one share of a sweep, which posts its own results."""

import socket
import threading
from collections import Counter
from dataclasses import dataclass, field

from tunebase._http.connection import Connection
from tunebase._http.destination import resolve
from tunebase._model.errors import TunebaseError
from tunebase._model.records import JsonObject
from tunebase.sweep.engine.protocols import Row
from tunebase.sweep.job.options import JobOptions
from tunebase.sweep.job.run import JobReport, Watcher, run_job


@dataclass
class ShareReport:
    """It has a job's report or an error, unless the share was stopped."""

    host: str
    job: JobReport | None = None
    error: str | None = None
    statuses: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)


class SweepActor:
    """Options hold the token, so they come with a call: Ray keeps a constructor's arguments in its tables."""

    def __init__(self) -> None:
        self._stop = threading.Event()

    def run(self, options: JobOptions) -> ShareReport:
        import ray

        report = ShareReport(socket.gethostname())
        try:
            # A share that has moved here outlives a server that is briefly down, as any sweep does.
            if not ray.get_runtime_context().was_current_actor_reconstructed:
                _reach(options)
            report.job = run_job(options, _Watcher(report, self._stop))
        except TunebaseError as error:
            report.error = str(error)
        except _Stopped:
            pass
        return report

    def stop(self) -> None:
        """Ends `run` after the config at hand, once its results are posted."""
        self._stop.set()


def _reach(options: JobOptions) -> None:
    """Shares learn of each other's results only from the server, and a node's spool may go with the node."""
    connection = Connection(resolve(options.url, options.token, options.db))
    try:
        connection.get("/v1/kernels", {"limit": "1"}, JsonObject)
    except TunebaseError as error:
        raise TunebaseError(
            f"every node must reach the results' destination, and this one cannot. {error}"
        ) from None
    finally:
        connection.close()


class _Stopped(BaseException):
    pass


class _Watcher(Watcher):
    def __init__(self, report: ShareReport, stop: threading.Event) -> None:
        self._report = report
        self._stop = stop

    def row(self, row: Row) -> None:
        self._report.statuses[row.outcome.status] += 1
        if self._stop.is_set():
            raise _Stopped

    def warn(self, message: str) -> None:
        self._report.warnings.append(message)
