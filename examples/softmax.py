"""A softmax over rows of any length, tuned against torch's own.

tunebase sweep example:softmax
"""

import torch
import triton
import triton.language as tl

import tunebase


@triton.jit
def load_block(x, rows, start, M, N, BLOCK_N: tl.constexpr):
    columns = start + tl.arange(0, BLOCK_N)[None, :]
    # Rows past the end repeat the last one, so that none is all padding.
    values = tl.load(x + tl.minimum(rows, M - 1) * N + columns, mask=columns < N, other=float("-inf"))
    return values.to(tl.float32), columns


@triton.jit
def softmax_kernel(x, out, M, N, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    """One pass finds each row's peak and sum, rescaling the sum as the peak rises; a second one writes."""
    rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    peak = tl.full((BLOCK_M, 1), float("-inf"), tl.float32)
    total = tl.zeros((BLOCK_M, 1), tl.float32)
    for start in range(0, N, BLOCK_N):
        values, _ = load_block(x, rows, start, M, N, BLOCK_N)
        higher = tl.maximum(peak, tl.max(values, axis=1, keep_dims=True))
        total = total * tl.exp(peak - higher) + tl.sum(tl.exp(values - higher), axis=1, keep_dims=True)
        peak = higher
    for start in range(0, N, BLOCK_N):
        values, columns = load_block(x, rows, start, M, N, BLOCK_N)
        shares = (tl.exp(values - peak) / total).to(out.dtype.element_ty)
        tl.store(out + rows * N + columns, shares, mask=(rows < M) & (columns < N))


def softmax(config, x):
    out = torch.empty_like(x)
    softmax_kernel[(triton.cdiv(x.shape[0], config["BLOCK_M"]),)](x, out, *x.shape, **config)
    return out


def make_inputs(key, device):
    return (torch.randn(key["M"], key["N"], dtype=getattr(torch, key["dtype"]), device=device),)


def torch_softmax(x):
    return torch.softmax(x, dim=1)


def block_fits(config, key, target):
    return config["BLOCK_N"] <= triton.next_power_of_2(key["N"])


def small_enough(config, key, target):
    return target.backend != "interpreter" or key["M"] * key["N"] <= 2**14


def for_target(config, target):
    """The interpreter has no warps, so configs that differ only in those are duplicates."""
    return config | {"num_warps": 4} if target.backend == "interpreter" else config


sweep = tunebase.Sweep(
    name="softmax",
    keys=[{"M": m, "N": n, "dtype": "float16"} for m, n in [(8, 1000), (4096, 1024), (2048, 32768)]],
    space={"BLOCK_M": [1, 2, 4], "BLOCK_N": [256, 512, 1024, 4096], "num_warps": [2, 4, 8, 16]},
    inputs=make_inputs,
    run=softmax,
    reference=lambda x: torch_softmax(x.float()),
    rules={"the block fits the row": block_fits, "small enough for the interpreter": small_enough},
    rewrite=for_target,
    baseline=torch_softmax,
)
