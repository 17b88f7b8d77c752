"""A `triton.autotune` search with given timings. Stored bundles name the kernel's hash, so never edit it."""

import os
import sys
import types

os.environ["TRITON_INTERPRET"] = "1"
sys.modules["torch"] = types.SimpleNamespace(Tensor=type("Tensor", (), {}))  # Slow to import, and not needed.

import triton  # noqa: E402
import triton.language as tl  # noqa: E402

latencies_ms = [float(each) for each in sys.argv[1:]]


def do_bench(launch, quantiles):
    launch()
    return [latencies_ms.pop(0)] * 3


@triton.autotune([triton.Config({"BLOCK": block}) for block in (16, 32, 64)], key=["n"], do_bench=do_bench)
@triton.jit
def tiny(n, BLOCK: tl.constexpr):
    tl.arange(0, BLOCK)


tiny[(1,)](1024)
print(tiny.best_config.kwargs["BLOCK"])
