"""Watches a `CachingAutotuner` compile, load and time its configs.

`bench` times one config, and is not reached when a cache answers. `run` is left alone, so that launching a
tuned kernel costs what it did. This module also loads in compile workers, so it imports little.
"""

import threading
import time
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any

from tunebase.hooks.core import session
from tunebase.hooks.core.guard import guard
from tunebase.hooks.core.registry import Original, require, wrap
from tunebase.hooks.inductor.resources import resources_of, template_resources

if TYPE_CHECKING:
    from tunebase.hooks.inductor.kernels.recording import KernelRecording

# How each config's compilation went. It is plain data on the tuner, and so comes back with it from a
# compile worker, even to a process that has no tunebase.
_BUILDS = "_tunebase_builds"
_ALGORITHMS = {
    "benchmark_all_configs": "exhaustive",
    "_combo_sequential_autotune": "combo_sequential",
}


class _CurrentKernel(threading.local):
    tuner: Any = None
    search: "KernelRecording | None" = None


_state = _CurrentKernel()


def install(heuristics: ModuleType) -> None:
    require(heuristics, "TritonCompileResult", "StaticTritonCompileResult")
    tuner = heuristics.CachingAutotuner
    require(tuner, "bench", "benchmark_all_configs", "_coordinate_descent_tuning")
    require(tuner, "_precompile_config", "_make_launchers", "prepare_for_caching")
    for name, algorithm in _ALGORITHMS.items():
        if hasattr(tuner, name):
            wrap(tuner, name, partial(search_and_record, algorithm))
    wrap(tuner, "_make_launchers", _load_all)
    wrap(tuner, "prepare_for_caching", _prepare_for_caching)
    wrap(heuristics.TritonCompileResult, "make_launcher", _load)
    wrap(heuristics.StaticTritonCompileResult, "make_launcher", _load)


def search_and_record(algorithm: str, original: Original, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    search = None
    if capture := session.current():
        with guard("inductor"):
            from tunebase.hooks.inductor.kernels.recording import KernelRecording

            arguments = args if algorithm == "exhaustive" else args[1:]  # after the launcher to start from
            search = KernelRecording(capture, tuner, algorithm, arguments, kwargs)
    outer = _state.tuner, _state.search
    _state.tuner, _state.search = tuner, search
    try:
        return original(tuner, *args, **kwargs)
    finally:
        _state.tuner, _state.search = outer
        if search:
            with guard("inductor"):
                search.finish(vars(tuner).pop(_BUILDS, {}))


def time_and_record(original: Original, tuner: Any, launcher: Any, /, *args: Any, **kwargs: Any) -> Any:
    search = _state.search
    if search is None or _state.tuner is not tuner:
        return original(tuner, launcher, *args, **kwargs)
    try:
        latency = original(tuner, launcher, *args, **kwargs)
    except Exception as error:
        with guard("inductor"):
            search.failed(launcher, error)
        raise
    with guard("inductor"):
        search.timed(launcher, latency)
    return latency


def compile_and_record(compile_config: Callable[[], Any], tuner: Any, cfg: Any, seconds: float | None) -> Any:
    """`seconds` is known if another process has compiled it."""
    started = time.perf_counter()
    try:
        return compile_config()
    except Exception as error:
        with guard("inductor"):
            from tunebase.hooks.inductor.outcome import failure

            _build_of(tuner, cfg).update(failure(error, "compile_error"))
        raise
    finally:
        with guard("inductor"):
            # A second compilation only reads Triton's cache.
            _build_of(tuner, cfg).setdefault("compile_s", seconds or time.perf_counter() - started)


def _load_all(original: Original, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not session.current():
        return original(tuner, *args, **kwargs)
    outer, _state.tuner = _state.tuner, tuner
    try:
        return original(tuner, *args, **kwargs)
    finally:
        _state.tuner = outer
        with guard("inductor"):
            # The function is gone from a tuner that came from a worker, but those are not the ones timed.
            if tuner.heuristic_type.name == "TEMPLATE" and tuner.launchers and tuner.fn.fn:
                template_resources[tuner.fn.fn.__code__.co_filename] = resources_of(tuner.launchers[0])


def _load(original: Original, compiled: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A kernel that is too large for the GPU fails only here, and Inductor drops it without a word."""
    try:
        return original(compiled, *args, **kwargs)
    except Exception as error:
        if _state.tuner is not None and session.current():
            with guard("inductor"):
                from tunebase.hooks.inductor.outcome import failure

                _build_of(_state.tuner, compiled.config).update(failure(error, "runtime_error"))
        raise


def _prepare_for_caching(original: Original, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A later process that loads this copy has compiled nothing."""
    with guard("inductor"):
        vars(tuner).pop(_BUILDS, None)
    return original(tuner, *args, **kwargs)


def _build_of(tuner: Any, cfg: Any) -> dict[str, Any]:
    build: dict[str, Any] = vars(tuner).setdefault(_BUILDS, {}).setdefault(str(cfg), {})
    return build
