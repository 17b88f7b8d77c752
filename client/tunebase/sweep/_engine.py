"""Runs a sweep: screens each key's configs as the pool compiles them, then times the finalists."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from multiprocessing.connection import wait
from typing import Protocol, Self

from tunebase._errors import TunebaseError
from tunebase._identity import config_hash
from tunebase._records import Stage, Status
from tunebase.sweep._effort import contenders
from tunebase.sweep._loading import SpecFile
from tunebase.sweep._messages import (
    Compiled,
    Deferred,
    Final,
    Introduce,
    Introduction,
    Outcome,
    Refused,
    Resources,
    Screen,
)
from tunebase.sweep._nursery import Nursery
from tunebase.sweep._plan import KeyPlan
from tunebase.sweep._pool import CompilePool
from tunebase.sweep._revision import Revision
from tunebase.sweep._supervisor import Deadlines, Lost, TimingProcess

_LONGEST_WAIT_S = 3600.0


@dataclass(frozen=True)
class Row:
    key: KeyPlan
    stage: Stage
    outcome: Outcome
    revision: Revision
    compile_s: float | None


@dataclass
class KeyReport:
    """How one key went. `error` is set if it could not be swept at all."""

    plan: KeyPlan
    screened: dict[int, Outcome] = field(default_factory=dict)
    finals: dict[int, Outcome] = field(default_factory=dict)
    winner: Outcome | None = None
    error: str | None = None

    def statuses(self) -> Counter[Status]:
        return Counter(outcome.status for outcome in (self.screened | self.finals).values())


class Listener(Protocol):
    def row(self, row: Row) -> None: ...

    def warn(self, message: str) -> None: ...


class Engine:
    """`introduce` loads the spec; `sweep` then takes any of the plan's keys, with any of their candidates."""

    def __init__(self, spec: SpecFile, deadlines: Deadlines, compilers: int) -> None:
        self._spec = spec
        self._deadlines = deadlines
        self._compilers = compilers
        self._closing = ExitStack()
        self._nursery = Nursery()
        self._closing.callback(self._nursery.close)
        self._timing = TimingProcess(self._nursery, spec, deadlines)
        self._closing.callback(self._timing.close)
        self._revision_is_fixed = False
        self._warned_of_revision = False
        self._last_latencies: dict[int, float] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._closing.close()

    def introduce(self) -> Introduction:
        for message in self._exchange(Introduce()):
            if isinstance(message, Introduction):
                introduction = message
            elif isinstance(message, Lost):
                raise TunebaseError(f"loading {self._spec.path.name} failed: {message.error}")
        self._plan, self._revision = introduction.plan, introduction.revision
        shared_bytes = introduction.target.max_shared_bytes
        self._pool = CompilePool(self._nursery, self._spec, shared_bytes, self._compilers, self._deadlines)
        self._closing.callback(self._pool.close)
        return introduction

    def sweep(self, key: KeyPlan, listener: Listener) -> KeyReport:
        report = KeyReport(key)
        try:
            self._screen(report, listener)
            self._final(report, listener)
        except _KeyRefused as refusal:
            report.error = str(refusal)
        return report

    def _exchange(self, request: object) -> Iterator[object]:
        """Ask the timing process something while the pool is idle."""
        self._timing.ask(request)
        while self._timing.busy:
            _wait([self._timing])
            yield from self._timing_messages()

    def _timing_messages(self) -> Iterator[object]:
        while (message := self._timing.advance()) is not None:
            if isinstance(message, Refused):
                raise _KeyRefused(message.error)
            yield message

    def _screen(self, report: KeyReport, listener: Listener) -> None:
        # The last key's fastest go first: the sooner a good time is known, the less is spent on bad ones.
        ready = sorted(report.plan.candidates, key=lambda each: self._last_latencies.get(each, math.inf))
        asked: dict[int, None] = {}
        waiting: dict[str, list[int]] = {}
        lost_after: int | None = None

        def release(compiled: Compiled) -> None:
            for candidate in waiting.pop(compiled.job, []):
                if compiled.failure:
                    resources = Resources(shared_bytes=compiled.shared_bytes, jobs=frozenset({compiled.job}))
                    failure = Outcome(candidate, compiled.failure, error=compiled.error, resources=resources)
                    self._report(report, "screen", failure, listener)
                else:
                    ready.append(candidate)

        while ready or waiting or self._timing.busy:
            if ready and not self._timing.busy:
                asked = dict.fromkeys(ready)
                ready.clear()
                usable = frozenset(job for job, done in self._pool.finished.items() if not done.failure)
                best_ms = min(self._latencies(report).values(), default=math.inf)
                self._timing.ask(Screen(report.plan.index, list(asked), best_ms, usable))
            readable = _wait([self._timing, self._pool])
            for message in self._timing_messages():
                if isinstance(message, Deferred):
                    del asked[message.candidate]
                    waiting.setdefault(message.job.name, []).append(message.candidate)
                    self._pool.submit(message.job)
                    if message.job.name in self._pool.finished:
                        release(self._pool.finished[message.job.name])
                elif isinstance(message, Revision):
                    self._revise(message, listener)
                elif _is_unblamed(message) and lost_after != len(report.screened):
                    lost_after = len(report.screened)  # perhaps of damage done earlier, so try once more
                    ready[:0] = asked
                elif isinstance(message, Outcome | Lost):
                    outcome = message if isinstance(message, Outcome) else _blamed(message)
                    del asked[outcome.candidate]
                    self._report(report, "screen", outcome, listener)
                    if isinstance(message, Lost):
                        ready[:0] = asked
            for compiled in self._pool.advance(readable):
                release(compiled)
        self._last_latencies = self._latencies(report)

    def _final(self, report: KeyReport, listener: Listener) -> None:
        """A fault among interleaved launches has no clear culprit, so that final is run again stepwise."""
        one_at_a_time = False
        while not any(outcome.status == "ok" for outcome in report.finals.values()):
            standing = {each: ms for each, ms in self._latencies(report).items() if each not in report.finals}
            if not standing:
                return
            working = {each for each, outcome in report.screened.items() if outcome.status == "ok"}
            baseline = self._plan.baseline if self._plan.baseline in working - set(report.finals) else None
            for message in self._exchange(
                Final(report.plan.index, contenders(standing), baseline, one_at_a_time)
            ):
                if _is_unblamed(message) and not one_at_a_time:
                    one_at_a_time = True
                elif isinstance(message, Outcome | Lost):
                    outcome = message if isinstance(message, Outcome) else _blamed(message)
                    resources = report.screened[outcome.candidate].resources
                    self._report(report, "final", replace(outcome, resources=resources), listener)
        report.winner = min(
            (
                each
                for each in report.finals.values()
                if each.status == "ok" and self._plan.can_win(each.candidate)
            ),
            key=lambda each: (each.latency_ms, config_hash(self._plan.configs[each.candidate])),
            default=None,
        )

    def _latencies(self, report: KeyReport) -> dict[int, float]:
        return {
            candidate: outcome.latency_ms
            for candidate, outcome in report.screened.items()
            if outcome.latency_ms is not None and self._plan.can_win(candidate)
        }

    def _report(self, report: KeyReport, stage: Stage, outcome: Outcome, listener: Listener) -> None:
        (report.finals if stage == "final" else report.screened)[outcome.candidate] = outcome
        jobs = [self._pool.finished.get(job) for job in outcome.resources.jobs]
        seconds = [job.seconds for job in jobs if job and job.seconds is not None]
        compile_s = sum(seconds) if jobs and len(seconds) == len(jobs) else None
        self._revision_is_fixed = True
        listener.row(Row(report.plan, stage, outcome, self._revision, compile_s))

    def _revise(self, revision: Revision, listener: Listener) -> None:
        """Configs compete only within one revision, so it cannot change once a row is out."""
        if not self._revision_is_fixed:
            self._revision = revision
        elif revision.source not in (None, self._revision.source) and not self._warned_of_revision:
            self._warned_of_revision = True
            listener.warn(
                "run launches a Triton kernel that the kernel's hash may not cover, so editing it would "
                "not start a new revision; name that kernel in run, or set revision="
            )


class _KeyRefused(TunebaseError):
    pass


def _is_unblamed(message: object) -> bool:
    return isinstance(message, Lost) and message.candidate is None


def _blamed(loss: Lost) -> Outcome:
    if loss.candidate is None:
        raise _KeyRefused(f"no config was running, but {loss.error}")
    return Outcome(loss.candidate, loss.status, error=loss.error)


def _wait(parties: list[TimingProcess | CompilePool]) -> list[object]:
    """Sleep until one of them has a message or a deadline."""
    timeout = min(party.next_due() for party in parties) - time.monotonic()
    connections = [connection for party in parties for connection in party.connections()]
    return list(wait(connections, min(max(0.0, timeout), _LONGEST_WAIT_S)))
