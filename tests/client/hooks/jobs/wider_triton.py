"""Kernels that are right with a block of 64 only where it divides their size, for the interpreter."""

import torch
import triton
import triton.language as tl

prepared = []


@triton.jit
def plain_fill(out, n, BLOCK: tl.constexpr, NOTE: tl.constexpr = "own"):
    tl.store(out + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), BLOCK)


def make_tuned(**options):
    @triton.jit
    def tuned_fill(out, n, BLOCK: tl.constexpr, HALF: tl.constexpr):
        places = out + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(places, tl.load(places) + 2 * HALF)

    def do_bench(launch, quantiles):
        launch()
        return [1 / prepared[-1]] * 3

    configs = [
        triton.Config({"BLOCK": b}, pre_hook=lambda given: prepared.append(given["BLOCK"])) for b in (8, 16)
    ]
    inner = triton.heuristics({"HALF": lambda given: given["BLOCK"] // 2})(tuned_fill)
    return triton.autotune(configs, key=[], do_bench=do_bench, **{"restore_value": ["out"]} | options)(inner)


def block_of(kernel, out, *constants, **options):
    """Launches the kernel, and returns what it wrote everywhere."""
    kernel[lambda given: (len(out) // given["BLOCK"],)](out, len(out), *constants, **options)
    (written,) = torch.unique(out).tolist()
    return written
