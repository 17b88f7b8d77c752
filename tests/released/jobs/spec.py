"""A space with a rule and a rewrite. It is only planned, never run."""

import tunebase

sweep = tunebase.Sweep(
    name="matmul",
    keys=[{"M": 512}],
    space={"BLOCK": [16, 32, 64, 128, 1024], "num_stages": [2, 4]},
    inputs=print,
    run=print,
    rules={"the block fits": lambda config, key, target: config["BLOCK"] <= key["M"]},
    rewrite=lambda config, target: config | {"num_stages": 2},
)
