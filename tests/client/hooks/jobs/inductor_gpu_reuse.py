"""Compiles a pointwise kernel, a reduction and a matrix product on the GPU. Its last line is a report."""

import json
import sys
import time

import inductor_effort as effort
import torch
from torch._inductor.async_compile import AsyncCompile

MM = {"max_autotune": True, "max_autotune_gemm_backends": "ATEN,TRITON", "test_configs.max_mm_configs": 8}


def whole_numbers(*shape):
    """Their sums are exact, so that the order of adding cannot change an output."""
    return torch.randint(-2, 3, shape, generator=torch.Generator().manual_seed(sum(shape))).float().cuda()


def main(outputs_path):
    AsyncCompile.warm_pool()
    x, a, b = whole_numbers(1000, 4000), whole_numbers(512, 256).half(), whole_numbers(256, 384).half()
    AsyncCompile.wait_pool_ready()  # Until then, kernels would be compiled in this process.
    effort.listen()
    report, outputs = {}, {}
    for name, function, inputs, options in [
        ("pointwise", lambda x: x.sin() + 1, [x], {"max_autotune_pointwise": True}),
        ("reduction", lambda x: x.sum(1), [x], {"coordinate_descent_tuning": True}),
        ("mm", lambda a, b: a @ b, [a, b], MM),
    ]:
        started = time.perf_counter()
        outputs[name] = torch.compile(function, options=options)(*inputs).cpu()
        report[name] = effort.since_last_asked() | {"seconds": time.perf_counter() - started}
        report[name]["error"] = (outputs[name] - function(*inputs).cpu()).abs().max().item()
        print(name, report[name], flush=True)
    torch.save(outputs, outputs_path)
    print(json.dumps(report))


if __name__ == "__main__":
    main(*sys.argv[1:])
