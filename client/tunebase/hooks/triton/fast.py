"""Runs a `triton.autotune` search with its configs compiled side by side, and timed as a sweep times them.

Every launch goes through Triton's own `_bench`, on a copy of the tuner with another benchmarker. So the
hooks that zero, restore and prepare arguments run as ever, and the same errors are dropped or raised.
"""

import copy
import math
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import triton
import triton.testing

from tunebase._tuning.live.client import Compilation, CompileClient, build_launcher, compilation_in
from tunebase._tuning.measure import sampling
from tunebase._tuning.measure.statistics import Samples
from tunebase.hooks.core.environment import FLUSHED_MEDIAN
from tunebase.hooks.triton import watching
from tunebase.hooks.triton.problem import values_of
from tunebase.hooks.triton.recording import TritonRecording
from tunebase.hooks.triton.watching import Bench

# A program is waiting, so its final gets this share of the time that a sweep's does.
_FINAL_EFFORT = 0.4
_FAILED = [math.inf] * 3


class FastSearch:
    """Configs are known by their ids, since equal ones may have different pre-hooks."""

    def __init__(self, compiler: CompileClient, recording: TritonRecording) -> None:
        self._compiler = compiler
        self._recording = recording
        self._compilations: dict[int, Compilation | None] = {}

    def compile(self, tuner: Any, bench: Bench, configs: list[Any]) -> None:
        """Starts the compilations, and does not wait for them."""
        # With `warmup` nothing is launched, so no argument has to be saved or zeroed.
        double = copy.copy(tuner)
        double.pre_hook = double.post_hook = lambda *_, **__: None
        double.do_bench = lambda call, **_: call()
        limit = triton.compiler.compiler.max_shared_mem(triton.runtime.driver.active.get_current_device())
        found = []
        for config in configs:
            if id(config) not in self._compilations:
                compilation = compilation_in(partial(bench, double, config, warmup=True), limit)
                self._compilations[id(config)] = compilation
                if compilation and not compilation.result:
                    self._compiler.submit(compilation)
                    found.append(compilation)
        if found:
            build_launcher(found[0])

    def wait_for(self, config: Any) -> None:
        if compilation := self._compilations.get(id(config)):
            self._compiler.wait([compilation])

    def time(self, tuner: Any, bench: Bench, config: Any) -> Any:
        """Times one config with the tuner's benchmarker, once it is compiled."""
        self.wait_for(config)
        compilation = self._compilations.get(id(config))
        result = compilation.result if compilation else None
        if result and result.failure == "out_of_resources":  # Finding that out again would take as long.
            failure = {"status": result.failure, "source_status": "OutOfResources", "error": result.error}
            self._recording.record(
                {"config": values_of(config), "compile_s": result.seconds, **failure}, None
            )
            return _FAILED
        seconds = result.seconds if result else None
        return watching.time_and_record(self._recording, tuner, config, bench, seconds)

    def screen_and_final(self, tuner: Any, bench: Bench, configs: list[Any], timer: Any) -> dict[int, Any]:
        """The timings of every config. The lowest is that of the final's winner."""
        from tunebase._tuning.measure.timers import TimedCall

        calls: dict[int, TimedCall] = {}
        screened: dict[int, float] = {}

        def sample(order: list[int]) -> list[float]:
            samples: list[float] = timer.time([calls[each] for each in order])
            return samples

        def screen(config: Any, call: Callable[[], None], **_: Any) -> list[float]:
            calls[id(config)] = TimedCall(call, None)
            call()  # It loads the kernel.
            samples = sampling.screen(
                sample, id(config), _wall_ms(call, timer), min(screened.values(), default=math.inf)
            )
            screened[id(config)] = samples.median
            watching.saw_screen(samples.median, samples.values)
            return _quantiles(samples)

        timings = {}
        double = copy.copy(tuner)
        try:
            for config in self._as_compiled(configs):
                double.do_bench = partial(screen, config)
                timings[id(config)] = self.time(double, bench, config)
        finally:  # The calls refer back to the copy, a cycle that would keep the tensors and the timer.
            double.do_bench = None
        if len(screened) > 1:
            finals = sampling.final(sample, sampling.contenders(screened), None, effort=_FINAL_EFFORT)
            self._record_finals(configs, finals)
            # A short timing that was lucky must not beat the final's winner.
            floor = math.nextafter(min(each.median for each in finals.values()), math.inf)
            timings = {each: [max(value, floor) for value in values] for each, values in timings.items()}
            timings |= {each: _quantiles(samples) for each, samples in finals.items()}
        return timings

    def _as_compiled(self, configs: list[Any]) -> Iterator[Any]:
        waiting = {
            compilation: config for config in configs if (compilation := self._compilations[id(config)])
        }
        yield from (config for config in configs if self._compilations[id(config)] is None)
        yield from map(waiting.__getitem__, self._compiler.as_completed(waiting))

    def _record_finals(self, configs: list[Any], finals: dict[int, Samples]) -> None:
        by_id = {id(config): config for config in configs}
        for each, samples in finals.items():
            timing = {"latency_ms": samples.median, "spread_ms": samples.spread, "samples": samples.count}
            result = {"config": values_of(by_id[each]), "status": "ok", "stage": "final", **timing}
            self._recording.record(result, FLUSHED_MEDIAN)


def can_be_fast(tuner: Any) -> bool:
    """The interpreter compiles nothing, and a tuner inside this one would time `warmup` calls."""
    inner = tuner.fn
    while not isinstance(inner, triton.JITFunction):
        if hasattr(inner, "prune_configs") or not hasattr(inner, "fn"):
            return False
        inner = inner.fn
    return True


def timer_for(tuner: Any) -> Any:
    """Our timer, if the tuner times as it does: with Triton's `do_bench`, on a GPU that torch drives."""
    torch = sys.modules.get("torch")
    if tuner.do_bench is not triton.testing.do_bench or not (torch and torch.cuda.is_initialized()):
        return None
    from tunebase._tuning.measure.timers import FlushedEvents

    return FlushedEvents(torch.cuda.current_device())


def _wall_ms(call: Callable[[], None], timer: Any) -> float:
    timer.synchronize()
    started = time.perf_counter()
    call()
    timer.synchronize()
    return (time.perf_counter() - started) * 1e3


def _quantiles(samples: Samples) -> list[float]:
    """Those that Triton asks a benchmarker for."""
    return [samples.median, samples.quantile(0.2), samples.quantile(0.8)]
