"""Launches two kernels whose own blocks are far too small, at two sizes, and reports the blocks used.

Neither masks its loads, so a block is right only if it divides the size.
"""

import json
import sys

import torch
import triton
import triton.language as tl

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SIZE = 2**22 if DEVICE == "cuda" else 2**10


@triton.autotune([triton.Config({"BLOCK": block}) for block in (16, 32)], key=[], restore_value=["x"])
@triton.heuristics({"LAST": lambda given: given["BLOCK"] - 1})
@triton.jit
def tuned_double(x, BLOCK: tl.constexpr, LAST: tl.constexpr):
    places = x + tl.program_id(0) * BLOCK + LAST - tl.arange(0, BLOCK)
    tl.store(places, 2 * tl.load(places))


@triton.jit
def plain_double(x, BLOCK: tl.constexpr):
    places = x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(places, 2 * tl.load(places))


def block_used(kernel, size, *constants):
    x, blocks = torch.ones(size, device=DEVICE), []
    kernel[lambda given: blocks.append(given["BLOCK"]) or (size // given["BLOCK"],)](x, *constants)
    assert x.eq(2).all()
    return blocks[-1]


if DEVICE == "cpu":
    tuned_double.do_bench = lambda launch, quantiles: launch() or [1.0] * 3
sizes = [SIZE] if sys.argv[1] == "one" else [SIZE, SIZE - 32, SIZE]
tuned = [block_used(tuned_double, size) for size in sizes]
print(json.dumps({"tuned": tuned, "plain": [block_used(plain_double, size, 32) for size in sizes]}))
