"""Searches under `--fast` with Triton's real compiler: on a GPU, or with a driver that launches nothing."""

import gc
import json
import linecache
import os
import sys
import threading
import weakref
from pathlib import Path

import fast_helpers
import psutil
import torch
import triton
import triton.language as tl
import triton.testing
from triton.compiler import ASTSource
from triton.runtime.autotuner import Autotuner
from triton.tools.tensor_descriptor import TensorDescriptor
from triton_search import StubDriver

from tunebase.hooks.core import guard
from tunebase.hooks.triton import fast

DEVICE = sys.argv[1]
BLOCKS = (16, 256, 512, 8192)  # The first fails an assertion, and the last needs too much shared memory.
compiled_here, launched, report = [], [], {}


class ScriptedTimer:
    """Stands in for the GPU's clock. 512 is the faster, but its first samples are unlucky."""

    def __init__(self):
        self.taken = 0

    def time(self, calls):
        return [self._sample(call) for call in calls]

    def _sample(self, call):
        call.run()
        self.taken += 1
        return 0.9 if launched[-1] == 256 and self.taken < 19 else {256: 1.1, 512: 1.0}[launched[-1]]

    def synchronize(self):
        pass


def make_kernel(amount, tuner=Autotuner, blocks=BLOCKS, **options):
    step = tl.constexpr(amount)

    @triton.heuristics({"STAGES": lambda arguments: 10 if arguments["BLOCK"] == 8192 else 1})
    @triton.jit
    def add(total_ptr, count_ptr, n, BLOCK: tl.constexpr, STAGES: tl.constexpr):
        tl.static_assert(BLOCK >= 32, "planted assertion")
        for turn in tl.range(0, tl.cdiv(n, BLOCK * tl.num_programs(0)), num_stages=STAGES):
            offsets = (turn * tl.num_programs(0) + tl.program_id(0)) * BLOCK + tl.arange(0, BLOCK)
            tl.store(total_ptr + offsets, fast_helpers.increment(tl.load(total_ptr + offsets)) + step)
        tl.atomic_add(count_ptr, 1)

    def note(arguments):
        launched.append(arguments["BLOCK"])

    configs = [
        triton.Config({"BLOCK": block}, pre_hook=None if options.get("cache_results") else note)
        for block in blocks
    ]
    return tuner(add, add.arg_names, configs, ["n"], ["count_ptr"], ["total_ptr"], **options)


def search(name, amount, **options):
    kernel = make_kernel(amount, **options)
    total, count = torch.zeros(2**20, device=DEVICE), torch.zeros(1, device=DEVICE)
    compiled_here.clear()
    kernel[(64,)](total, count, total.numel())
    report[name] = {
        "best": kernel.best_config.kwargs["BLOCK"],
        "timings": {config.kwargs["BLOCK"]: timing[0] for config, timing in kernel.configs_timings.items()},
        "compiled_here": list(compiled_here),
        "is_right": bool((total == 1 + amount).all() and count == 64),
    }
    remains = weakref.ref(total)
    del total
    report[name]["is_freed"] = remains() is None


class OwnBench(Autotuner):
    """Each call must time the config that it names, and no other."""

    def _bench(self, *args, config, **kwargs):
        launched.clear()
        timings = super()._bench(*args, config=config, **kwargs)
        report.setdefault("launched for each call", []).append(launched[-1:])
        return timings


CELL = """
import enum, typing, triton, triton.language as tl

class Mode(enum.Enum):
    PLAIN = 1
    DOUBLE = 2

DOUBLE = tl.constexpr(Mode.DOUBLE)

class Scale(typing.NamedTuple):
    factor: int

def set_block(arguments):
    arguments["tiles"].block_shape = [arguments["BLOCK"]]

@triton.jit
def negate(x):
    return -x

@triton.autotune([triton.Config({"BLOCK": block}, pre_hook=set_block) for block in (32, 64)], ["MODE"])
@triton.jit
def odd(tiles, pair, MODE: tl.constexpr, BLOCK: tl.constexpr, SCALE: tl.constexpr, ACT: tl.constexpr):
    x = ACT(tiles.load([0])) * SCALE.factor + pair[1]
    if MODE == DOUBLE:
        x *= 2
    tl.store(pair[0] + tl.arange(0, BLOCK), x)
"""


def search_with_odd_arguments():
    """The kernel is defined as in a notebook. Returns what the pool left to this process."""
    linecache.cache["<cell>"] = (len(CELL), None, CELL.splitlines(keepends=True), "<cell>")
    cell = {"__name__": "__main__"}
    exec(compile(CELL, "<cell>", "exec"), cell)
    x = torch.ones(64, device=DEVICE)
    compiled_here.clear()
    constants = {"MODE": cell["Mode"].DOUBLE, "SCALE": cell["Scale"](3), "ACT": cell["negate"]}
    cell["odd"][(1,)](TensorDescriptor.from_tensor(x, [16]), (torch.zeros_like(x), 5), **constants)
    return list(compiled_here)


def compile_server():
    (server,) = [
        process
        for process in psutil.process_iter(["cmdline", "cwd"])
        if "tunebase._tuning.live.server" in (process.info["cmdline"] or ())
        and process.info["cwd"] == str(Path.cwd())
    ]
    return server


def peak_memory(work):
    torch.cuda.reset_peak_memory_stats()
    work()
    return torch.cuda.max_memory_allocated()


def main():
    make_ir = ASTSource.make_ir
    ASTSource.make_ir = lambda source, *args: (
        compiled_here.append(source.constants[3,]) or make_ir(source, *args)
    )
    if DEVICE == "cpu":
        triton.runtime.driver.set_active(StubDriver())
        fast.timer_for = lambda tuner: ScriptedTimer() if tuner._do_bench is None else None
    thread = threading.Thread(
        target=search, args=("plain", 1), kwargs={"tuner": type("Own", (Autotuner,), {})}
    )
    thread.start()
    thread.join()

    def judge(launch, quantiles):
        launch()
        return [{256: 5.0, 512: 7.0}[launched[-1]]] * 3

    search("own do_bench", 2, do_bench=judge, blocks=(256, 512))
    search("own _bench", 2, tuner=OwnBench, blocks=(256, 512))
    report["odd arguments"] = search_with_odd_arguments()
    launched.append(256)
    gc.disable()
    for name in ("cached", "cached again"):
        search(name, 2, cache_results=True, blocks=(256, 512))
    gc.enable()
    if DEVICE == "cuda":
        slow = {"do_bench": triton.testing.do_bench.__call__}
        report["memory"] = [peak_memory(lambda: search("m", 1)), peak_memory(lambda: search("m", 1, **slow))]
    server = compile_server()
    pool = server.children(recursive=True)
    report["pool"] = [process.pid for process in pool]
    report["pool sees a GPU"] = any(process.environ()["CUDA_VISIBLE_DEVICES"] for process in pool)
    server.kill()
    server.wait()
    search("after the pool died", 3, blocks=(256, 512))
    report["importers"] = Path("importers").read_text().split() == [str(os.getpid())]
    report["swallowed"] = guard.swallowed


if __name__ == "__main__":
    main()
    print(json.dumps(report))
