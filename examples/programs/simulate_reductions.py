"""Records made-up timings of Inductor's reductions, so that you can fit a rule without a GPU.

python examples/programs/simulate_reductions.py
tunebase heuristic --kernel 'triton_red_*' --device 'Simulated GPU 1'

The timings come from the formula below, and say nothing about a real GPU.
"""

import itertools
import math

import tunebase

# Each model's reductions have every combination of these row counts and row lengths.
MODELS = {
    "small": ((64, 512, 4096), (2048, 8192)),
    "large": ((128, 2048, 16384), (1024, 4096, 32768)),
    "new": ((256, 1024, 8192), (2048, 16384)),
}
CONFIGS = [
    {"XBLOCK": rows, "R0_BLOCK": tile // rows, "num_warps": warps, "num_stages": 1}
    for rows, tile, warps in itertools.product((1, 4, 16), (1024, 2048), (4, 16))
]
DEFAULT = {"XBLOCK": 1, "R0_BLOCK": 1024, "num_warps": 16, "num_stages": 1}


def latency_ms(rows, length, config):
    """Fastest with 512 programs, and with 8 elements of a tile for each thread."""
    programs = rows / config["XBLOCK"]
    per_thread = config["XBLOCK"] * config["R0_BLOCK"] / (32 * config["num_warps"])
    penalty = 0.08 * abs(math.log2(programs / 512)) + 0.06 * abs(math.log2(per_thread / 8))
    return (0.003 + rows * length * 1e-9) * (1 + penalty)


for model, sizes in MODELS.items():
    with tunebase.Recorder(model=model, device="Simulated GPU 1", versions={"triton": "3.6"}) as recorder:
        for (rows, length), config in itertools.product(itertools.product(*sizes), CONFIGS):
            recorder.log(
                kernel=f"triton_red_fused_sum_{rows}x{length}",
                key={"x": rows, "r0_": length, "dtypes": ["bf16", "bf16"]},
                config=config,
                latency_ms=latency_ms(rows, length, config),
                baseline="config" if config == DEFAULT else None,
            )
