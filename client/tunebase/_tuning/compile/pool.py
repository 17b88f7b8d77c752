"""Hands compilations to a pool of processes: each once, the longest first, under a deadline."""

import heapq
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection

from tunebase._tuning.compile.messages import CompileJob, CompileResult
from tunebase._tuning.process.deadlines import Deadlines, PhaseStarted
from tunebase._tuning.process.fork_server import KILLED, ForkServer, WorkerProcess

COMPILER_ROLE = "tunebase._tuning.compile.worker:main"


@dataclass
class _Assignment:
    child: WorkerProcess
    job: CompileJob
    due: float


class CompilePool:
    """Starts processes as jobs need them. It never blocks: the caller waits on `connections`.

    Each new process first calls `set_up`, which must pickle: a spec may set Triton's knobs as it loads.
    """

    def __init__(
        self,
        fork_server: ForkServer,
        set_up: Callable[[], object],
        max_shared_bytes: int | None,
        size: int,
        deadlines: Deadlines,
    ) -> None:
        self.finished: dict[str, CompileResult] = {}
        self._start = partial(fork_server.start, COMPILER_ROLE, set_up, max_shared_bytes)
        self._size = size
        self._deadlines = deadlines
        self._submitted: set[str] = set()
        self._retried: set[str] = set()
        self._queued: dict[str, CompileJob] = {}
        self._queue: list[tuple[float, float, str]] = []  # It may still name jobs that have left.
        self._idle: list[WorkerProcess] = []
        self._busy: list[_Assignment] = []

    def submit(self, job: CompileJob, priority: float = 0) -> None:
        """The lowest priority starts first. Submitting a job again can only bring it forward."""
        if job.name not in self._submitted:
            self._submitted.add(job.name)
            self._queued[job.name] = job
        if job.name in self._queued:
            heapq.heappush(self._queue, (priority, -job.weight, job.name))

    def withdraw(self, name: str) -> None:
        """Drop a job unless it has started. It may be submitted again."""
        if self._queued.pop(name, None):
            self._submitted.remove(name)

    def connections(self) -> list[Connection]:
        return [assignment.child.connection for assignment in self._busy]

    def next_due(self) -> float:
        return min((assignment.due for assignment in self._busy), default=math.inf)

    def advance(self, readable: list[object]) -> list[CompileResult]:
        """Collect what has finished or is overdue, and hand out more."""
        done = []
        for assignment in list(self._busy):
            if compiled := self._collect(assignment, assignment.child.connection in readable):
                self._busy.remove(assignment)
                self.finished[compiled.job] = compiled
                done.append(compiled)
        while self._queue and len(self._busy) < self._size:
            if (job := self._queued.pop(heapq.heappop(self._queue)[-1], None)) is None:
                continue
            child = self._idle_child() or self._start()
            child.send(job)
            self._busy.append(_Assignment(child, job, time.monotonic() + self._deadlines.seconds("setup")))
        return done

    def cancel(self) -> None:
        """Drop the jobs that are not finished, so that the pool is idle. They may be submitted again."""
        for assignment in self._busy:
            assignment.child.end()
        self._busy.clear()
        self._queue.clear()
        self._queued.clear()
        self._submitted = set(self.finished)

    def end_idle_workers(self) -> None:
        while self._idle:
            self._idle.pop().end()

    def close(self) -> None:
        for child in self._idle + [assignment.child for assignment in self._busy]:
            child.abandon()

    def _idle_child(self) -> WorkerProcess | None:
        while self._idle:
            child = self._idle.pop()
            if not child.connection.poll():
                return child
            child.end()  # it died while idle, which is no job's fault
        return None

    def _collect(self, assignment: _Assignment, readable: bool) -> CompileResult | None:
        child, job = assignment.child, assignment.job.name
        limit = self._deadlines.seconds("compile")
        if not readable:
            if time.monotonic() < assignment.due or child.connection.poll():
                return None
            child.end()
            return CompileResult(job, failure="timeout", error=f"compiling took more than {limit:g} s")
        message = child.receive()
        if isinstance(message, PhaseStarted):
            assignment.due = time.monotonic() + limit
            return None
        if isinstance(message, CompileResult):
            self._idle.append(child)
            return message
        ending, printed = child.end()
        if ending == KILLED and job not in self._retried:  # the other compilers may have taken the memory
            self._retried.add(job)
            assignment.child = self._start()
            assignment.child.send(assignment.job)
            assignment.due = time.monotonic() + self._deadlines.seconds("setup")
            return None
        return CompileResult(job, failure="crashed", error=f"the compiler {ending}\n{printed}".strip())
