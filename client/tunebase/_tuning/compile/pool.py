"""Hands compilations to a pool of processes: each once, the longest first, under a deadline."""

import heapq
import math
import os
import time
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

from tunebase._tuning.process.fork_server import KILLED, Child, Nursery
from tunebase.sweep.engine.supervisor import Deadlines
from tunebase.sweep.spec.loading import SpecFile
from tunebase.sweep.worker.messages import Began, Compiled, Job


def usable_cores() -> int:
    """The cores that this process may use, within a container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores, math.ceil(int(quota) / int(period)))
    except (OSError, ValueError):  # no quota
        return cores


@dataclass
class _Assignment:
    child: Child
    job: Job
    due: float


class CompilePool:
    """Starts processes as jobs need them. It never blocks: the caller waits on `connections`."""

    def __init__(
        self, nursery: Nursery, spec: SpecFile, max_shared_bytes: int | None, size: int, deadlines: Deadlines
    ) -> None:
        self.finished: dict[str, Compiled] = {}
        self._start = partial(nursery.start, "compiler", spec, max_shared_bytes)
        self._size = size
        self._deadlines = deadlines
        self._submitted: set[str] = set()
        self._retried: set[str] = set()
        self._queue: list[tuple[float, str, Job]] = []
        self._idle: list[Child] = []
        self._busy: list[_Assignment] = []

    def submit(self, job: Job) -> None:
        if job.name not in self._submitted:
            self._submitted.add(job.name)
            heapq.heappush(self._queue, (-job.weight, job.name, job))

    def connections(self) -> list[Connection]:
        return [assignment.child.connection for assignment in self._busy]

    def next_due(self) -> float:
        return min((assignment.due for assignment in self._busy), default=math.inf)

    def advance(self, readable: list[object]) -> list[Compiled]:
        """Collect what has finished or is overdue, and hand out more."""
        done = []
        for assignment in list(self._busy):
            if compiled := self._collect(assignment, assignment.child.connection in readable):
                self._busy.remove(assignment)
                self.finished[compiled.job] = compiled
                done.append(compiled)
        while self._queue and len(self._busy) < self._size:
            job = heapq.heappop(self._queue)[-1]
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
        self._submitted = set(self.finished)

    def close(self) -> None:
        for child in self._idle + [assignment.child for assignment in self._busy]:
            child.abandon()

    def _idle_child(self) -> Child | None:
        while self._idle:
            child = self._idle.pop()
            if not child.connection.poll():
                return child
            child.end()  # it died while idle, which is no job's fault
        return None

    def _collect(self, assignment: _Assignment, readable: bool) -> Compiled | None:
        child, job = assignment.child, assignment.job.name
        limit = self._deadlines.seconds("compile")
        if not readable:
            if time.monotonic() < assignment.due or child.connection.poll():
                return None
            child.end()
            return Compiled(job, failure="timeout", error=f"compiling took more than {limit:g} s")
        message = child.receive()
        if isinstance(message, Began):
            assignment.due = time.monotonic() + limit
            return None
        if isinstance(message, Compiled):
            self._idle.append(child)
            return message
        ending, printed = child.end()
        if ending == KILLED and job not in self._retried:  # the other compilers may have taken the memory
            self._retried.add(job)
            assignment.child = self._start()
            assignment.child.send(assignment.job)
            assignment.due = time.monotonic() + self._deadlines.seconds("setup")
            return None
        return Compiled(job, failure="crashed", error=f"the compiler {ending}\n{printed}".strip())
