"""Real `triton.autotune` searches under the interpreter, with a scripted latency for each block."""

import torch
import triton
import triton.language as tl
from triton.runtime.autotuner import Autotuner
from triton.tools.tensor_descriptor import TensorDescriptor

kept = {}


def make_kernel(latencies, tuner=None):
    """Also returns the list of the blocks that get timed."""
    launched, timed = [], []

    def do_bench(launch, quantiles):
        launch()
        timed.append(launched[-1])
        if isinstance(latency := latencies[launched[-1]], BaseException):
            raise latency
        return [latency] * 3

    @triton.jit
    def scripted(data, n, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
        tl.arange(0, BLOCK)

    configs = [
        triton.Config({"BLOCK": block}, pre_hook=lambda arguments: launched.append(arguments["BLOCK"]))
        for block in latencies
    ]
    return (tuner or Autotuner)(
        scripted, scripted.arg_names, configs, ["n"], None, None, do_bench=do_bench
    ), timed


def make_counter(tuner=None):
    @triton.jit
    def counter(count, n, BLOCK: tl.constexpr):
        tl.store(count, tl.load(count) + 1)

    def do_bench(launch, quantiles):
        launch()
        return [1.0] * 3

    configs = [triton.Config({"BLOCK": block}) for block in (16, 32)]
    return (tuner or Autotuner)(
        counter, counter.arg_names, configs, ["n"], ["count"], None, do_bench=do_bench
    )


def answered_by_a_cache():
    """Triton's disk cache, which the interpreter turns off, answers after pruning and zeroes nothing."""

    class Cached(Autotuner):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            self.cache_results = True

        def check_disk_cache(self, key, configs, bench):
            self.cache[key] = configs[0]
            return True

    return Cached


def descriptor(dtype):
    return TensorDescriptor.from_tensor(torch.ones(16, 16, dtype=dtype), [16, 16])


def keeping_tuner():
    """Like FlagGems' tuner, it has its own loop, and stores whatever `_bench` returns."""

    class Keeping(Autotuner):
        def run(self, *args, **kwargs):
            self.nargs = dict(zip(self.arg_names, args, strict=False))
            timings = {
                config: self._bench(*args, config=config, **kwargs) for config in self.prune_configs(kwargs)
            }
            kept.update({config.kwargs["BLOCK"]: timing[0] for config, timing in timings.items()})
            self.best_config = min(timings, key=timings.get)

    return Keeping


def pruning_tuner(without):
    class Pruning(Autotuner):
        def prune_configs(self, kwargs):
            return [each for each in super().prune_configs(kwargs) if each.kwargs["BLOCK"] != without]

    return Pruning
