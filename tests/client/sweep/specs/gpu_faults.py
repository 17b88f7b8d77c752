"""Faults that only a GPU has, between configs that work."""

import os
import time
from pathlib import Path

import torch
import triton
import triton.language as tl

import tunebase


@triton.jit
def double_kernel(x, out, stride, HOW: tl.constexpr):
    offsets = tl.program_id(0) * 256 + tl.arange(0, 256)
    if HOW == "assert":
        tl.device_assert(offsets < 0, "planted assertion")
    tl.store(out + offsets.to(tl.int64) * stride, 2 * tl.load(x + offsets))


def log(event):
    with Path(os.environ["CALL_LOG"]).open("a") as events:
        print(event, time.monotonic(), file=events)


def take_most_memory(device):
    try:
        size = int(0.55 * torch.cuda.get_device_properties(device).total_memory)
        return torch.empty(size, dtype=torch.uint8, device=device)
    except torch.OutOfMemoryError:
        log("starved")
        raise


first_call = []
leaked = []


def run(config, x):
    how = config["how"]
    if not first_call:
        first_call.append(time.monotonic())
        log("ready")
    if how in ("illegal", "assert"):
        time.sleep(max(0, first_call[0] + 1 - time.monotonic()))  # the spare warms up meanwhile
        log(how)
    elif how == "leak":
        leaked.append(take_most_memory(x.device))
        raise ValueError("leaked")
    elif how == "hungry":
        take_most_memory(x.device)
    out = torch.empty_like(x)
    blocks = x.numel() // (512 if how == "half" else 256)
    if how == "slow host":
        time.sleep(0.0003)
    elif how == "memory":
        torch.empty(2**40, device=x.device)
    elif how == "endless":
        torch.cuda._sleep(40 * 10**9)  # cycles: some 20 s
    stride = 2**20 if how == "illegal" else 1
    double_kernel[(blocks,)](x, out, stride, "assert" if how == "assert" else "", debug=how == "assert")
    return out


sweep = tunebase.Sweep(
    name="double",
    keys=[{"n": 2**16}],
    space={"how": ["leak", "hungry", "good", "half", "illegal", "assert", "memory", "endless", "slow host"]},
    inputs=lambda key, device: (torch.randn(key["n"], device=device),),
    run=run,
    reference=lambda x: 2 * x,
)
