"""Sweeps one key: screens its candidates on all GPUs, then times the finalists together on the first."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from tunebase._host.revision import Revision
from tunebase._model.records import Stage
from tunebase._tuning.compile.messages import KernelResources
from tunebase._tuning.compile.pool import CompilePool
from tunebase.sweep.engine.dispatch import ScreenDispatcher, answers
from tunebase.sweep.engine.finals import FinalState
from tunebase.sweep.engine.protocols import (
    CandidateSource,
    ExtraFinalist,
    KeyReport,
    ResultListener,
    SweepResult,
)
from tunebase.sweep.engine.supervisor import TimingProcess
from tunebase.sweep.spec.plan import KeyPlan, SweepPlan
from tunebase.sweep.worker.messages import CandidateOutcome, FinalRequest, ScreenRequest

# GPUs of one model differ by a few percent, so a finalist this close on another GPU may be the best.
_CROSS_GPU_MARGIN = 1.05


class RevisionKeeper:
    """Holds the kernel's revision. Configs compete within one revision, so the first result fixes it."""

    def __init__(self, revision: Revision) -> None:
        self._revision = revision
        self._is_fixed = False
        self._has_warned = False

    def fixed(self) -> Revision:
        self._is_fixed = True
        return self._revision

    def revise(self, revision: Revision, warn: Callable[[str], None]) -> None:
        if not self._is_fixed:
            self._revision = revision
        elif revision.source not in (None, self._revision.source) and not self._has_warned:
            self._has_warned = True
            warn(
                "run launches a Triton kernel that the kernel's hash may not cover, so editing it would "
                "not start a new revision; name that kernel in run, or set revision="
            )


