"""An fp16 matrix product, tuned against a config that one might have guessed.

tunebase sweep example:matmul
"""

import torch
import triton
import triton.language as tl

import tunebase


@triton.jit
def matmul_kernel(a, b, out, M, N, K, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr):
    """One tile of out = a @ b, for contiguous row-major matrices."""
    rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    columns = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for start in range(0, K, BLOCK_K):
        depth = start + tl.arange(0, BLOCK_K)
        left = tl.load(a + rows * K + depth[None, :], mask=(rows < M) & (depth[None, :] < K), other=0.0)
        right = tl.load(
            b + depth[:, None] * N + columns, mask=(depth[:, None] < K) & (columns < N), other=0.0
        )
        total = tl.dot(left, right, total)
    tl.store(out + rows * N + columns, total.to(out.dtype.element_ty), mask=(rows < M) & (columns < N))


def matmul(config, a, b):
    (m, k), n = a.shape, b.shape[1]
    out = torch.empty(m, n, dtype=a.dtype, device=a.device)
    grid = (triton.cdiv(m, config["BLOCK_M"]), triton.cdiv(n, config["BLOCK_N"]))
    matmul_kernel[grid](a, b, out, m, n, k, **config)
    return out


def make_inputs(key, device):
    dtype = getattr(torch, key["dtype"])
    a = torch.randn(key["M"], key["K"], dtype=dtype, device=device)
    b = torch.randn(key["K"], key["N"], dtype=dtype, device=device)
    return a, b


def reference(a, b):
    return (a.float() @ b.float()).to(a.dtype)


def tile_fits(config, key, target):
    return config["BLOCK_M"] <= key["M"] and config["BLOCK_N"] <= key["N"] and config["BLOCK_K"] <= key["K"]


def small_enough(config, key, target):
    return target.backend != "interpreter" or key["M"] * key["N"] * key["K"] <= 2**22


def for_target(config, target):
    """The interpreter has no warps or pipeline, so configs that differ only in those are duplicates."""
    return config | {"num_warps": 4, "num_stages": 3} if target.backend == "interpreter" else config


SHAPES = [(64, 128, 128), (128, 128, 256), (1024, 1024, 1024), (128, 4096, 4096), (4096, 4096, 4096)]

sweep = tunebase.Sweep(
    name="matmul",
    keys=[{"M": m, "N": n, "K": k, "dtype": "float16"} for m, n, k in SHAPES],
    space={
        "BLOCK_M": [64, 128],
        "BLOCK_N": [32, 64, 128, 256],
        "BLOCK_K": [64, 128],
        "num_warps": [4, 8],
        "num_stages": [3, 4],
    },
    inputs=make_inputs,
    run=matmul,
    reference=reference,
    rules={"the tile fits the shape": tile_fits, "small enough for the interpreter": small_enough},
    rewrite=for_target,
    baseline={"BLOCK_M": 64, "BLOCK_N": 32, "BLOCK_K": 64, "num_warps": 4, "num_stages": 3},
)
