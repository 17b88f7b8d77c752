"""What a Helion search is about. All but its report is known before any timing."""

import inspect
import os
from collections.abc import Iterable
from importlib import import_module
from typing import Any

from tunebase._host.revision import RevisionFinder
from tunebase._model.records import JsonObject
from tunebase._tuners import helion
from tunebase._tuners.helion_space import search_space
from tunebase._tuners.specialization import of_helion
from tunebase.hooks.core.environment import TunerEnvironment, environment
from tunebase.hooks.core.guard import guard
from tunebase.hooks.core.problem import TunerProblem
from tunebase.hooks.helion.specialization import specialization_of


def problem_of(tuner: Any) -> JsonObject:
    """The kernel and key, as keywords of `log`."""
    metadata = tuner._kernel_metadata
    key = helion.key(metadata.input_shapes, metadata.dtypes)
    if metadata.kernel_name:
        function = getattr(tuner.kernel.kernel, "fn", None)
        return {
            "kernel": metadata.kernel_name,
            "kernel_hash": helion.revision_hash(metadata.kernel_source),
            "kernel_source": metadata.kernel_source or None,
            "kernel_path": function.__code__.co_filename if inspect.isfunction(function) else None,
            "key": key,
            "specialization": _specialization(tuner),
        }
    # `helion.autotuner.autotune` tunes any function, of which Helion notes nothing.
    compile_fn = getattr(tuner.kernel, "_compile_fn", tuner.kernel)
    revision = RevisionFinder(compile_fn, None).revision()
    return {
        "kernel": getattr(compile_fn, "__name__", type(compile_fn).__name__),
        "kernel_hash": revision.hash,
        "kernel_source": revision.source,
        "kernel_path": revision.path,
        "key": key,
    }


def problem_before_search(search: Any) -> TunerProblem | None:
    """What the search will be recorded as, before Helion has noted that. None if it cannot be reused."""
    import torch

    if (specialization := _specialization(search)) is None:
        return None
    kernel = search.kernel.kernel
    try:
        source = kernel.kernel_source()
    except OSError:  # With no source, an edited kernel could not be told from the one that was timed.
        return None
    tensors = [value for value in search.args if isinstance(value, torch.Tensor)]
    key = helion.key(str([tuple(t.shape) for t in tensors]), str([str(t.dtype) for t in tensors]))
    where = environment_on(search.kernel.env.device)
    return TunerProblem(kernel.name, helion.revision_hash(source), key, specialization, where)


def _specialization(search: Any) -> JsonObject | None:
    with guard("helion"):  # A search is worth recording without it.
        if digest := specialization_of(search):
            return of_helion(digest)
    return None


def environment_of(tuner: Any) -> TunerEnvironment:
    device = tuner.kernel.env.device
    if not tuner._kernel_metadata.kernel_name:  # For a plain function, that is CUDA even where there is none.
        devices = [value.device for value in tuner.args if hasattr(value, "data_ptr")]
        device = next((each for each in devices if each.type != "cpu"), devices[0] if devices else device)
    return environment_on(device)


def environment_on(device: Any) -> TunerEnvironment:
    timing = {"statistic": helion.STATISTIC}
    if _is_on("HELION_BENCHMARK_CUDAGRAPH"):
        timing["launch"] = "graph"
    return environment(device, timing, is_interpreted=_is_on("TRITON_INTERPRET"), helion=True)


def cache_facts(tuner: Any) -> JsonObject:
    """How Helion's own caches name the search. They tell apart more than shapes and dtypes."""
    return {
        "cache_key": import_module("helion.autotuner.local_cache").stable_autotune_hash(tuner),
        "specialization_key": tuner._get_current_hardware_and_specialization()[1],
        "specialization": specialization_of(tuner),
    }


def search_space_of(tuner: Any, tested: Iterable[Any], elapsed_s: float) -> JsonObject:
    """The report that HELION_AUTOTUNE_LOG_SEARCH_SPACE would print."""
    reports = import_module("helion.autotuner.search_space_logger")
    tracker = reports.SearchSpaceTracker(
        reports.analyze_search_space(
            tuner.config_spec,
            config_overrides=tuner.settings.autotune_config_overrides or None,
            advanced_controls_files=tuner.settings.autotune_search_acf or None,
        )
    )
    for config in tested:
        tracker.record_config(config)
    tracker.record_invalid(tuner._generation_invalid_config_count())
    return search_space(tracker.finish(type(tuner).__name__, elapsed_s).to_dict())


def _is_on(variable: str) -> bool:
    return os.environ.get(variable, "").strip().lower() in ("1", "true", "yes", "on")
