"""A spec file for a kernel that lives elsewhere and has a tuner of its own: the one in train.py.

tunebase sweep examples/programs/sweep_linear.py
"""

import torch
import triton
from train import HAS_GPU, linear_kernel

import tunebase

# Triton's interpreter is slow, and has no warps or pipeline.
WIDTH = 1024 if HAS_GPU else 64
ROWS = (16, 64, 256, 1024, 4096) if HAS_GPU else (16, 32, 64, 96, 128)
GPU_OPTIONS = {"num_warps": [4, 8], "num_stages": [2, 3, 4]} if HAS_GPU else {}


def make_inputs(key, device):
    return torch.randn(key["M"], key["K"], device=device), torch.randn(key["K"], key["N"], device=device)


def launch(config, x, w):
    (m, k), n = x.shape, w.shape[1]
    out = x.new_empty(m, n)
    grid = triton.cdiv(m, config["BLOCK_M"]), triton.cdiv(n, config["BLOCK_N"])
    linear_kernel.fn[grid](x, w, out, m, n, k, **config)  # .fn is the kernel without its tuner
    return out


sweep = tunebase.Sweep(
    name="linear",
    keys=[{"M": m, "N": WIDTH, "K": WIDTH} for m in ROWS],
    space={"BLOCK_M": [32, 64, 128], "BLOCK_N": [32, 64, 128], **GPU_OPTIONS},
    inputs=make_inputs,
    run=launch,
    reference=torch.matmul,
    baseline={"BLOCK_M": 64, "BLOCK_N": 32},
)
