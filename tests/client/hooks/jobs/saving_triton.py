"""Launches kernels of every kind that `--save-launches` covers, and some that it must skip."""

import functools
import gc
import json
import os
import signal
import sys
import threading
import weakref
from pathlib import Path

import torch
import triton
import triton.language as tl
from triton.runtime.autotuner import Autotuner
from triton.tools.tensor_descriptor import TensorDescriptor

import tunebase
from tunebase._tuning.launches.writing import LaunchWriter
from tunebase.hooks.core import guard

device, folder = sys.argv[1:]
BLOCKS = [triton.Config({"BLOCK": block}) for block in (16, 32, 64)]
STEP = tl.constexpr(1)


def bench(launch, quantiles):
    launch()
    return [1.0] * 3


def ramp(*shape):
    return torch.arange(torch.Size(shape).numel(), dtype=torch.float32, device=device).view(shape)


@triton.jit
def stepped(values):
    return values + STEP


@triton.heuristics({"HAS_BIAS": lambda given: given["bias"] is not None})
@triton.autotune(BLOCKS, ["n"], {"early_config_prune": lambda configs, *_, **__: configs[:2]}, do_bench=bench)
@triton.heuristics({"EVEN": lambda given: given["n"] % given["BLOCK"] == 0})
@triton.jit
def in_place(x, bias, n, HAS_BIAS: tl.constexpr, EVEN: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    if EVEN:
        tl.store(x + at, stepped(tl.load(x + at)))
    else:
        tl.store(x + at, stepped(tl.load(x + at, at < n)), at < n)


@functools.cache
def blocks_of(size, block):
    return triton.cdiv(size, block)


class Model(torch.nn.Module):
    """Its grid function holds all of it, and it does not pickle."""

    def __init__(self):
        super().__init__()
        self.layers = torch.nn.ModuleList([torch.nn.Linear(96, 10_000)])
        self.lock = threading.Lock()

    def width(self):
        return self.layers[0].weight.shape[1]

    def forward(self, x):
        in_place[lambda meta: (blocks_of(self.width(), meta["BLOCK"]),)](x, None, 96)


class OwnRun(Autotuner):
    def run(self, *args, **kwargs):
        self.cache[(kwargs["n"], "torch.float32", "torch.float32")] = self.configs[1]  # a warm cache
        return super().run(*args, **kwargs)


@triton.jit
def gather(source, target, stride, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + at, tl.load(source + at * stride, at < n), at < n)


cached = OwnRun(gather, gather.arg_names, BLOCKS, ["n"], None, None)


class Backward(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.size = 40
        return x.clone()

    @staticmethod
    def backward(ctx, gradient):
        column, target = ramp(40, 100_000)[:, 3], torch.zeros(40, device=device)
        cached[lambda meta: (triton.cdiv(ctx.size, meta["BLOCK"]),)](column, target, 100_000, n=40)
        return gradient


total = torch.full((1,), 7.0, device=device)


def prepare(given):
    given["tiles"].block_shape = [given["ROWS"], 16]
    total.zero_()


@triton.autotune([triton.Config({"ROWS": 8, "TYPE": tl.float32, "UNUSED": None}, pre_hook=prepare)], [])
@triton.jit
def described(tiles, pair, total, ROWS: tl.constexpr, TYPE: tl.constexpr, UNUSED: tl.constexpr):
    tile = tiles.load([tl.program_id(0) * ROWS, 0]).to(TYPE)
    tl.atomic_add(total, tl.sum(tile) + tl.load(pair[0]) + tl.load(pair[1]))


@triton.jit
def plain_double(source, target, n, BLOCK: tl.constexpr, FACTOR: tl.constexpr = 2):
    at = tl.arange(0, BLOCK)
    tl.store(target + at, tl.load(source + at, at < n) * FACTOR, at < n)


@triton.jit
def plain_indirect(addresses):
    tl.store(tl.load(addresses).to(tl.pointer_type(tl.float32)), 1.0)


@triton.jit
def plain_fill(x):
    tl.store(x, 1.0)


@triton.jit
def unnamed(x):
    tl.store(x, 1.0)


def launch_all():
    Model()(ramp(96))
    backward = Backward.apply(torch.ones(1, device=device, requires_grad=True)).backward
    thread = threading.Thread(target=backward)
    thread.start()
    thread.join()
    tiles, pair = TensorDescriptor.from_tensor(ramp(32, 16), [1, 16]), ramp(2)
    described[lambda meta: (32 // meta["ROWS"],)](tiles, (pair[:1], pair[1:]), total)
    huge = ramp(4_000_000)
    for n in 20, 19:  # one problem
        plain_double[(1,)](huge[1001:1041], huge[1021:1041], n, BLOCK=32, num_warps=2)
    plain_indirect[(1,)](torch.tensor([huge.data_ptr()], device=device))
    plain_fill[(1,)](huge)
    unnamed[(1,)](total)
    return weakref.ref(huge)


def is_killed_while_saving():
    """The kernel's launch is left half written, with its lock released."""
    if (child := os.fork()) == 0:
        LaunchWriter.finish = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        Model()(ramp(96))
    return os.waitpid(child, 0)[1] == signal.SIGKILL and len(list(Path(folder).glob(".*/memory"))) == 1


report = {"is_killed": device == "cpu" and is_killed_while_saving()}
if device == "cuda":
    with tunebase.capture(save_launches=f"{folder}-graph", save_plain="unnamed"):
        unnamed.warmup(total, grid=(1,))._init_handles()
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            unnamed[(1,)](total)
        assert not any(Path(f"{folder}-graph").iterdir())
gc.disable()
report["is_freed"] = launch_all()() is None
with tunebase.capture(verbose=True):  # a second job
    launch_all()
print(json.dumps(report | {"swallowed": guard.swallowed}))
