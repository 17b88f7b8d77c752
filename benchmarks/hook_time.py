"""The time that plain capture spends inside its hooks, in a program's first step. The target is under 2%.

    tunebase run --db results.db -- python benchmarks/hook_time.py gla|gpt2|helion SIZE

Needs a GPU. Whole runs of these programs differ by more than the target, so the hooks are timed directly: all
their work is done inside `guard`. A warm compile cache shortens the step and not the hooks, so it is harder.
"""

import sys
import threading
import time
from contextlib import contextmanager

from tunebase.hooks.core import guard, registry

TARGET = 0.02
in_hooks = []
_untimed_guard = guard.guard
_inside = threading.local()


@contextmanager
def timed_guard(tuner):
    is_outermost, _inside.now = not getattr(_inside, "now", False), True
    started = time.perf_counter()
    try:
        with _untimed_guard(tuner):
            yield
    finally:
        if is_outermost:
            _inside.now = False
            in_hooks.append(time.perf_counter() - started)


guard.guard = registry.guard = timed_guard  # The hooks load with their tuners, and take it from there.

import torch  # noqa: E402
from programs import PROGRAMS  # noqa: E402
from torch._inductor.runtime import triton_compat  # noqa: E402

if not hasattr(triton_compat, "IntelGPUError"):  # Helion 1.6 imports it, and torch 2.11 has none.
    triton_compat.IntelGPUError = type("IntelGPUError", (Exception,), {})


def helion_softmax(width):
    global hl  # Helion looks a kernel's names up in its module.
    import helion
    import helion.language as hl

    @helion.kernel(autotune_effort="quick", autotune_budget_seconds=25, autotune_progress_bar=False)
    def softmax(x):
        out = torch.empty_like(x)
        for rows in hl.tile(x.size(0)):
            out[rows, :] = torch.softmax(x[rows, :], dim=1)
        return out

    x = torch.randn(4096, width, device="cuda")
    return lambda: softmax(x).sum()


if __name__ == "__main__":
    step = (PROGRAMS | {"helion": helion_softmax})[sys.argv[1]](int(sys.argv[2]))
    started = time.perf_counter()
    step().item()
    step_s, hooks_s = time.perf_counter() - started, sum(in_hooks)
    share = hooks_s / (step_s - hooks_s)
    print(f"{sys.argv[1]}: {hooks_s:.2f} s in the hooks, of a first step of {step_s:.1f} s: {share:.2%}")
    if guard.swallowed or not in_hooks:
        sys.exit(guard.swallowed[0] if guard.swallowed else "No hook ran. Start this under `tunebase run`.")
    sys.exit(share >= TARGET)
