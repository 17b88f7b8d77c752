"""Sweeps one key: screens what its feed proposes on every GPU, then has the finalists meet on the first."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from tunebase._host.revision import Revision
from tunebase._model.identity import config_hash
from tunebase._model.records import Stage
from tunebase._tuning.compile.messages import KernelResources
from tunebase._tuning.compile.pool import CompilePool
from tunebase.sweep.engine.dispatch import Dispatch, answers
from tunebase.sweep.engine.finals import FinalField
from tunebase.sweep.engine.protocols import Entrant, Feed, KeyReport, Listener, Row
from tunebase.sweep.engine.supervisor import TimingProcess
from tunebase.sweep.spec.plan import KeyPlan, Plan
from tunebase.sweep.worker.messages import Final, Outcome, Screen

# GPUs of one model differ by a few percent, so whoever is this close on another GPU is a true rival.
_RIVAL_REACH = 1.05
_VISITS = itertools.count(1)


class RevisionKeeper:
    """Configs compete only within one revision, so it cannot change once a row is out."""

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
    def __init__(
        self,
        plan: Plan,
        key: KeyPlan,
        processes: Sequence[TimingProcess],
        pool: CompilePool,
        revision: RevisionKeeper,
        listener: Listener,
    ) -> None:
        self.report = KeyReport(key)
        self.latencies: dict[int, float] = {}  # of the screened candidates that can win
        self._plan = plan
        self._processes = processes
        self._pool = pool
        self._revision = revision
        self._listener = listener
        self._visit = next(_VISITS)
        self._best_ms = math.inf
        self._generations: dict[int, int] = {}
        self._checked_on: dict[int, int] = {}
        self._resources: dict[int, KernelResources] = {}
        self._originals: dict[int, int] = {}

    def screen(self, feed: Feed, expected_ms: Mapping[int, float]) -> None:
        for generation in itertools.count():
            proposed = feed.propose(self.report.screened)
            if not proposed:
                return
            self.report.configs.update(proposed)
            fresh = [each for each in proposed if each not in self.report.screened]
            self._generations.update(dict.fromkeys(fresh, generation))
            # The likely fastest go first: the sooner a good time is known, the less is spent on bad ones.
            fresh.sort(key=lambda each: expected_ms.get(each, math.inf))
            request = Screen(self.report.plan.index, fresh, visit=self._visit, baseline=self._plan.baseline)
            dispatch = Dispatch(self._processes, self._pool, request, lambda: self._best_ms)
            for gpu, news in dispatch:
                if isinstance(news, Revision):
                    self._revision.revise(news, self._listener.warn)
                    continue
                self._take_screening(gpu, news)
                if feed.time_is_up():
                    dispatch.halt()
            if feed.time_is_up():
                self._pool.cancel()
                return

    def hold_final(self, entrants: Mapping[int, Entrant]) -> None:
        self.report.configs.update({each: entrant.config for each, entrant in entrants.items()})
        meeting = self._meeting(entrants, self._hold_finals_elsewhere())
        while request := meeting.request():
            if strangers := self._unchecked(request):
                self._check(strangers, meeting)
            else:
                self._race({0: meeting})
        self.report.finals.update({each: self._described(done) for each, done in meeting.outcomes.items()})
        timed = [each for each in self.report.finals.values() if each.status == "ok"]
        self.report.winner = min(
            (each for each in timed if self._plan.can_win(each.candidate)),
            key=lambda each: (each.latency_ms, config_hash(self.report.configs[each.candidate])),
            default=None,
        )

    def _take_screening(self, gpu: int, outcome: Outcome) -> None:
        candidate = outcome.candidate
        self.report.screened[candidate] = outcome
        self._checked_on[candidate], self._resources[candidate] = gpu, outcome.resources
        if outcome.copy_of is not None:
            self._originals[candidate] = outcome.copy_of
        if outcome.latency_ms is not None and self._plan.can_win(candidate):
            self.latencies[candidate] = outcome.latency_ms
            self._best_ms = min(self._best_ms, outcome.latency_ms)
        self._emit("screen" if outcome.copy_of is None else "copied", gpu, outcome)

    def _screened_on(self, gpu: int) -> dict[int, float]:
        return {each: ms for each, ms in self.latencies.items() if self._checked_on[each] == gpu}

    def _hold_finals_elsewhere(self) -> list[dict[int, float]]:
        """Each further GPU's run needs a final of its own, or its short timings would count as full ones."""
        fields = {
            gpu: FinalField(self.report.plan.index, self._screened_on(gpu), self._originals)
            for gpu in range(1, len(self._processes))
        }
        while any(field.request() for field in fields.values()):
            self._race(fields)
        for field in fields.values():
            self.report.finals.update({each: o for each, o in field.outcomes.items() if o.status != "ok"})
        return [
            {each: done.latency_ms for each, done in field.outcomes.items() if done.latency_ms is not None}
            for field in fields.values()
        ]

    def _meeting(self, entrants: Mapping[int, Entrant], elsewhere: list[dict[int, float]]) -> FinalField:
        outcomes = self.report.screened | self.report.finals
        failed = {each for each, outcome in outcomes.items() if outcome.status != "ok"}
        welcome = {
            each: entrants[each] for each in entrants if each not in failed and self._plan.can_win(each)
        }
        known = {
            each: entrant.latency_ms for each, entrant in welcome.items() if entrant.latency_ms is not None
        }
        required = [each for each, entrant in welcome.items() if entrant.required]
        guests = {each: ms for finalists in elsewhere for each, ms in finalists.items()}
        reach = min(guests.values(), default=0.0) * _RIVAL_REACH
        for finalists in elsewhere:
            required += [each for each, ms in finalists.items() if ms <= max(reach, min(finalists.values()))]
        baseline = self._plan.baseline
        has_baseline = baseline not in failed and (baseline in outcomes or baseline in entrants)
        return FinalField(
            self.report.plan.index,
            known | guests | self._screened_on(0),
            {copy: original for copy, original in self._originals.items() if copy not in guests},
            list(dict.fromkeys(required)),
            baseline if has_baseline else None,
        )

    def _unchecked(self, request: Final) -> list[int]:
        return [each for each in request.runners() if self._checked_on.get(each) != 0]

    def _check(self, strangers: list[int], meeting: FinalField) -> None:
        """Compile and check on the first GPU those finalists that were not screened there."""
        request = Screen(self.report.plan.index, strangers, check_only=True)
        for _, news in Dispatch(self._processes[:1], self._pool, request, lambda: self._best_ms):
            if isinstance(news, Revision):
                self._revision.revise(news, self._listener.warn)
                continue
            self._checked_on[news.candidate], self._resources[news.candidate] = 0, news.resources
            if news.status != "ok":
                meeting.take(news)
                self._emit("final", 0, news)

    def _race(self, fields: Mapping[int, FinalField]) -> None:
        for gpu, field in fields.items():
            if request := field.request():
                self._processes[gpu].ask(request)
        for gpu, message in answers(self._processes):
            if outcome := fields[gpu].take(message):
                self._emit("final", gpu, self._described(outcome))

    def _described(self, outcome: Outcome) -> Outcome:
        return replace(outcome, resources=self._resources[outcome.candidate])

    def _emit(self, stage: Stage, gpu: int, outcome: Outcome) -> None:
        jobs = [self._pool.finished.get(job) for job in outcome.resources.jobs]
        seconds = [job.seconds for job in jobs if job and job.seconds is not None]
        self._listener.row(
            Row(
                key=self.report.plan,
                stage=stage,
                outcome=outcome,
                revision=self._revision.fixed(),
                compile_s=sum(seconds) if jobs and len(seconds) == len(jobs) else None,
                config=self.report.configs[outcome.candidate],
                generation=self._generations.get(outcome.candidate),
                gpu=gpu,
                copied_from=None if outcome.copy_of is None else self.report.configs[outcome.copy_of],
            )
        )
