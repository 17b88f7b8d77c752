"""Tunes a pointwise kernel, a reduction and a matrix product on the GPU, and reports what Inductor timed."""

import json
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import tunebase
from tunebase.hooks.core import guard
from tunebase.hooks.inductor.kernels import watching as kernels
from tunebase.hooks.inductor.templates import watching as templates

TUNING = ("benchmark_all_configs", "coordinate_descent_tuning", "_template_autotuning", "_precompiling")
in_hook = []


@contextmanager
def timed_guard(tuner):
    """All that the hook does, it does inside a guard."""
    started = time.perf_counter()
    with guard.guard(tuner):
        yield
    in_hook.append(time.perf_counter() - started)


def main(url, model, report_path):
    kernels.guard = templates.guard = timed_guard
    with tunebase.capture(url, model=model):
        import inductor_witness as witness
        import torch

        witness.listen()
        x = torch.randn(1000, 4000, device="cuda")
        a, b = torch.randn(512, 256, device="cuda").half(), torch.randn(256, 384, device="cuda").half()
        mm = {"max_autotune": True, "max_autotune_gemm_backends": "ATEN,TRITON"}
        for function, inputs, options in [
            (lambda x: x.sin() + 1, [x], {"max_autotune_pointwise": True}),
            (lambda x: x.sum(1), [x], {"coordinate_descent_tuning": True}),
            (lambda a, b: a @ b, [a, b], mm),
        ]:
            output = torch.compile(function, options=options)(*inputs)
            torch.testing.assert_close(output, function(*inputs), atol=0.1, rtol=0.01)
    phases = torch._dynamo.utils.compilation_time_metrics
    report = {
        "kernels": witness.kernels,
        "choices": witness.choices,
        "swallowed": guard.swallowed,
        "device": torch.cuda.get_device_name(),
        "hook_s": sum(in_hook),
        "slowest_in_hook_s": sorted(in_hook)[-5:],
        "tuning_s": sum(sum(times) for phase, times in phases.items() if phase.endswith(TUNING)),
    }
    Path(report_path).write_text(json.dumps(report))


if __name__ == "__main__":
    main(*sys.argv[1:])
