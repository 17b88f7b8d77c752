"""Config 7 is the fastest. The node named "worker" stalls for good at its third config."""

import os
import time
from pathlib import Path

import torch

import tunebase

NODE = os.environ["NODE_NAME"]
FOLDER = Path(os.environ["TUNEBASE_HOME"]).parent
Path(__file__).unlink(missing_ok=True)  # every later process has only the shipped source
seen = set()


def run(config, x):
    if config["n"] not in seen:
        seen.add(config["n"])
        if NODE == "worker" and len(seen) == 3:
            (FOLDER / "stalled").touch()
            time.sleep(600)
    time.sleep(0.001 if config["n"] == 7 else 0.02)
    return x + 1


sweep = tunebase.Sweep(
    name="spread",
    keys=[{"size": 4}],
    space={"n": list(range(12))},
    inputs=lambda key, device: (torch.zeros(key["size"]),),
    run=run,
    reference=lambda x: x + 1,
)