class KeySweep:
    """Call `screen`, then `hold_final`. The outcomes go to the listener as they come, and into `report`."""

    def __init__(
        self,
        plan: SweepPlan,
        key: KeyPlan,
        processes: Sequence[TimingProcess],
        pool: CompilePool,
        revision: RevisionKeeper,
        listener: ResultListener,
    ) -> None:
        self.report = KeyReport(key)
        self.latencies: dict[int, float] = {}  # of the screened candidates that can win
        self._plan = plan
        self._processes = processes
        self._pool = pool
        self._revision = revision
        self._listener = listener
        self._best_ms = math.inf
        self._generations: dict[int, int] = {}
        self._checked_on: dict[int, int] = {}  # the GPU on which each candidate was last checked
        self._resources: dict[int, KernelResources] = {}

    def screen(self, source: CandidateSource, expected_ms: Mapping[int, float]) -> None:
        for generation in itertools.count():
            proposed = source.propose(self.report.screened)
            if not proposed:
                return
            self.report.configs.update(proposed)
            fresh = [each for each in proposed if each not in self.report.screened]
            self._generations.update(dict.fromkeys(fresh, generation))
            # The likely fastest go first: the sooner a good time is known, the less is spent on bad ones.
            fresh.sort(key=lambda each: expected_ms.get(each, math.inf))
            request = ScreenRequest(self.report.plan.index, fresh)
            dispatch = ScreenDispatcher(self._processes, self._pool, request, lambda: self._best_ms)
            for gpu, message in dispatch:
                if isinstance(message, Revision):
                    self._revision.revise(message, self._listener.warn)
                    continue
                self._take_screening(gpu, message)
                if source.time_is_up():
                    dispatch.halt()
            if source.time_is_up():
                self._pool.cancel()
                return

    def hold_final(self, extra_finalists: Mapping[int, ExtraFinalist]) -> None:
        self.report.configs.update({each: extra.config for each, extra in extra_finalists.items()})
        final = self._main_final(extra_finalists, self._hold_finals_elsewhere())
        while request := final.request():
            if unchecked := self._unchecked(request):
                self._check(unchecked, final)
            else:
                self._time_finals({0: final})
        self.report.finals.update({each: self._described(done) for each, done in final.outcomes.items()})

    def _take_screening(self, gpu: int, outcome: CandidateOutcome) -> None:
        candidate = outcome.candidate
        self.report.screened[candidate] = outcome
        self._checked_on[candidate], self._resources[candidate] = gpu, outcome.resources
        if outcome.latency_ms is not None and self._plan.can_win(candidate):
            self.latencies[candidate] = outcome.latency_ms
            self._best_ms = min(self._best_ms, outcome.latency_ms)
        self._emit("screen", gpu, outcome)

    def _screened_on(self, gpu: int) -> dict[int, float]:
        return {each: ms for each, ms in self.latencies.items() if self._checked_on[each] == gpu}

    def _hold_finals_elsewhere(self) -> list[dict[int, float]]:
        """Hold a final on each GPU but the first, and return the finalists' latencies on each.

        Each GPU's run needs its own: without a final, the server would count its screenings as full timings.
        """
        finals = {
            gpu: FinalState(self.report.plan.index, self._screened_on(gpu))
            for gpu in range(1, len(self._processes))
        }
        while any(final.request() for final in finals.values()):
            self._time_finals(finals)
        for final in finals.values():
            self.report.finals.update({each: o for each, o in final.outcomes.items() if o.status != "ok"})
        return [
            {each: done.latency_ms for each, done in final.outcomes.items() if done.latency_ms is not None}
            for final in finals.values()
        ]

    def _main_final(
        self, extra_finalists: Mapping[int, ExtraFinalist], elsewhere: list[dict[int, float]]
    ) -> FinalState:
        """The first GPU's final: its own fastest, the given candidates, and the other GPUs' fastest."""
        outcomes = self.report.screened | self.report.finals
        failed = {each for each, outcome in outcomes.items() if outcome.status != "ok"}
        eligible = {
            each: extra_finalists[each]
            for each in extra_finalists
            if each not in failed and self._plan.can_win(each)
        }
        earlier_ms = {
            each: extra.latency_ms for each, extra in eligible.items() if extra.latency_ms is not None
        }
        required = [each for each, extra in eligible.items() if extra.required]
        elsewhere_ms = {each: ms for finalists in elsewhere for each, ms in finalists.items()}
        cutoff_ms = min(elsewhere_ms.values(), default=0.0) * _CROSS_GPU_MARGIN
        for finalists in elsewhere:
            required += [
                each for each, ms in finalists.items() if ms <= max(cutoff_ms, min(finalists.values()))
            ]
        baseline = self._plan.baseline
        has_baseline = baseline not in failed and (baseline in outcomes or baseline in extra_finalists)
        return FinalState(
            self.report.plan.index,
            earlier_ms | {each: self.latencies[each] for each in elsewhere_ms} | self._screened_on(0),
            list(dict.fromkeys(required)),
            baseline if has_baseline else None,
        )

    def _unchecked(self, request: FinalRequest) -> list[int]:
        return [each for each in request.candidates() if self._checked_on.get(each) != 0]

    def _check(self, unchecked: list[int], final: FinalState) -> None:
        """Compile and check on the first GPU those finalists that were not screened there."""
        request = ScreenRequest(self.report.plan.index, unchecked, check_only=True)
        for _, message in ScreenDispatcher(self._processes[:1], self._pool, request, lambda: self._best_ms):
            if isinstance(message, Revision):
                self._revision.revise(message, self._listener.warn)
                continue
            self._checked_on[message.candidate], self._resources[message.candidate] = 0, message.resources
            if message.status != "ok":
                final.take(message)
                self._emit("final", 0, message)

    def _time_finals(self, finals: Mapping[int, FinalState]) -> None:
        for gpu, final in finals.items():
            if request := final.request():
                self._processes[gpu].ask(request)
        for gpu, message in answers(self._processes):
            if outcome := finals[gpu].take(message):
                self._emit("final", gpu, self._described(outcome))

    def _described(self, outcome: CandidateOutcome) -> CandidateOutcome:
        return replace(outcome, resources=self._resources[outcome.candidate])

    def _emit(self, stage: Stage, gpu: int, outcome: CandidateOutcome) -> None:
        jobs = [self._pool.finished.get(job) for job in outcome.resources.jobs]
        seconds = [job.seconds for job in jobs if job and job.seconds is not None]
        self._listener.result(
            SweepResult(
                key=self.report.plan,
                stage=stage,
                outcome=outcome,
                revision=self._revision.fixed(),
                compile_s=sum(seconds) if jobs and len(seconds) == len(jobs) else None,
                config=self.report.configs[outcome.candidate],
                generation=self._generations.get(outcome.candidate),
                gpu=gpu,
            )
        )
