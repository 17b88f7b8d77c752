"""Faults that only a GPU has, between configs that work."""

import time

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


def run(config, x):
    how = config["how"]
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
    space={"how": ["good", "half", "illegal", "assert", "memory", "endless", "slow host"]},
    inputs=lambda key, device: (torch.randn(key["n"], device=device),),
    run=run,
    reference=lambda x: 2 * x,
)
