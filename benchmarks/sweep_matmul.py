"""The sweep that sweep_speed.py measures: the example's fp16 matmul, 384 configs, 8 shapes, checks on."""

import os
from dataclasses import replace

from tunebase.sweep.spec.loading import find_spec_file, load_sweep

SHAPES = [
    (2048, 2048, 2048),
    (512, 512, 512),
    (1024, 1024, 1024),
    (4096, 4096, 4096),
    (32, 4096, 4096),
    (256, 1024, 4096),
    (4096, 768, 2048),
    (2048, 3072, 768),
][: int(os.environ.get("SWEEP_SHAPES", 8))]

sweep = replace(
    load_sweep(find_spec_file("example:matmul")),
    keys=[{"M": m, "N": n, "K": k, "dtype": "float16"} for m, n, k in SHAPES],
    space={
        "BLOCK_M": [32, 64, 128, 256],
        "BLOCK_N": [32, 64, 128, 256],
        "BLOCK_K": [32, 64, 128],
        "num_stages": [2, 3, 4, 5],
        "num_warps": [4, 8],
    },
    rules=None,
    rewrite=None,
    baseline=None,
)
