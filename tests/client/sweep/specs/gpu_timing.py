"""Ways of adding 1 to a tensor that fits the L2 cache. HOW names those to sweep."""

import os
import time

import torch
import triton
import triton.language as tl

import tunebase

ODD = ("item", "synchronize", "other stream")
kept = {}


@triton.jit
def add_kernel(x, out, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + places, tl.load(x + places) + 1)


def add(x, out):
    add_kernel[(x.numel() // 1024,)](x, out, 1024)
    return out


def run(config, x):
    how = config["how"]
    if how == "in place":
        return add(x, x)
    if how == "other stream":
        if how not in kept:
            kept[how] = torch.empty_like(x)
        with torch.cuda.stream(torch.cuda.default_stream()):
            return add(x, kept[how])
    if how == "spin":
        torch.cuda._sleep(80_000)
    elif how == "slow host":
        time.sleep(0.0003)
    elif how == "item":
        x[0].item()
    elif how == "synchronize":
        torch.cuda.synchronize()
    return add(x, torch.empty_like(x))


sweep = tunebase.Sweep(
    name="add",
    keys=[{"n": 2**21}, {"n": 2**20}],
    space={"how": os.environ["HOW"].split(",")},
    inputs=lambda key, device: (torch.randn(key["n"], device=device),),
    run=run,
    reference=lambda x: x + 1,
    rules={
        "one key is enough for these": lambda config, key, _: key["n"] == 2**21 or config["how"] not in ODD
    },
)
