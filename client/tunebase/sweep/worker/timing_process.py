"""The timing process. Only it runs configs, so a bad config can kill no other process."""

import functools
import os
import select
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any

import torch
import triton

from tunebase._host.error_status import error_text, lacks_memory, reporting_user_errors, status_of
from tunebase._host.revision import RevisionFinder
from tunebase._model.errors import TunebaseError
from tunebase._tuning.compile.intercept import LaunchInterceptor, NotCompiledYet
from tunebase._tuning.measure import sampling
from tunebase._tuning.measure.statistics import Samples
from tunebase._tuning.measure.timers import TimedCall
from tunebase._tuning.process.deadlines import PhaseStarted
from tunebase._tuning.process.exiting import exit_now
from tunebase._tuning.process.fork_server import gpu_variable
from tunebase.sweep.spec.launches import LaunchFolder, SweepSource
from tunebase.sweep.spec.loading import load_sweep
from tunebase.sweep.spec.plan import EXTRA_BASELINE, config_of, make_plan
from tunebase.sweep.spec.spec import Sweep, checked_versions
from tunebase.sweep.worker.builds import Build, SourceGuard
from tunebase.sweep.worker.device import open_device, run_facts
from tunebase.sweep.worker.inputs import KeyInputs
from tunebase.sweep.worker.launch_inputs import LaunchInputs
from tunebase.sweep.worker.messages import (
    CandidateOutcome,
    CompileRequest,
    DescribeDevice,
    DescribeSweep,
    DeviceDescription,
    FatalFault,
    FinalRequest,
    NeedsCompiling,
    RequestDone,
    ScreenRequest,
    SpecFault,
    StopScreening,
    SweepDescription,
    describe_launch,
)

# Each deferral starts the call over. One that launches more distinct kernels compiles the rest itself.
_MAX_DEFERRALS = 8


def main(
    connection: Connection, spec: SweepSource, gpu: str | None, timing: str | None, is_spare: bool
) -> None:
    if gpu is not None:  # to the spec, this GPU is the only one
        os.environ[gpu_variable()] = gpu
    interceptor = LaunchInterceptor()
    sweep = _warm_up(connection, spec) if is_spare else None
    worker = None
    while True:
        request = connection.recv()
        if isinstance(request, StopScreening):  # too late: the screening has ended by itself
            continue
        try:
            worker = worker or _TimingWorker(
                spec, sweep or _first_sweep(spec), interceptor, timing, connection
            )
            worker.serve(request)
        except TunebaseError as error:
            connection.send(SpecFault(str(error)))
            exit_now(1)
        except Exception as error:
            usable = worker is not None and worker.device_works()
            status = status_of(error, "runtime_error") if usable else "crashed"
            connection.send(FatalFault(status, error_text(error), usable and lacks_memory(error)))
            exit_now(1)
        else:
            connection.send(RequestDone())


def _first_sweep(spec: SweepSource) -> Sweep:
    return spec.sweep(0) if isinstance(spec, LaunchFolder) else load_sweep(spec)


def _warm_up(connection: Connection, spec: SweepSource) -> Sweep | None:
    """Prepare a spare process, but make no GPU context, which would hold hundreds of megabytes."""
    try:
        sweep = _first_sweep(spec)
        if not triton.knobs.runtime.interpret and torch.cuda.is_available():
            torch.cuda.init()
            triton.runtime.driver.active.get_current_target()
    except Exception:  # the spec may load once the last process has freed what it holds
        sweep = None
    holds_memory = torch.cuda.is_initialized() and torch.cuda.memory_reserved(0) > 0
    if (sweep is None or holds_memory) and not connection.poll():
        exit_now(0)
    return sweep


