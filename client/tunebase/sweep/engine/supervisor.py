"""Keeps a timing process at work: holds it to its deadlines, and replaces it with a spare after a fault."""

import math
import time
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection

from tunebase._model.records import Status
from tunebase._tuning.process.deadlines import Deadlines, PhaseStarted
from tunebase._tuning.process.fork_server import KILLED, ForkServer, WorkerProcess
from tunebase.sweep.spec.launches import SweepSource
from tunebase.sweep.worker.messages import FatalFault, RequestDone, ScreenRequest, SpecFault, StopScreening
from tunebase.sweep.worker.roles import TIMING_ROLE

_EXIT_WAIT_S = 2.0


@dataclass(frozen=True)
class ProcessLost:
    """The process is gone. It ends a request, in place of `RequestDone`."""

    candidate: int | None
    status: Status
    error: str
    lacked_memory: bool = False


class TimingProcess:
    """One GPU's process, which takes one request at a time. Nothing here blocks: wait on `connections`."""

    def __init__(
        self,
        fork_server: ForkServer,
        spec: SweepSource,
        deadlines: Deadlines,
        gpu: str | None,
        timing: str | None,
    ) -> None:
        self.busy = False
        self._start = partial(fork_server.start, TIMING_ROLE, spec, gpu, timing)
        self._deadlines = deadlines
        self._child: WorkerProcess | None = None
        self._spare: WorkerProcess | None = None
        self._wants_spare = False
        self._step = PhaseStarted("setup")
        self._due = math.inf

    def ask(self, request: object) -> None:
        if self._child is None:
            self._child = self._take_spare() or self._start(False)
        self._child.send(request)
        self._wants_spare = self._spare is None and isinstance(request, ScreenRequest)
        self.busy = True
        self._begin(PhaseStarted("setup"))

    def halt(self) -> None:
        if self._child and self.busy:
            self._child.send(StopScreening())

    def stop(self) -> None:
        """End the process now. The next request starts another."""
        if self._child:
            self._child.end()
        self._child, self.busy = None, False

    def connections(self) -> list[Connection]:
        return [self._child.connection] if self._child and self.busy else []

    def next_due(self) -> float:
        return self._due if self.busy else math.inf

    def advance(self) -> object | None:
        """The next message for the caller, if there is one."""
        while self._child and self.busy:
            if not self._child.connection.poll():
                return self._time_out(self._child) if time.monotonic() >= self._due else None
            message = self._child.receive()
            if isinstance(message, PhaseStarted):
                self._begin(message)
                if self._wants_spare and message.candidate is not None:  # any sooner, it would slow the setup
                    self._spare, self._wants_spare = self._start(True), False
            elif message is None or isinstance(message, FatalFault):
                return self._handle_exit(self._child, message)
            elif isinstance(message, SpecFault):  # the spec's code may have spoilt the GPU context
                self.stop()
                return message
            else:
                self.busy = not isinstance(message, RequestDone)
                self._begin(PhaseStarted("setup"))  # the candidate has its outcome, so is no longer suspect
                return message
        return None

    def close(self) -> None:
        for child in filter(None, (self._child, self._spare)):
            child.abandon()

    def _take_spare(self) -> WorkerProcess | None:
        spare, self._spare = self._spare, None
        if spare and spare.connection.poll():  # it has died, or could not wait
            spare.end()
            return None
        return spare

    def _begin(self, step: PhaseStarted) -> None:
        self._step = step
        self._due = time.monotonic() + self._deadlines.seconds(step.phase) + step.extra_s

    def _time_out(self, child: WorkerProcess) -> ProcessLost:
        child.end()
        doing = {"setup": "setting up", "compile": "the first call", "run": "running"}[self._step.phase]
        return self._lose(
            "timeout", f"{doing} took more than {self._deadlines.seconds(self._step.phase):g} s"
        )

    def _handle_exit(self, child: WorkerProcess, fatal: FatalFault | None) -> ProcessLost:
        if fatal:
            child.connection.poll(_EXIT_WAIT_S)  # it flushes its output as it exits
        ending, printed = child.end()
        if fatal:
            error = f"{fatal.error}\n{printed}".strip()
            return self._lose(fatal.status, error, fatal.lacked_memory)
        return self._lose("crashed", f"the timing process {ending}\n{printed}".strip(), ending == KILLED)

    def _lose(self, status: Status, error: str, lacked_memory: bool = False) -> ProcessLost:
        self._child, self.busy = None, False
        return ProcessLost(self._step.candidate, status, error, lacked_memory)
