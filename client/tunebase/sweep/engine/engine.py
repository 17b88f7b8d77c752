"""Runs a sweep on GPUs of one model: a timing process on each, and one pool of compilers for them all."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from tunebase._model.errors import TunebaseError
from tunebase._tuning.compile.pool import CompilePool
from tunebase._tuning.process.deadlines import Deadlines
from tunebase._tuning.process.fork_server import ForkServer
from tunebase.sweep.engine.dispatch import KeyFailedError, answers, compile_ahead
from tunebase.sweep.engine.key_sweep import KeySweep, RevisionKeeper
from tunebase.sweep.engine.protocols import CandidateSource, KeyReport, ResultListener
from tunebase.sweep.engine.supervisor import ProcessLost, TimingProcess
from tunebase.sweep.engine.warnings import TimingWarnings
from tunebase.sweep.spec.launches import SweepSource
from tunebase.sweep.spec.loading import SpecFile, load_sweep
from tunebase.sweep.spec.plan import KeyPlan
from tunebase.sweep.worker.messages import (
    CompileRequest,
    DescribeDevice,
    DescribeSweep,
    DeviceDescription,
    SweepDescription,
)
from tunebase.sweep.worker.roles import SWEEP_ROLES


class SweepEngine:
    """`start` loads the spec, and `sweep` then takes any of the plan's keys.

    For a folder of launches, `start` describes the first, and `turn_to` goes on to any in the same processes.

    `gpus` are entries as in CUDA_VISIBLE_DEVICES, by default all that are visible. Those of another model
    than the first are named in `SweepDescription.other_models`, for another engine to take.
    """

    def __init__(
        self,
        spec: SweepSource,
        deadlines: Deadlines,
        compilers: int,
        gpus: Sequence[str] | None = None,
        timing: str | None = None,
    ) -> None:
        self._spec = spec
        self._deadlines = deadlines
        self._compilers = compilers
        self._gpus = gpus
        self._timing = timing
        self._closing = ExitStack()
        self.fork_server = ForkServer(SWEEP_ROLES)
        self._closing.callback(self.fork_server.close)
        self._warnings = TimingWarnings(timing)
        self._processes: list[TimingProcess] = []
        self._last_latencies: dict[int, float] = {}

    def close(self) -> None:
        self._closing.close()

    def start(self) -> SweepDescription:
        gpus: Sequence[str | None] = self._gpus or self.fork_server.visible_gpus() or [None]
        for gpu in gpus:
            process = TimingProcess(self.fork_server, self._spec, self._deadlines, gpu, self._timing)
            self._closing.callback(process.close)
            process.ask(DescribeDevice() if self._processes else DescribeSweep())
            self._processes.append(process)
        facts: dict[int, dict[str, Any]] = {}
        for place, message in answers(self._processes):
            if isinstance(message, SweepDescription):
                description = message
            if isinstance(message, SweepDescription | DeviceDescription):
                facts[place] = message.run_facts
            elif isinstance(message, ProcessLost):
                raise TunebaseError(f"loading {self._spec.path.name} failed: {message.error}")
        alike = [
            place for place in sorted(facts) if facts[place]["device"]["name"] == facts[0]["device"]["name"]
        ]
        others = [place for place in sorted(facts) if place not in alike]
        for place in others:
            self._processes[place].stop()
        self._processes = [self._processes[place] for place in alike]
        self.turn_to(description)
        shared_bytes = description.target.max_shared_bytes
        set_up = partial(load_sweep, self._spec) if isinstance(self._spec, SpecFile) else dict
        self._pool = CompilePool(self.fork_server, set_up, shared_bytes, self._compilers, self._deadlines)
        self._closing.callback(self._pool.close)
        description = replace(
            description,
            gpus=tuple(facts[place] for place in alike),
            other_models=tuple(str(gpus[place]) for place in others),
        )
        self._warnings.check_devices(description)
        return description

    def turn_to(self, description: SweepDescription) -> None:
        self._plan, self._revision = description.plan, RevisionKeeper(description.revision)
        self._last_latencies = {}

    def compile_ahead(self, requests: Iterable[CompileRequest]) -> None:
        """Compile for several keys at once, so that no core waits for one key's slowest config."""
        self._pool.finished.clear()  # each request to screen lists these
        self._pool.cancel()
        compile_ahead(self._processes[0], self._pool, requests)

    def sweep(self, key: KeyPlan, listener: ResultListener, source: CandidateSource) -> KeyReport:
        """Screen what `source` proposes for one key, and hold the final."""
        sweep = KeySweep(self._plan, key, self._processes, self._pool, self._revision, listener)
        self._warnings.emit(listener, sweep.report)
        try:
            sweep.screen(source, self._last_latencies)
            self._last_latencies = sweep.latencies
            if (extra_finalists := source.extra_finalists(sweep.report.screened)) is not None:
                sweep.hold_final(extra_finalists)
        except KeyFailedError as failure:
            sweep.report.error = str(failure)
            self._pool.cancel()
            for process in self._processes:
                if process.busy:
                    process.stop()
        self._warnings.emit(listener, sweep.report)
        return sweep.report
