"""Launches one autotuned kernel on a GPU, or with a driver that launches nothing, and reports on it."""

import hashlib
import json
import time

import torch
import triton
import triton.language as tl
import triton.testing

timings = []
summarize = triton.testing._summarize_statistics
triton.testing._summarize_statistics = lambda *args, **kwargs: timings.append(1) or summarize(*args, **kwargs)


@triton.autotune(
    [triton.Config({"BLOCK": block}, num_warps=warps) for block in (128, 512, 2048) for warps in (4, 8)],
    key=["n"],
    restore_value=["total_ptr"],
)
@triton.jit
def accumulate(x_ptr, total_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < n
    tl.store(
        total_ptr + offsets, tl.load(total_ptr + offsets, inside) + tl.load(x_ptr + offsets, inside), inside
    )


def main():
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cpu":
        from triton_search import StubDriver

        triton.runtime.driver.set_active(StubDriver())
    x = torch.arange(2**22, dtype=torch.float32, device=device)
    total = torch.ones_like(x)
    started = time.perf_counter()
    accumulate[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](x, total, len(x))
    output = total.cpu()
    report = {
        "seconds": time.perf_counter() - started,
        "timings": len(timings),
        "config": str(accumulate.best_config),
        "is_right": torch.equal(total, x + 1),
        "output": hashlib.sha256(output.numpy().tobytes()).hexdigest(),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
