"""A small training script with an autotuned Triton kernel. It knows nothing of tunebase.

tunebase run --fast --reuse -- python examples/programs/train.py [BATCH_SIZE]

The batch size must be a multiple of 64.
"""

import os
import sys
import time

import torch

HAS_GPU = torch.cuda.is_available()
if not HAS_GPU:
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads this as it is imported.

import triton  # noqa: E402
import triton.language as tl  # noqa: E402


def wall_clock_bench(launch, quantiles):
    """Triton's benchmarker needs a GPU. This one also gives each config about 100 ms."""
    samples = []
    while sum(samples) < 100:
        started = time.perf_counter()
        launch()
        samples.append((time.perf_counter() - started) * 1000)
    return torch.tensor(samples).quantile(torch.tensor(quantiles)).tolist()


CONFIGS = [
    triton.Config({"BLOCK_M": m, "BLOCK_N": n}, num_warps=warps, num_stages=stages)
    for m in (32, 64, 128)
    for n in (32, 64)
    for warps in ((4, 8) if HAS_GPU else (4,))
    for stages in ((2, 3, 4) if HAS_GPU else (3,))
]


@triton.autotune(CONFIGS, key=["M", "N", "K"], do_bench=None if HAS_GPU else wall_clock_bench)
@triton.jit
def linear_kernel(x, w, out, M, N, K: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    """One tile of out = x @ w, for contiguous matrices. K is a multiple of 64."""
    rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    columns = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for start in range(0, K, 64):
        depth = start + tl.arange(0, 64)
        left = tl.load(x + rows * K + depth[None, :], mask=rows < M, other=0.0)
        right = tl.load(w + depth[:, None] * N + columns, mask=columns < N, other=0.0)
        total = tl.dot(left, right, total)
    tl.store(out + rows * N + columns, total, mask=(rows < M) & (columns < N))


def linear(x, w):
    (m, k), n = x.shape, w.shape[1]
    out = x.new_empty(m, n)

    def grid(config):
        return triton.cdiv(m, config["BLOCK_M"]), triton.cdiv(n, config["BLOCK_N"])

    linear_kernel[grid](x.contiguous(), w, out, m, n, k)
    return out


def train(batch, width, device):
    """Fits a linear layer by gradient descent. The first step tunes the kernel for two shapes."""
    torch.manual_seed(0)
    x = torch.randn(batch, width, device=device)
    target = x @ torch.randn(width, width, device=device)
    w = torch.zeros(width, width, device=device)
    for step in (1, 2, 3):
        started = time.perf_counter()
        error = linear(x, w) - target
        w -= 0.4 * linear(x.T, error) / batch
        loss = error.square().mean().item()
        print(f"step {step}: loss {loss:.1f}, {time.perf_counter() - started:.2f} s", flush=True)


if __name__ == "__main__":
    batch, width, device = (4096, 1024, "cuda") if HAS_GPU else (128, 64, "cpu")
    train(int(sys.argv[1]) if sys.argv[1:] else batch, width, device)
