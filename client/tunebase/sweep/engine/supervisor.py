"""Keeps a timing process at work: holds it to its deadlines, and replaces it with a spare after a fault."""

import math
import time
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection

from tunebase._model.records import Status
from tunebase._tuning.process.deadlines import Deadlines, PhaseStarted
from tunebase._tuning.process.fork_server import KILLED, ForkServer, WorkerProcess
from tunebase.sweep.spec.loading import SpecFile
from tunebase.sweep.worker.messages import Done, Dying, Halt, Refused, Screen
from tunebase.sweep.worker.roles import TIMING_ROLE

_LAST_WORDS_S = 2.0


@dataclass(frozen=True)
class Lost:
    """The process is gone. It ends a request, in place of `Done`."""

    candidate: int | None
    status: Status
    error: str
    lacked_memory: bool = False


class TimingProcess:
    """Takes one request at a time. It never blocks: the caller waits on `connections`."""

    def __init__(
        self,
        fork_server: ForkServer,
        spec: SpecFile,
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
        self._wants_spare = self._spare is None and isinstance(request, Screen)
        self.busy = True
        self._begin(PhaseStarted("setup"))

    def halt(self) -> None:
        if self._child and self.busy:
            self._child.send(Halt())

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
            elif message is None or isinstance(message, Dying):
                return self._mourn(self._child, message)
            elif isinstance(message, Refused):  # the spec's code may have spoilt the GPU context
                self.stop()
                return message
            else:
                self.busy = not isinstance(message, Done)
                self._begin(PhaseStarted("setup"))  # whoever was running has been answered for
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

    def _time_out(self, child: WorkerProcess) -> Lost:
        child.end()
        doing = {"setup": "setting up", "compile": "the first call", "run": "running"}[self._step.phase]
        return self._lose(
            "timeout", f"{doing} took more than {self._deadlines.seconds(self._step.phase):g} s"
        )

    def _mourn(self, child: WorkerProcess, last_words: Dying | None) -> Lost:
        if last_words:
            child.connection.poll(_LAST_WORDS_S)  # it flushes its output as it exits
        ending, printed = child.end()
        if last_words:
            error = f"{last_words.error}\n{printed}".strip()
            return self._lose(last_words.status, error, last_words.lacked_memory)
        return self._lose("crashed", f"the timing process {ending}\n{printed}".strip(), ending == KILLED)

    def _lose(self, status: Status, error: str, lacked_memory: bool = False) -> Lost:
        self._child, self.busy = None, False
        return Lost(self._step.candidate, status, error, lacked_memory)
