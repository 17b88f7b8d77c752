"""Real Triton compiling for an H100 that is not there. Only the driver is a stand-in: it launches nothing."""

import os
import signal
import time
from pathlib import Path
from types import SimpleNamespace

import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

import tunebase


class StubDriver:
    utils = SimpleNamespace(
        get_device_properties=lambda device: {"max_shared_mem": 8192},
        load_binary=lambda name, binary, shared, device: (1, 1, 40, 2, 1024),
        unload_module=lambda module: None,
    )

    def launcher_cls(self, source, metadata):
        return lambda *arguments: None

    def get_current_target(self):
        return GPUTarget("cuda", 90, 32)

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0

    def get_active_torch_device(self):
        return torch.device("cpu")


def log_compilation(*, src, cache_hit, **facts):
    if not cache_hit:
        with Path(os.environ["COMPILE_LOG"]).open("a") as log:
            print(src.name, "pool" if os.nice(0) > NICENESS else "timing", file=log)
        if src.name == "doomed_kernel":  # as by a host that has run out of memory
            os.kill(os.getpid(), signal.SIGKILL)


NICENESS = os.getpriority(os.PRIO_PROCESS, os.getppid())
triton.runtime.driver.set_active(StubDriver())
triton.knobs.compilation.listener = log_compilation


@triton.constexpr_function
def while_compiling(how):
    # Triton refuses a function that names a Python function outright.
    if how == "abort":
        getattr(os, "abort")()  # noqa: B009
    if how == "hang":
        getattr(time, "sleep")(600)  # noqa: B009
    return how != "assert"


@triton.jit
def square_kernel(x, n, SIZE: tl.constexpr, HOW: tl.constexpr, DTYPE: tl.constexpr):
    tl.static_assert(while_compiling(HOW), "this config is not supported")
    tile = x + tl.arange(0, SIZE)[:, None] * n + tl.arange(0, SIZE)[None, :]
    values = tl.load(tile).to(DTYPE)
    tl.store(tile, tl.dot(values, values))


@triton.jit
def clear_kernel(x):
    tl.store(x, 0.0)


@triton.jit
def doomed_kernel(x):
    tl.store(x, 2.0)


def make_kernel():
    @triton.jit
    def made_kernel(x):
        tl.store(x, 1.0)

    return made_kernel


made = []


def run(config, x, n):
    how = config["how"]
    if how == "made on the spot":
        made[:] = made or [make_kernel()]
        made[0][(1,)](x)
        return
    if how == "killed":
        doomed_kernel[(1,)](x)
        return
    size = 128 if how == "large" else 16
    square_kernel[(1,)](
        x, n, size, how if how in ("abort", "hang", "assert") else "", tl.float16, num_warps=4
    )
    if how == "two kernels":
        clear_kernel[(1,)](x)


sweep = tunebase.Sweep(
    name="square",
    keys=[{"n": 128}, {"n": 256}, {"n": 129}],
    space={"how": os.environ.get("HOW", "").split(",")},
    inputs=lambda key, device: (torch.zeros(256, 256, dtype=torch.float16, device=device), key["n"]),
    run=run,
    rules={"one odd key is enough": lambda config, key, target: key["n"] != 129 or config["how"] == "plain"},
)
