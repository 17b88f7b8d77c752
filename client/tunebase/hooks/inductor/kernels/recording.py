"""Records one search of a `CachingAutotuner`, at its end, so that no I/O comes between timings."""

import sys
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import torch

from tunebase._model.records import JsonObject
from tunebase._tuners.inductor import TUNER
from tunebase._tuners.inductor_traits import TRAITS_FACT
from tunebase._tuners.triton_text import parse_config
from tunebase.hooks.core.clock import SearchClock
from tunebase.hooks.core.session import Session
from tunebase.hooks.inductor.kernels.problem import described_arguments, problem_of, traits_of
from tunebase.hooks.inductor.outcome import failure, module_text, outcome, stamped
from tunebase.hooks.inductor.resources import resources_of


class KernelRecording:
    def __init__(
        self,
        session: Session,
        tuner: Any,
        algorithm: str,
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
    ) -> None:
        self._session = session
        self._tuner = tuner
        self._algorithm = algorithm
        self._problem = problem_of(tuner, arguments, keywords)
        self._facts: JsonObject = {
            "heuristic": tuner.heuristic_type.name.lower(),
            "arguments": described_arguments(tuner, arguments, keywords),
            "lookup_hash": _lookup_hash(tuner),
        }
        if traits := traits_of(tuner):
            self._facts[TRAITS_FACT] = traits
        self._results: list[tuple[str, JsonObject]] = []
        self._started = datetime.now(UTC)
        self._clock = SearchClock(session, TUNER, self._problem.kernel)

    def timed(self, launcher: Any, latency: Any) -> None:
        result = outcome(latency)
        if result["status"] != "ok":
            result |= self._why_untimed(launcher)
        self._add(launcher, result)

    def failed(self, launcher: Any, error: Exception) -> None:
        self._add(launcher, failure(error, "runtime_error"))

    def finish(self, builds: Mapping[str, JsonObject]) -> None:
        """`builds` holds each config's compile time, and its failure if it never became a launcher."""
        self._clock.stop(self._problem.identity(), self._problem.environment)
        launched = {config for config, _ in self._results}
        results = [
            (config, build)
            for config, build in builds.items()
            if "status" in build and config not in launched
        ]
        results += [
            (config, {"compile_s": builds.get(config, {}).get("compile_s"), **result})
            for config, result in self._results
        ]
        if not results:
            return
        problem, path = self._problem, self._tuner.filename
        source = module_text(path) or self._tuner.fn.src
        with self._session.runs.shared(TUNER, problem.environment, algorithm=self._algorithm) as recorder:
            for config, result in results:
                recorder.log(
                    **problem.identity(),
                    kernel_path=path,
                    kernel_source=source,
                    config=parse_config(config),
                    facts=self._facts,
                    **result,
                )

    def _add(self, launcher: Any, result: JsonObject) -> None:
        self._clock.tick()
        self._results.append((str(launcher.config), stamped(result | resources_of(launcher), self._started)))

    def _why_untimed(self, launcher: Any) -> JsonObject:
        tuner = self._tuner
        limit = tuner.inductor_meta.get("spill_threshold", 32 if torch.version.hip else 16)
        if not tuner.custom_kernel and (launcher.n_spills or 0) > limit:
            error = f"{launcher.n_spills} registers spill, and Inductor times no config with over {limit}"
            return {"status": "skipped", "source_status": "register_spilling", "error": error}
        if getattr(tuner, "benchmark_failure_reasons", {}).get(launcher):
            error = "invalid launch configuration"
            return {"status": "runtime_error", "source_status": "invalid_config", "error": error}
        return {}


def _lookup_hash(tuner: Any) -> str | None:
    """The kernel's name in `torch._inductor.config.autotune_lookup_table`."""
    heuristics = sys.modules["torch._inductor.runtime.triton_heuristics"]
    hash_of = getattr(heuristics, "generate_lookup_hash_from_source_code", None)
    return str(hash_of(str(tuner.size_hints), tuner.fn.src)) if hash_of else None
