"""Posts made-up timings from four hosts, of which node-3 is 30% slower. It needs no GPU.

python examples/programs/four_hosts.py
"""

import itertools
import random

import tunebase

SLOWDOWNS = {"node-1": 1.0, "node-2": 1.01, "node-3": 1.3, "node-4": 0.99}
noise = random.Random(0)

for host, slowdown in SLOWDOWNS.items():
    with tunebase.Recorder(host=host, device="Example GPU 1", versions={"triton": "3.6.0"}) as recorder:
        for block, warps in itertools.product((32, 64, 128, 256), (2, 4, 8)):
            usual_ms = 1 + abs(block - 128) / 256 + abs(warps - 4) / 16
            recorder.log(
                kernel="example_kernel",
                key={"N": 4096},
                config={"BLOCK": block, "num_warps": warps},
                latency_ms=usual_ms * slowdown * noise.uniform(0.99, 1.01),
            )
