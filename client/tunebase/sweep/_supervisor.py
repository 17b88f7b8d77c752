"""Keeps a timing process at work: holds it to its deadlines, and replaces it after a fault."""

import math
import time
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection

from tunebase._records import Status
from tunebase.sweep._loading import SpecFile
from tunebase.sweep._messages import Began, Done, Dying, Phase, Refused
from tunebase.sweep._nursery import Child, Nursery

_MIN_SETUP_S = 600.0
_LAST_WORDS_S = 2.0


@dataclass(frozen=True)
class Deadlines:
    compile_s: float = 300.0
    run_s: float = 60.0

    def seconds(self, phase: Phase) -> float:
        """Imports, inputs and the reference are no config's doing, so a short limit does not bind them."""
        if phase == "setup":
            return max(_MIN_SETUP_S, self.compile_s, self.run_s)
        return self.compile_s if phase == "compile" else self.run_s


@dataclass(frozen=True)
class Lost:
    """The process is gone. It ends a request, in place of `Done`."""

    candidate: int | None
    status: Status
    error: str


class TimingProcess:
    """Takes one request at a time. It never blocks: the caller waits on `connections`."""

    def __init__(self, nursery: Nursery, spec: SpecFile, deadlines: Deadlines) -> None:
        self.busy = False
        self._start = partial(nursery.start, "bench", spec)
        self._deadlines = deadlines
        self._child: Child | None = None
        self._step = Began("setup")
        self._due = math.inf

    def ask(self, request: object) -> None:
        if self._child is None:
            self._child = self._start()
        self._child.send(request)
        self.busy = True
        self._begin(Began("setup"))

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
            if isinstance(message, Began):
                self._begin(message)
            elif message is None or isinstance(message, Dying):
                return self._mourn(self._child, message)
            elif isinstance(message, Refused):  # the spec's code may have spoilt the GPU context
                self._child.end()
                self._child, self.busy = None, False
                return message
            else:
                self.busy = not isinstance(message, Done)
                self._begin(Began("setup"))  # whoever was running has been answered for
                return message
        return None

    def close(self) -> None:
        if self._child:
            self._child.abandon()

    def _begin(self, step: Began) -> None:
        self._step = step
        self._due = time.monotonic() + self._deadlines.seconds(step.phase) + step.extra_s

    def _time_out(self, child: Child) -> Lost:
        child.end()
        doing = {"setup": "setting up", "compile": "the first call", "run": "running"}[self._step.phase]
        return self._lose(
            "timeout", f"{doing} took more than {self._deadlines.seconds(self._step.phase):g} s"
        )

    def _mourn(self, child: Child, last_words: Dying | None) -> Lost:
        if last_words:
            child.connection.poll(_LAST_WORDS_S)  # it flushes its output as it exits
        ending, printed = child.end()
        if last_words:
            return self._lose(last_words.status, f"{last_words.error}\n{printed}".strip())
        return self._lose("crashed", f"the timing process {ending}\n{printed}".strip())

    def _lose(self, status: Status, error: str) -> Lost:
        self._child, self.busy = None, False
        return Lost(self._step.candidate, status, error)
