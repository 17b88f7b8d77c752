"""One search of a `CachingAutotuner`. It is written at its end, so that no I/O comes between timings."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import torch

from tunebase._model.records import JsonObject
from tunebase._tuners.inductor import TUNER, GeneratedKernel, generated_kernel
from tunebase._tuners.triton_text import parse_config
from tunebase.hooks.core.environment import Environment, environment
from tunebase.hooks.core.session import Session
from tunebase.hooks.inductor.kernel_hook import resources_of
from tunebase.hooks.inductor.outcome import failure, module_text, outcome, plain, stamped, timing_on


def problem_of(tuner: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> GeneratedKernel:
    """A generated kernel is tuned once for its size hints. A user's has none, so its arguments count."""
    meta = tuner.triton_meta
    kernel = generated_kernel(tuner.fn.__name__, tuner.fn.src, tuner.size_hints, meta["signature"])
    if tuner.heuristic_type.name != "USER_AUTOTUNE":
        return kernel
    constants = plain(meta.get("constants", {}).items())
    return replace(kernel, key=constants | _described(tuner, arguments, keywords) | kernel.key)


def environment_of(tuner: Any) -> Environment:
    return environment_on(tuner.device_props.type)


def environment_on(device_type: str) -> Environment:
    # With no index, as Inductor times on the current device.
    device = torch.device(device_type.replace("hip", "cuda"))
    return environment(device, timing_on(device))


class KernelSearch:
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
        self._kernel = problem_of(tuner, arguments, keywords)
        self._environment = environment_of(tuner)
        self._facts = {
            "heuristic": tuner.heuristic_type.name.lower(),
            "arguments": _described(tuner, arguments, keywords),
            "lookup_hash": _lookup_hash(tuner),
        }
        self._results: list[tuple[str, JsonObject]] = []
        self._started = datetime.now(UTC)

    def timed(self, launcher: Any, latency: Any) -> None:
        result = outcome(latency)
        if result["status"] != "ok":
            result |= self._why_untimed(launcher)
        self._add(launcher, result)

    def failed(self, launcher: Any, error: Exception) -> None:
        self._add(launcher, failure(error, "runtime_error"))

    def finish(self, builds: Mapping[str, JsonObject]) -> None:
        """`builds` holds each config's compile time, and its failure if it never became a launcher."""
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
        kernel, path = self._kernel, self._tuner.filename
        source = module_text(path) or kernel.source
        with self._session.runs.shared(TUNER, self._environment, algorithm=self._algorithm) as recorder:
            for config, result in results:
                recorder.log(
                    kernel=kernel.name,
                    kernel_hash=kernel.hash,
                    kernel_path=path,
                    kernel_source=source,
                    key=kernel.key,
                    config=parse_config(config),
                    facts=self._facts,
                    **result,
                )

    def _add(self, launcher: Any, result: JsonObject) -> None:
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


def _described(tuner: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> JsonObject:
    """Whole numbers by name, and the tensors' layouts. Inductor does not pass what is constant."""
    constants = {parameter.name for parameter in tuner.fn.params if parameter.is_constexpr}
    names = [name for name in tuner.fn.arg_names if name not in constants]
    named = dict(zip(names, arguments, strict=False)) | dict(keywords)
    tensors = [value for value in named.values() if isinstance(value, torch.Tensor)]
    return {name: value for name, value in named.items() if isinstance(value, int)} | {
        "sizes": [list(tensor.size()) for tensor in tensors],
        "strides": [list(tensor.stride()) for tensor in tensors],
    }


def _lookup_hash(tuner: Any) -> str | None:
    """The kernel's name in `torch._inductor.config.autotune_lookup_table`."""
    heuristics = sys.modules["torch._inductor.runtime.triton_heuristics"]
    hash_of = getattr(heuristics, "generate_lookup_hash_from_source_code", None)
    return str(hash_of(str(tuner.size_hints), tuner.fn.src)) if hash_of else None
