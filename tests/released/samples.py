"""What `make.py` has a release store, and the tests expect to find again."""

import itertools
import math
import sys
from datetime import UTC, datetime
from pathlib import Path

from support.records import result

JOBS = Path(__file__).with_name("jobs")
RUN_FACTS = {
    "host": "gpu-01",
    "tuner": "triton",
    "model": "llama",
    "tags": {"team": "serving"},
    "device": "NVIDIA H200",
    "versions": {"triton": "3.6.0"},
    "timing": {"statistic": "median"},
}
SOURCE = "def scale(): ..."
LOGGED = [
    {"config": {"BLOCK": 32}, "latency_ms": 0.1 + 0.2, "samples": 9, "stage": "final", "checked": True},
    {"config": {"BLOCK": 64}, "status": "compile_error", "error": "é\n", "facts": {"big": 2**70}},
]
MEASURED_AT = datetime(2026, 1, 1, tzinfo=UTC)
UNSEEN_KEYS = [{"M": 20}, {"M": 300}, {"M": 5000}]


def tune(*latencies_ms):
    """The command of a Triton job whose blocks 16, 32 and 64 take this long. It prints the block chosen."""
    return ["--", sys.executable, JOBS / "autotuned.py", *latencies_ms]


def timings_to_fit():
    """The best block is an eighth of the size."""
    grid = itertools.product((16, 32, 128, 256, 512, 2048, 4096, 8192), (4, 32, 512))
    return [
        result(seq, "fitted", block, 1 + abs(math.log2(size / block / 8)), key={"M": size})
        for seq, (size, block) in enumerate(grid)
    ]
