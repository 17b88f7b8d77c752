"""Shares candidates out among the timing processes, each as soon as the pool has compiled it."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from multiprocessing.connection import wait

from tunebase._host.revision import Revision
from tunebase._model.errors import TunebaseError
from tunebase._tuning.compile.messages import CompileResult, KernelResources
from tunebase._tuning.compile.pool import CompilePool
from tunebase.sweep.engine.supervisor import ProcessLost, TimingProcess
from tunebase.sweep.worker.messages import (
    CandidateOutcome,
    CompileRequest,
    NeedsCompiling,
    ScreenRequest,
    SpecFault,
)

_LONGEST_WAIT_S = 3600.0


class KeyFailedError(TunebaseError):
    """The key cannot be swept, and no config is to blame."""


def wait_for(workers: Sequence[TimingProcess | CompilePool]) -> list[object]:
    """Sleep until one of them has a message or a deadline."""
    timeout = min(worker.next_due() for worker in workers) - time.monotonic()
    connections = [connection for worker in workers for connection in worker.connections()]
    return list(wait(connections, min(max(0.0, timeout), _LONGEST_WAIT_S)))


def messages_of(process: TimingProcess) -> Iterator[object]:
    while (message := process.advance()) is not None:
        if isinstance(message, SpecFault):
            raise KeyFailedError(message.error)
        yield message


def answers(processes: Sequence[TimingProcess]) -> Iterator[tuple[int, object]]:
    """Every message until no process is busy, each with the index of its sender."""
    while any(process.busy for process in processes):
        wait_for(processes)
        for gpu, process in enumerate(processes):
            for message in messages_of(process):
                yield gpu, message


def compile_ahead(process: TimingProcess, pool: CompilePool, requests: Iterable[CompileRequest]) -> None:
    """Return once the pool is idle. A fault is passed over, since screening meets it again."""
    waiting = list(requests)
    while waiting or process.busy or pool.connections():
        if waiting and not process.busy:
            process.ask(waiting.pop(0))
        readable = wait_for([process, pool])
        while (message := process.advance()) is not None:
            if isinstance(message, NeedsCompiling):
                pool.submit(message.job)
        pool.advance(readable)


def outcome_of_loss(loss: ProcessLost) -> CandidateOutcome:
    """The failure of the candidate that was running when its process was lost."""
    if loss.candidate is None:
        raise KeyFailedError(f"no config was running, but {loss.error}")
    return CandidateOutcome(loss.candidate, loss.status, error=loss.error)


class ScreenDispatcher:
    """One pass over the candidates of `request`. Each gets one outcome, unless the pass is halted."""

    def __init__(
        self,
        processes: Sequence[TimingProcess],
        pool: CompilePool,
        request: ScreenRequest,
        best_ms: Callable[[], float],
    ) -> None:
        self._processes = processes
        self._pool = pool
        self._request = request
        self._best_ms = best_ms
        self._ready = list(request.candidates)
        self._asked: list[dict[int, None]] = [{} for _ in processes]
        self._waiting: dict[str, list[int]] = {}
        self._retries: dict[int, int] = {}  # by GPU: the candidate that ran out of memory there
        self._retried: set[int] = set()
        self._lost_idle: set[int] = set()  # the GPUs whose process died while no candidate ran
        self._is_halted = False

    def __iter__(self) -> Iterator[tuple[int, CandidateOutcome | Revision]]:
        """Yield outcomes and new revisions as they arrive, each with the index of its GPU."""
        while self._has_work() or any(process.busy for process in self._processes):
            if not self._is_halted:
                self._hand_out()
            readable = wait_for([*self._processes, self._pool])
            for gpu, process in enumerate(self._processes):
                for message in messages_of(process):
                    yield from ((gpu, each) for each in self._take(gpu, message))
            for compiled in self._pool.advance(readable):
                yield from ((0, failure) for failure in self._release(compiled))

    def halt(self) -> None:
        """Let each process finish the candidate that it has begun, and drop the rest."""
        if not self._is_halted:
            self._is_halted = True
            for process in self._processes:
                process.halt()

    def _has_work(self) -> bool:
        return not self._is_halted and bool(self._ready or self._waiting or self._retries)

    def _hand_out(self) -> None:
        count = len(self._processes)
        for gpu, process in enumerate(self._processes):
            if process.busy or not (self._ready or gpu in self._retries):
                continue
            # Shares that shrink let the GPUs finish together.
            share = len(self._ready) if count == 1 else math.ceil(len(self._ready) / (2 * count))
            retry = self._retries.pop(gpu, None)
            batch = ([] if retry is None else [retry]) + self._ready[:share]
            del self._ready[:share]
            self._asked[gpu] = dict.fromkeys(batch)
            usable = frozenset(job for job, done in self._pool.finished.items() if not done.failure)
            process.ask(
                replace(
                    self._request, candidates=batch, best_ms=self._best_ms(), compiled=usable, retry=retry
                )
            )

    def _take(self, gpu: int, message: object) -> Iterator[CandidateOutcome | Revision]:
        if isinstance(message, NeedsCompiling):
            del self._asked[gpu][message.candidate]
            self._waiting.setdefault(message.job.name, []).append(message.candidate)
            self._pool.submit(message.job)
            if message.job.name in self._pool.finished:
                yield from self._release(self._pool.finished[message.job.name])
        elif isinstance(message, CandidateOutcome):
            del self._asked[gpu][message.candidate]
            self._lost_idle.discard(gpu)
            yield message
        elif isinstance(message, Revision):
            yield message
        elif isinstance(message, ProcessLost):
            yield from self._take_loss(gpu, message)

    def _take_loss(self, gpu: int, loss: ProcessLost) -> Iterator[CandidateOutcome]:
        self._ready[:0] = [each for each in self._asked[gpu] if each != loss.candidate]
        if loss.candidate is None and gpu not in self._lost_idle:
            self._lost_idle.add(gpu)  # an earlier config may have done the damage, so try once more
        elif loss.candidate is not None and loss.lacked_memory and loss.candidate not in self._retried:
            self._retried.add(loss.candidate)
            self._retries[gpu] = loss.candidate
        else:
            self._lost_idle.discard(gpu)
            yield outcome_of_loss(loss)

    def _release(self, compiled: CompileResult) -> Iterator[CandidateOutcome]:
        for candidate in self._waiting.pop(compiled.job, []):
            if compiled.failure:
                resources = KernelResources(
                    shared_bytes=compiled.shared_bytes, jobs=frozenset({compiled.job})
                )
                yield CandidateOutcome(candidate, compiled.failure, error=compiled.error, resources=resources)
            else:
                self._ready.append(candidate)
