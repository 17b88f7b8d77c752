"""Writes a sweep's results to a `Recorder` for each of its GPUs."""

import time
import uuid
from typing import Any

from tunebase._api.recorder import Recorder
from tunebase._tuners.inductor_traits import TRAITS_FACT
from tunebase.sweep.engine.protocols import SweepResult
from tunebase.sweep.spec.widening import is_own
from tunebase.sweep.worker.messages import SweepDescription


class SweepRecorder:
    """One run for each GPU, in one group. `options` are the recorders' own: destination, tags and so on."""

    def __init__(self, description: SweepDescription, **options: Any) -> None:
        self._kernel = description.kernel
        self._plan = description.plan
        self._launch = description.launch
        self._started = time.monotonic()
        gpus = description.gpus
        if len(gpus) > 1 and not options.get("group"):
            options["group"] = str(uuid.uuid4())
        options |= {"tuner": "tunebase", "search_space": self._plan.search_space}
        self.recorders = [Recorder(**run_facts | options) for run_facts in gpus]
        self.recorder = self.recorders[0]  # the first GPU's, which has the main final

    def close(self) -> bool:
        """Returns whether every result was delivered."""
        delivered = [recorder.close() for recorder in self.recorders]
        return all(delivered)

    def record(self, result: SweepResult) -> None:
        outcome, resources = result.outcome, result.outcome.resources
        facts: dict[str, Any] = {"launches": resources.launches} if resources.launches else {}
        if outcome.conditions:
            facts["gpu"] = outcome.conditions
        if launch := self._launch:
            if traits := (launch.inductor or {}).get("traits"):
                facts[TRAITS_FACT] = traits
            facts |= {"launch": launch.signature, "own": is_own(launch, result.config)}
        self.recorders[result.gpu].log(
            kernel=self._kernel,
            kernel_hash=result.revision.hash,
            kernel_source=result.revision.source,
            kernel_path=result.revision.path,
            key=result.key.key,
            specialization=launch.specialization if launch else None,
            config=result.config,
            baseline=self._plan.baseline_kind if outcome.candidate == self._plan.baseline else None,
            stage=result.stage,
            status=outcome.status,
            error=outcome.error,
            checked=outcome.checked,
            latency_ms=outcome.latency_ms,
            spread_ms=outcome.spread_ms,
            samples=outcome.samples,
            compile_s=result.compile_s,
            registers=resources.registers,
            spills=resources.spills,
            shared_bytes=resources.shared_bytes,
            generation=result.generation,
            elapsed_s=time.monotonic() - self._started,
            facts=facts or None,
        )
