"""Real Helion searches: on a GPU, or under Triton's interpreter with a wall clock."""

import json
import os
import sys
import time

import torch
from torch._inductor.runtime import triton_compat

if not hasattr(triton_compat, "IntelGPUError"):  # Helion 1.6 imports it, and torch 2.11 has none.
    triton_compat.IntelGPUError = type("IntelGPUError", (Exception,), {})

import helion
import helion.language as hl
from helion.autotuner import EnumFragment, LocalAutotuneCache, PatternSearch, base_search, benchmark_provider
from helion.autotuner.metrics import register_post_autotune_hook

os.environ["HELION_AUTOTUNE_FINAL_REBENCHMARK_TARGET_MS"] = "200"
os.environ["HELION_AUTOTUNE_FINAL_REBENCHMARK_TOP_K"] = "2"
os.environ["HELION_AUTOTUNE_FINAL_REBENCHMARK_ISOLATED"] = "0"
os.environ["HELION_AUTOTUNE_FINAL_REBENCHMARK_MAX_SPREAD"] = "10000"
SEARCH = {"initial_population": 3, "copies": 1, "max_generations": 1, "num_neighbors_cap": 3}


def add(x, y):
    out = torch.empty_like(x)
    for tile in hl.tile(x.size(0)):
        out[tile] = x[tile] + y[tile]
    return out


def short_search(bound, args):
    search = PatternSearch(bound, args, **SEARCH)
    search.final_selection = None  # In Helion 1.6 it takes half a minute. The older finals take its place.
    return search


def search_kernel(size, device, autotuner, **settings):
    kernel = helion.kernel(
        add,
        autotuner_fn=lambda bound, args, **_: autotuner(short_search(bound, args)),
        autotune_config_overrides={"pid_type": "flat"},
        autotune_random_seed=1,
        autotune_progress_bar=False,
        **settings,
    )
    x = torch.arange(size, dtype=torch.float32, device=device)
    config = kernel.autotune((x, x), force=False)
    assert torch.equal(kernel(x, x), 2 * x)
    return config.config


def planted(config):
    def launch(x):
        if config["how"] == "raises":
            raise RuntimeError("planted at launch")
        if config["how"] == "too big":
            raise triton_compat.OutOfResources(9, 1, "shared memory")
        return x + (config["how"] == "wrong")

    if config["how"] == "no code":
        raise ValueError("planted in code generation")
    return launch


def search_function(hows, **settings):
    helion.autotuner.autotune(
        {"how": EnumFragment(hows)},
        planted,
        (torch.ones(4),),
        baseline_fn=lambda x: x,
        algorithm="FiniteSearch",
        configs=[helion.Config(how=how) for how in hows],
        device=torch.device("cpu"),
        autotune_benchmark_subprocess=False,
        autotune_progress_bar=False,
        **settings,
    )


def wall_clock(launch, *_, **__):
    started = time.perf_counter()
    launch()
    return 1 + (time.perf_counter() - started) / 1e3  # All close enough to be timed again, under any load.


def on_cpu(logs):
    benchmark_provider.do_bench = base_search.do_bench = wall_clock
    base_search.interleaved_bench = lambda launches, **_: [wall_clock(launch) for launch in launches]
    in_process = {"autotune_precompile": None, "autotune_benchmark_subprocess": False}
    selected = search_kernel(64, "cpu", lambda search: search, **in_process)
    search_kernel(
        32,
        "cpu",
        lambda search: search,
        autotune_log=f"{logs}/add",
        autotune_log_details=True,
        autotune_log_search_space=True,
        autotune_log_search_space_path=f"{logs}/space.json",
        **in_process,
    )
    search_function(("good", "wrong", "no code", "raises", "too big"), autotune_ignore_errors=True)
    try:
        search_function(("good", "raises"))
    except helion.exc.TritonError:
        return {"selected": selected}
    raise AssertionError("Helion's error was swallowed")


def on_gpu():
    selected = search_kernel(2**22, "cuda", LocalAutotuneCache)
    assert search_kernel(2**22, "cuda", LocalAutotuneCache) == selected
    return {"selected": selected, "gpu": torch.cuda.get_device_name()}


if __name__ == "__main__":
    tested = []
    register_post_autotune_hook(lambda metrics: tested.append(metrics.num_configs_tested))
    report = on_gpu() if sys.argv[1] == "cuda" else on_cpu(sys.argv[2])
    print(json.dumps({**report, "tested": tested}, default=str))
