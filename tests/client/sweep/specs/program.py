"""A program whose launches are saved and swept. It runs on a GPU, or under Triton's interpreter."""

import os

import torch
import triton
import triton.language as tl

DEVICE = "cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda"


def once(call, quantiles):
    call()
    return [1.0] * 3


def tuned(**more):
    configs = [triton.Config({"BLOCK": block}) for block in (16, 32)]
    return triton.autotune(configs, key=[], **more, **({"do_bench": once} if DEVICE == "cpu" else {}))


@tuned()
@triton.jit
def gather_whole_blocks(x, order, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + tl.load(order + at)))


@tuned(restore_value=["total"])
@triton.jit
def accumulate(x, total, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(total, tl.sum(tl.load(x + at, at < n, 0.0)))


@triton.jit
def plain_double(x, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, 2 * tl.load(x + at, at < n), at < n)


N = 96  # A block of 64 does not divide it.
x, order = torch.rand(N, device=DEVICE), torch.randperm(N, device=DEVICE)
gather_whole_blocks[lambda meta: (N // meta["BLOCK"],)](x, order, x[order], N)  # onto the right answer
accumulate[lambda meta: (triton.cdiv(N, meta["BLOCK"]),)](x, torch.ones(1, device=DEVICE), N)
plain_double[(3,)](x, N, BLOCK=32)

if DEVICE == "cuda":

    @torch.compile(dynamic=False)
    def generated(wide, narrow):
        return wide.square().sum(1), narrow.softmax(1), wide[:, :1000].relu()

    generated(torch.randn(512, 4096, device=DEVICE), torch.randn(4096, 128, device=DEVICE))
