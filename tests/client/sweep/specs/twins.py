"""Configs with one binary, of which some do the same work and some do not. It runs on a GPU or a stub."""

import time

import torch
import triton
import triton.language as tl

import tunebase

if not torch.cuda.is_available():
    import stub_gpu  # noqa: F401


@triton.jit
def double_kernel(x, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + offsets, 2 * tl.load(x + offsets, mask=offsets < n), mask=offsets < n)


def run(config, x, same):
    n = x.numel()
    out = torch.empty(n + config.get("padding", 0), device=x.device)
    if "pause" in config:
        time.sleep(config["pause"])
    if "sorted" in config:
        x[: config["sorted"]].sort()
    for _ in range(config.get("launches", 1)):
        double_kernel[lambda meta: (triton.cdiv(n, meta["BLOCK"]) + config.get("idle_blocks", 0),)](
            (x, same)[config.get("input", 0)],
            out,
            n + config.get("beyond", 0),
            BLOCK=min(config.get("BLOCK", 256), 256),
            num_stages=config.get("num_stages", 3),
        )
    return out


def make_inputs(key, device):
    x = torch.randn(key["n"], device=device)
    return x, x.clone()


SPACE = {
    "original": {},
    "clamped": {"BLOCK": 512},
    "no loop to pipeline": {"num_stages": 2},
    "baseline": {"BLOCK": 1024},
    "other grid": {"idle_blocks": 1},
    "other number": {"beyond": 16},
    "other tensor": {"input": 1},
    "other allocation": {"padding": 16},
    "two launches": {"launches": 2},
    "short pause": {"pause": 0},
    "long pause": {"pause": 0.001},
    "short sort": {"sorted": 16},
    "long sort": {"sorted": 1024},
}

twins = tunebase.Sweep(
    name="twins",
    keys=[{"n": 1024}],
    space=[{"how": how, **config} for how, config in SPACE.items()],
    inputs=make_inputs,
    run=run,
    baseline={"how": "baseline", **SPACE["baseline"]},
)
