"""Writes a sweep's rows to a `Recorder` for each of its GPUs."""

import time
import uuid
from typing import Any

from tunebase._api.recorder import Recorder
from tunebase.sweep.engine.protocols import Row
from tunebase.sweep.worker.messages import Introduction


class SweepRecorder:
    """One run for each GPU, in one group. `options` are the recorders' own: destination, tags and so on."""

    def __init__(self, introduction: Introduction, **options: Any) -> None:
        self._kernel = introduction.kernel
        self._plan = introduction.plan
        self._started = time.monotonic()
        gpus = introduction.gpus or (introduction.run_facts,)
        if len(gpus) > 1 and not options.get("group"):
            options["group"] = str(uuid.uuid4())
        defaults: dict[str, Any] = {
            "tuner": "tunebase",
            "algorithm": "exhaustive",
            "search_space": self._plan.search_space,
        }
        self.recorders = [Recorder(**defaults | run_facts | options) for run_facts in gpus]
        self.recorder = self.recorders[0]  # the finalists meet in this one's run

    def close(self) -> bool:
        """Returns whether every result was delivered."""
        delivered = [recorder.close() for recorder in self.recorders]
        return all(delivered)

    def record(self, row: Row) -> None:
        outcome, resources = row.outcome, row.outcome.resources
        facts: dict[str, Any] = {"launches": resources.launches} if resources.launches else {}
        if outcome.conditions:
            facts["gpu"] = outcome.conditions
        if row.copied_from is not None:
            facts["copied_from"] = row.copied_from
        self.recorders[row.gpu].log(
            kernel=self._kernel,
            kernel_hash=row.revision.hash,
            kernel_source=row.revision.source,
            kernel_path=row.revision.path,
            key=row.key.key,
            config=row.config,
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
            generation=row.generation,
            elapsed_s=time.monotonic() - self._started,
            facts=facts or None,
        )
