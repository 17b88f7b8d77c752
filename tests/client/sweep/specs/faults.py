"""Every way for a config to go wrong that needs no GPU, between configs that work."""

import ctypes
import os
import time
from pathlib import Path

import torch
import triton
import triton.language as tl

import tunebase


@triton.jit
def double_kernel(x, out, n, BLOCK: tl.constexpr):
    for start in range(0, n, BLOCK):
        offsets = start + tl.arange(0, BLOCK)
        tl.store(out + offsets, 2 * tl.load(x + offsets))


def run(config, x):
    how, n = config["how"], x.numel()
    if how == "segfault":
        print("about to read address zero", flush=True)
        ctypes.string_at(0)
    elif how == "exit":
        os._exit(3)
    elif how == "hang":
        time.sleep(600)
    elif how == "raise":
        raise ValueError("no such tile")
    elif how == "memory":
        raise torch.OutOfMemoryError("CUDA out of memory")
    elif how == "slow":
        time.sleep(0.03)
    elif how == "late crash":  # fastest of all, until it has had more calls than a screening makes
        with Path(os.environ["CALL_LOG"]).open("a") as calls:
            calls.write(".")
            if calls.tell() > 11:
                os.abort()
        return 2 * x
    out = torch.empty_like(x)
    double_kernel[(1,)](x, out, n // 2 if how == "half" else n, BLOCK=32)
    return out + 1 if how == "wrong" else out


def make_inputs(key, device):
    return (torch.randn(key["n"], device=device),)


HOW = ["good", "half", "segfault", "wrong", "exit", "hang", "raise", "memory", "slow", "late crash"]

sweep = tunebase.Sweep(
    name="double",
    keys=[{"n": -1}, {"n": 64}],
    space={"how": HOW},
    inputs=make_inputs,
    run=run,
    reference=lambda x: 2 * x,
    baseline=lambda x: x + x,
)
