"""Writes a sweep's rows to a `Recorder`."""

import time
from typing import Any

from tunebase._recorder import Recorder
from tunebase.sweep._engine import Row
from tunebase.sweep._messages import Introduction


class SweepRecorder:
    """One run. `options` are the recorder's own: its destination, tags and so on."""

    def __init__(self, introduction: Introduction, **options: Any) -> None:
        self._kernel = introduction.kernel
        self._plan = introduction.plan
        self._started = time.monotonic()
        self.recorder = Recorder(
            tuner="tunebase",
            algorithm="exhaustive",
            search_space=self._plan.search_space,
            **introduction.run_facts,
            **options,
        )

    def record(self, row: Row) -> None:
        outcome, resources = row.outcome, row.outcome.resources
        self.recorder.log(
            kernel=self._kernel,
            kernel_hash=row.revision.hash,
            kernel_source=row.revision.source,
            kernel_path=row.revision.path,
            key=row.key.key,
            config=self._plan.configs[outcome.candidate],
            baseline=self._plan.baseline_kind if outcome.candidate == self._plan.baseline else None,
            stage=row.stage,
            status=outcome.status,
            error=outcome.error,
            checked=outcome.checked,
            latency_ms=outcome.latency_ms,
            spread_ms=outcome.spread_ms,
            samples=outcome.samples,
            compile_s=row.compile_s,
            registers=resources.registers,
            spills=resources.spills,
            shared_bytes=resources.shared_bytes,
            elapsed_s=time.monotonic() - self._started,
            facts={"launches": resources.launches} if resources.launches else None,
        )
