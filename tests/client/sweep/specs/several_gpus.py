"""An atomic kernel for several timing processes. Each call is logged with its process and its GPU."""

import os
import signal
import time
from pathlib import Path

import torch
import triton
import triton.language as tl

import tunebase
from tunebase.sweep.worker import timing_process

GPU = os.environ.get("CUDA_VISIBLE_DEVICES")
leaked = []


def log(what):
    with Path(os.environ["CALL_LOG"]).open("a") as calls:
        print(what, os.getpid(), GPU, file=calls)


def facts_of_a_made_up_gpu(device, real=timing_process.run_facts):
    return real(device) | {"device": {"name": "other" if GPU == "7" else "usual", "uuid": f"GPU-{GPU}"}}


timing_process.run_facts = facts_of_a_made_up_gpu
log("loaded")


@triton.jit
def sum_kernel(x, total):
    tl.atomic_add(total, tl.sum(tl.load(x + tl.arange(0, 16))))


def run(config, x, total):
    how = config["how"]
    log(how)
    if how == "leaks":
        leaked.append(True)
    if how == "huge" or (how == "hungry" and leaked):
        raise torch.OutOfMemoryError("CUDA out of memory")
    if how == "killed":  # as by a host that has run out of memory
        os.kill(os.getpid(), signal.SIGKILL)
    if how == "aborts":
        os.abort()
    while how == "waits" and not Path(os.environ["CALL_LOG"]).with_name("go").exists():
        time.sleep(0.01)
    if how == "slow":
        time.sleep(0.05)
    for _ in range(2 if how == "wrong" else 1):
        sum_kernel[(1,)](x, total)
    return total


HOW = [*"abcdef", "slow", "wrong", "leaks", "hungry", "huge", "aborts", "killed", "waits"]

sweep = tunebase.Sweep(
    name="sum",
    keys=[{"n": 16}],
    space=[{"how": how} for how in HOW],
    inputs=lambda key, device: (torch.ones(key["n"], device=device), torch.zeros(1, device=device)),
    run=run,
    reference=lambda x, total: total + x.sum(),
)