class _TimingWorker:
    """Serves the requests in `messages` on one device."""

    def __init__(
        self,
        spec: SweepSource,
        sweep: Sweep,
        interceptor: LaunchInterceptor,
        timing: str | None,
        connection: Connection,
    ) -> None:
        self._send = connection.send
        self._inbox = select.poll()
        self._inbox.register(connection, select.POLLIN)
        self._interceptor = interceptor
        self._sweep = sweep
        self._folder = spec if isinstance(spec, LaunchFolder) else None
        self._device = open_device(timing)
        self._sources = SourceGuard(sweep, spec)
        self._revision = RevisionFinder(sweep.run, sweep.revision, self._sources.files, sweep.build)
        self._key: int | None = None
        self._inputs: KeyInputs | None = None
        self._calls: dict[int, TimedCall] = {}
        self._checked: dict[int, bool] = {}
        self._call_ms: dict[int, float] = {}
        self._deferrals: Counter[int] = Counter()

    def serve(
        self, request: DescribeSweep | DescribeDevice | CompileRequest | ScreenRequest | FinalRequest
    ) -> None:
        if isinstance(request, DescribeSweep) and self._folder:
            self._send(describe_launch(self._folder, 0, self._device.target, run_facts(self._device)))
        elif isinstance(request, DescribeSweep):
            target = self._device.target
            plan = make_plan(self._sweep, target)
            revision = self._revision.revision()
            self._sources.begin()
            self._send(SweepDescription(self._sweep.name, target, plan, revision, self._run_facts()))
        elif isinstance(request, DescribeDevice):
            self._send(DeviceDescription(self._run_facts()))
        elif isinstance(request, CompileRequest):
            self._list_jobs(request)
        elif isinstance(request, ScreenRequest):
            self._screen_all(request)
        else:
            self._final(request)

    def device_works(self) -> bool:
        try:
            self._device.timer.synchronize()
        except Exception:
            return False
        return True

    def _run_facts(self) -> dict[str, Any]:
        facts, given = run_facts(self._device), self._sweep.versions or {}
        with reporting_user_errors("versions"):
            compilers = checked_versions(given() if callable(given) else given)
        return facts | {"versions": facts["versions"] | compilers}

    def _load(self, key: int) -> KeyInputs:
        if self._inputs is None or self._key != key:
            self._send(PhaseStarted("setup"))
            self._turn_to(key)
            device = self._device.torch_device
            if self._folder:
                self._inputs = LaunchInputs(
                    self._sweep,
                    self._folder.launches[key],
                    device,
                    lambda phase: self._send(PhaseStarted(phase)),
                )
            else:
                self._inputs = KeyInputs(self._sweep, self._sweep._keys[key], device)
            with reporting_user_errors("inputs or reference"):
                self._device.timer.synchronize()
        return self._inputs

    def _turn_to(self, key: int) -> None:
        """Free the last inputs, before the next are made."""
        if self._key != key:
            self._deferrals.clear()
            if self._folder:
                self._sweep = self._folder.sweep(key)
        self._key, self._inputs = key, None
        self._calls.clear()

    def _list_jobs(self, request: CompileRequest) -> None:
        self._turn_to(request.key)
        self._interceptor.compiled.clear()
        with suppress(Exception):  # screening meets the same fault, and reports it
            arguments = self._sweep.inputs(self._sweep._keys[0], self._device.torch_device)
            for candidate in request.candidates:
                config = config_of(self._sweep, candidate, self._device.target)
                try:
                    with suppress(Exception), self._interceptor.watching(lambda _: None, defer=True):
                        self._sweep.run(config, *arguments)
                        break  # It ran, so the pool is of no use, and the arguments are spent.
                except NotCompiledYet as stop:
                    self._send(NeedsCompiling(candidate, stop.job))
        self._device.timer.synchronize()

    def _screen_all(self, request: ScreenRequest) -> None:
        self._interceptor.compiled |= request.compiled
        best_ms = request.best_ms
        for candidate in request.candidates:
            if self._inbox.poll(0):  # only StopScreening comes in the middle of a request
                return
            if candidate == request.retry:  # a deferral would let others run here first
                self._load(request.key)
                self._deferrals[candidate] = _MAX_DEFERRALS
            answer = self._ensure_built(candidate) or self._screen(request, candidate, best_ms)
            self._sources.check()
            if isinstance(answer, CandidateOutcome) and (build := self._build_of(candidate)):
                jobs = answer.resources.jobs | {build.name}  # which gives the result its compile time
                answer = replace(answer, resources=replace(answer.resources, jobs=jobs))
            self._send(answer)
            if (
                isinstance(answer, CandidateOutcome)
                and answer.latency_ms
                and not self._is_callable(candidate)
            ):
                best_ms = min(best_ms, answer.latency_ms)

    def _build_of(self, candidate: int) -> Build | None:
        if self._sweep.build is None or self._is_callable(candidate):
            return None
        return Build.of(self._sweep, candidate, self._device.target, self._sources)

    def _ensure_built(self, candidate: int) -> CandidateOutcome | NeedsCompiling | None:
        """The answer for a candidate that is not ready to run: it waits for the pool, or its build failed."""
        if (build := self._build_of(candidate)) is None:
            return None
        self._sources.check()
        if build.name not in self._interceptor.compiled:
            return NeedsCompiling(candidate, build.job())
        if build.is_done():
            return None
        self._send(PhaseStarted("compile", candidate))  # the pool could not build it
        built = build.perform(self._sweep)
        return CandidateOutcome(candidate, built.failure, error=built.error) if built.failure else None

    def _screen(
        self, request: ScreenRequest, candidate: int, best_ms: float
    ) -> CandidateOutcome | NeedsCompiling:
        inputs = self._load(request.key)
        try:
            mismatch, binaries = self._check(inputs, candidate)
            if mismatch and not inputs.intact():
                self._inputs = None
                inputs = self._load(request.key)
                mismatch, binaries = self._check(inputs, candidate)
            resources = self._interceptor.resources(binaries)
            if mismatch:
                return CandidateOutcome(
                    candidate, "wrong_result", checked=True, error=mismatch, resources=resources
                )
            if request.check_only:
                return CandidateOutcome(
                    candidate, "ok", checked=self._checked[candidate], resources=resources
                )
            samples = sampling.screen(self._sample_one, candidate, self._call_ms[candidate], best_ms)
        except NotCompiledYet as stop:
            self._deferrals[candidate] += 1
            return NeedsCompiling(candidate, stop.job)
        except (Exception, SystemExit) as error:
            if self._inputs is None or not self.device_works():
                raise
            if lacks_memory(error) and candidate != request.retry:
                raise  # earlier configs may have leaked or fragmented the memory, so try a new process
            return CandidateOutcome(candidate, status_of(error, "runtime_error"), error=error_text(error))
        timed = _timed(candidate, samples, self._device.sensors.read())
        return replace(timed, checked=self._checked[candidate], resources=resources)

    def _check(self, inputs: KeyInputs, candidate: int) -> tuple[str | None, list[Any]]:
        """Make a candidate's first call, and leave it ready to be timed."""
        run = self._bind(inputs, candidate)
        is_config = not self._is_callable(candidate)
        binaries: list[Any] = []

        def on_launch(kernel: Any) -> None:
            if is_config and self._sweep.revision is None and self._revision.add_launched(kernel):
                self._send(self._revision.revision())

        def first_call() -> Any:
            nonlocal binaries
            # On a GPU the call only loads or compiles, and queues; a kernel that hangs does so afterwards.
            self._send(
                PhaseStarted("run" if self._device.target.backend == "interpreter" else "compile", candidate)
            )
            started = time.perf_counter()
            defer = is_config and self._deferrals[candidate] < _MAX_DEFERRALS
            try:
                with self._interceptor.watching(on_launch, defer=defer) as binaries:
                    output = run()
            finally:  # what an abandoned call has queued must not fail under the next config's name
                self._send(PhaseStarted("run", candidate))
                self._device.timer.synchronize()
            self._call_ms[candidate] = (time.perf_counter() - started) * 1e3
            return output

        if isinstance(inputs, LaunchInputs):
            mismatch = inputs.check_config(config_of(self._sweep, candidate, self._device.target), first_call)
        else:
            mismatch = inputs.check(first_call)
        self._checked[candidate] = inputs.has_reference
        changed = inputs.changed_inputs()
        self._calls[candidate] = TimedCall(
            run, functools.partial(inputs.restore, changed) if changed else None
        )
        return mismatch, binaries

    def _is_callable(self, candidate: int) -> bool:
        return candidate == EXTRA_BASELINE and callable(self._sweep.baseline)

    def _bind(self, inputs: KeyInputs, candidate: int) -> Callable[[], Any]:
        if self._is_callable(candidate):
            return functools.partial(self._sweep.baseline, *inputs.arguments)
        run, arguments = self._sweep.run, inputs.arguments
        if build := self._build_of(candidate):
            arguments = (build.product(), *arguments)
        config = config_of(self._sweep, candidate, self._device.target)
        return lambda: run(dict(config), *arguments)  # a copy, which `run` may take apart

    def _sample_one(self, order: list[int]) -> list[float]:
        """Sample one candidate, so that any fault is known to be its own."""
        self._send(PhaseStarted("run", order[0], self._allowance_s(order[1:])))
        return self._device.timer.time([self._calls[candidate] for candidate in order])

    def _sample_together(self, order: list[int]) -> list[float]:
        self._send(PhaseStarted("run", extra_s=self._allowance_s(order)))
        return self._device.timer.time([self._calls[candidate] for candidate in order])

    def _allowance_s(self, order: list[int]) -> float:
        return 2 * sum(self._call_ms[candidate] for candidate in order) / 1e3

    def _sample_one_at_a_time(self, order: list[int]) -> list[float]:
        return [self._sample_one([candidate])[0] for candidate in order]

    def _final(self, request: FinalRequest) -> None:
        inputs = self._load(request.key)
        for candidate in request.candidates():
            if candidate not in self._calls:  # the process that screened it has died
                self._sources.check()
                self._deferrals[candidate] = _MAX_DEFERRALS
                if mismatch := self._check(inputs, candidate)[0]:
                    self._send(CandidateOutcome(candidate, "wrong_result", checked=True, error=mismatch))
                    return
        inputs.restore()
        sample = self._sample_one_at_a_time if request.one_at_a_time else self._sample_together
        samples_of = sampling.final(sample, request.contenders, request.baseline, request.required)
        conditions = self._device.sensors.read(fresh=True)
        for candidate, samples in samples_of.items():
            self._send(replace(_timed(candidate, samples, conditions), checked=self._checked[candidate]))


def _timed(candidate: int, samples: Samples, conditions: dict[str, Any]) -> CandidateOutcome:
    return CandidateOutcome(
        candidate, "ok", samples.median, samples.spread, samples.count, conditions=conditions
    )
