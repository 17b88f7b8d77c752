"""A config is judged by what the baseline writes. The kernels here are torch functions, which run at once."""

import math
from pathlib import Path

import pytest
import torch

from tunebase import Sweep
from tunebase._tuning.launches.folder import SavedLaunch
from tunebase.sweep.worker.launch_inputs import LaunchInputs

N = 64
X = torch.linspace(1, 2, N)
ORDER = torch.arange(N).flip(0)


def verdicts(kernel, arguments, *hows, own=(), source=""):
    def run(config, *inputs):
        kernel(config["how"], *inputs)
        return inputs

    configs = [{"how": how} for how in ("all", *own)]
    problem = {"kernel": "k", "kernel_hash": "h", "kernel_source": source, "key": {}, "signature": "s"}
    saved = SavedLaunch(path=Path(), kind="autotuned", configs=configs, choice=configs[0], **problem)
    copies = [each.clone() for each in arguments]
    inputs = LaunchInputs(
        Sweep(name="k", keys=[{}], space=configs, inputs=lambda *_: copies, run=run),
        saved,
        "cpu",
        lambda phase: None,
    )

    def verdict(config):
        mismatch = inputs.check_config(config, lambda: run(config, *inputs.arguments))
        return "wrong" if mismatch else "checked" if inputs.has_reference else "unchecked"

    return [verdict({"how": how}) for how in hows]


def gather(how, x, order, out):
    count = N // 2 if how == "half" else N
    out[:count] = x[order[:count]].to(out.dtype)
    if how == "too far":
        out[N:] = 1


@pytest.mark.parametrize(
    "dtype", [torch.float32, torch.bfloat16, torch.float8_e4m3fn, torch.int32, torch.bool]
)
@pytest.mark.parametrize("before", ["answer", "zeros", "garbage"])
def test_a_half_written_output_is_wrong_whatever_it_held(dtype, before):
    x = X * (torch.arange(N) >= N // 2)  # The half that is left out should be zeros.
    padding = torch.tensor([0.0, math.nan, 1e9, -1e30] if dtype.is_floating_point else [0.0] * 4)
    start = {"answer": x[ORDER], "zeros": X * 0, "garbage": X * (math.nan if dtype.is_floating_point else 9)}
    out = torch.cat([start[before], padding]).to(dtype)
    found = verdicts(gather, [x, ORDER, out], "all", "same", "half", "too far")
    assert found == ["checked", "checked", "wrong", "wrong"]
    assert verdicts(gather, [x, ORDER, out], "half", own=["half"]) == ["wrong"]


@pytest.mark.parametrize("start", [0.0, 1000.0])
def test_an_update_is_judged_by_its_own_size(start):
    def accumulate(how, x, total):
        total[: N // 2 if how == "half" else N] += (x * (2 if how == "twice" else 1))[
            : N // 2 if how == "half" else N
        ]

    found = verdicts(accumulate, [X, torch.full([N], start)], "same", "half", "twice", "same")
    assert found == ["checked", "wrong", "wrong", "checked"]


def test_nan_that_the_baseline_writes_is_expected():
    def root(how, x, out):
        out.copy_((x.abs() if how == "abs" else x).sqrt() * (1.0001 if how == "close" else 1))

    assert verdicts(root, [X - 1.5, X], "close", "abs") == ["checked", "wrong"]


def test_the_order_of_a_sum_bars_no_own_config():
    def total(how, x, out):
        out[0] = sum(x.flip(0) if "reversed" in how else x) + (how == "own and off")

    x = torch.randn(N, generator=torch.Generator().manual_seed(0))
    hows = "own reversed", "wider reversed", "own and off"
    found = verdicts(total, [x - x.mean(), torch.zeros(1)], *hows, own=hows[::2])
    assert found == ["unchecked", "wrong", "wrong"]


def test_nothing_is_checked_against_a_baseline_that_varies_or_changes_nothing():
    def noisy(how, x, out):
        out.copy_(x + torch.rand(N) / 10 + 50 * (how == "far"))

    def take_slots(how, slots):
        slots.copy_(torch.randperm(N))

    assert verdicts(noisy, [X, X], "all", "same", "far") == ["unchecked", "unchecked", "wrong"]
    assert verdicts(take_slots, [ORDER], "other", own=["other"], source="tl.atomic_add") == ["unchecked"]
    assert verdicts(lambda how, x: x.mul_(2 if how == "off" else 1), [X], "same", "off") == [
        "unchecked",
        "wrong",
    ]
