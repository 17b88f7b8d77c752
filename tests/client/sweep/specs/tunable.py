"""A kernel whose time is a sleep. `settings.json` beside it says what to sweep; a number is a range."""

import json
import os
import pathlib
import time

import torch

import tunebase

settings = json.loads(pathlib.Path(__file__).with_name("settings.json").read_text())


def run(config, x):
    if config["B"] == 13:
        os.abort()
    time.sleep(0.001 if config["B"] == settings.get("fastest", 2) else 0.006)
    return x * settings.get("factor", 1) + (len(x) == 13)


def for_target(config, target):
    """AMD's pipeliner takes two stages."""
    return config | {"num_stages": 2} if target.backend == "hip" else config


sweep = tunebase.Sweep(
    name=settings["name"],
    keys=[{"n": n} for n in settings.get("sizes", [1])],
    space={name: range(each) if isinstance(each, int) else each for name, each in settings["space"].items()},
    inputs=lambda key, device: (torch.ones(key["n"]),),
    run=run,
    reference=torch.clone if settings.get("checks") else None,
    rules={"7 is unlucky": lambda config, key, target: config["B"] != 7},
    rewrite=for_target,
    baseline=settings.get("baseline"),
)
