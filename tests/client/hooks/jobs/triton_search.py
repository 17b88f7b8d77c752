"""Triton's own compiler, benchmarker and disk cache: on a GPU, or with a driver that launches nothing."""

import json
import sys
import time
from types import SimpleNamespace

import torch
import triton
import triton.language as tl
import triton.testing
from triton.backends.compiler import GPUTarget


class WallEvent:
    def __init__(self, enable_timing):
        self.at = None

    def record(self):
        self.at = time.perf_counter()

    def elapsed_time(self, end):
        return (end.at - self.at) * 1e3


class StubDriver:
    utils = SimpleNamespace(
        get_device_properties=lambda device: {"max_shared_mem": 8192},
        load_binary=lambda name, binary, shared, device: (1, 1, 40, 2, 1024),
        unload_module=lambda module: None,
    )

    def __getattr__(self, name):
        answers = {
            "launcher_cls": lambda *arguments: time.sleep(0.002),
            "get_current_target": GPUTarget("cuda", 90, 32),
            "get_current_device": 0,
            "get_current_stream": 0,
            "get_active_torch_device": torch.device("cpu"),
            "get_benchmarker": triton.testing.do_bench,
            "get_device_interface": SimpleNamespace(Event=WallEvent, synchronize=lambda: None),
            "get_empty_cache_for_benchmark": None,
            "clear_cache": None,
        }
        if name not in answers:
            raise AttributeError(name)
        return lambda *arguments: answers[name]


@triton.jit
def doubled(x):
    return x * 2


@triton.jit
def scale(x_ptr, out_ptr, n, BLOCK: tl.constexpr, STAGES: tl.constexpr, IS_EVEN: tl.constexpr):
    tl.static_assert(BLOCK >= 32, "planted assertion")
    for step in tl.range(0, tl.cdiv(n, BLOCK * tl.num_programs(0)), num_stages=STAGES):
        offsets = (step * tl.num_programs(0) + tl.program_id(0)) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out_ptr + offsets, doubled(tl.load(x_ptr + offsets, offsets < n)), offsets < n)


def tuned(**options):
    # The first fails its assertion, and the last needs more shared memory than any GPU has.
    sizes = [(16, 1), (256, 1), (1024, 1), (8192, 10)]
    configs = [triton.Config({"BLOCK": block, "STAGES": stages}, num_warps=8) for block, stages in sizes]
    inner = triton.heuristics({"IS_EVEN": lambda arguments: arguments["n"] % 2 == 0})(scale)
    return triton.autotune(configs, key=["n"], **options)(inner)


def search(kernel, n, device):
    x = torch.arange(n, dtype=torch.float32, device=device)
    out = torch.zeros_like(x)
    for _ in range(2):
        kernel[(64,)](x, out, n=n)
    assert device == "cpu" or torch.equal(out, 2 * x)
    timings = {config.kwargs["BLOCK"]: timing for config, timing in kernel.configs_timings.items()}
    return {"best": kernel.best_config.kwargs["BLOCK"], "timings": timings}


def main(device):
    from tunebase._host.revision import RevisionFinder

    if device == "cpu":
        triton.runtime.driver.set_active(StubDriver())

    def fastest(launch, quantiles):
        return [triton.testing.do_bench(launch, warmup=1, rep=20, return_mode="min")]

    def in_graph(launch, quantiles):
        return triton.testing.do_bench_cudagraph(launch, rep=2, quantiles=quantiles)

    report = {
        "default": search(tuned(cache_results=True), 2**20, device),
        "replayed": search(tuned(cache_results=True), 2**20, device),
        "min": search(tuned(do_bench=fastest), 2**19, device),
        "graph": None if device == "cpu" else search(tuned(do_bench=in_graph), 2**18, device),
        "gpu": None if device == "cpu" else torch.cuda.get_device_name(),
        "sweep_hash": RevisionFinder(lambda config, x: scale[(1,)](x, **config), None).revision().hash,
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main(sys.argv[1])
