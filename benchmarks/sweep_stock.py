"""The parts of sweep_speed.py that use Triton alone, each run in a process of its own.

    sweep_stock.py fill OUT          compile, on every core, what stock would and the cache lacks
    sweep_stock.py tune OUT STARTED  stock triton.autotune, with its defaults, on every shape
    sweep_stock.py retime OUT PICKS  the long, interleaved re-timing that picks are judged by

Each writes a line of JSON to OUT as it finishes a shape; `fill` writes one in all.
"""

import itertools
import json
import multiprocessing
import os
import random
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import torch
import triton
from sweep_matmul import sweep

KERNEL = sweep.run.__globals__["matmul_kernel"]
CONFIGS = [dict(zip(sweep.space, values, strict=True)) for values in itertools.product(*sweep.space.values())]
ROUGH_ROUNDS = 5
FINALISTS = 16
LONG_ROUNDS = 500


def stock_config(config):
    return triton.Config(
        {name: value for name, value in config.items() if name.startswith("BLOCK")},
        num_warps=config["num_warps"],
        num_stages=config["num_stages"],
    )


def binaries():
    return len(list(Path(triton.knobs.cache.dir).glob("*/matmul_kernel.json")))


def fill():
    """The sweep's entries serve stock, but it never finishes the kernels that are too large to run."""
    before = binaries()
    triton.runtime.cache.triton_key()  # slow, so the workers inherit it
    slowest_first = sorted(CONFIGS, key=lambda config: -config["BLOCK_M"] * config["BLOCK_N"])
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)), multiprocessing.get_context("fork")) as pool:
        list(pool.map(compile_only, slowest_first))
    yield {"reused": before, "compiled": binaries() - before}


def compile_only(config):
    """Every shape specialises as the first does, since all sizes are multiples of 16."""
    key = sweep.keys[0]
    arguments = [getattr(torch, key["dtype"])] * 3 + [key["M"], key["N"], key["K"]]
    KERNEL.warmup(*arguments, grid=(1,), **stock_config(config).all_kwargs())


def tune(started):
    previous, known = float(started), binaries()
    tuned = triton.autotune([stock_config(config) for config in CONFIGS], key=["M", "N", "K"])(KERNEL)
    for key in sweep.keys:
        m, n, k = key["M"], key["N"], key["K"]
        a, b = sweep.inputs(key, "cuda")
        tuned[partial(grid, m, n)](a, b, a.new_empty(m, n), m, n, k)
        torch.cuda.synchronize()
        best = tuned.best_config.all_kwargs()
        seconds = time.time() - previous
        compiled = binaries() - known
        yield {"seconds": seconds, "config": {name: best[name] for name in sweep.space}, "compiled": compiled}
        previous, known = time.time(), known + compiled


def grid(m, n, config):
    return triton.cdiv(m, config["BLOCK_M"]), triton.cdiv(n, config["BLOCK_N"])


def retime(picks_file):
    """The best is sought among all configs, so that a winner that both tuners missed counts against both."""
    picks = json.loads(Path(picks_file).read_text())
    flush = torch.empty(2**26, dtype=torch.int32, device="cuda")
    for key, picked in zip(sweep.keys, picks["picks"], strict=True):
        inputs = sweep.inputs(key, "cuda")
        working = [CONFIGS.index(config) for config in picks["working"]]
        for number in working:
            sweep.run(CONFIGS[number], *inputs)
        rough = interleaved(working, inputs, ROUGH_ROUNDS, flush)
        chosen = {tuner: CONFIGS.index(config) for tuner, config in picked.items()}
        finalists = {*sorted(rough, key=rough.get)[:FINALISTS], *chosen.values()}
        latencies = interleaved(sorted(finalists), inputs, LONG_ROUNDS, flush)
        best = min(latencies, key=latencies.get)
        slowdowns = {tuner: latencies[number] / latencies[best] for tuner, number in chosen.items()}
        yield {"config": CONFIGS[best], "latency_ms": latencies[best], "slowdowns": slowdowns}


def interleaved(numbers, inputs, rounds, flush):
    """Each config's median. A second flush keeps the GPU behind the host, and launch overhead out."""
    timed = []
    for _ in range(rounds):
        for number in random.sample(numbers, len(numbers)):
            start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
            flush.zero_()
            flush.zero_()
            start.record()
            sweep.run(CONFIGS[number], *inputs)
            end.record()
            timed.append((number, start, end))
    torch.cuda.synchronize()
    samples = {number: [] for number in numbers}
    for number, start, end in timed:
        samples[number].append(start.elapsed_time(end))
    return {number: statistics.median(taken) for number, taken in samples.items()}


if __name__ == "__main__":
    part, out, *arguments = sys.argv[1:]
    with Path(out).open("w", buffering=1) as lines:
        for figures in {"fill": fill, "tune": tune, "retime": retime}[part](*arguments):
            print(json.dumps(figures), file=lines)
