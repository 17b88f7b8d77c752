"""Saves and replays Inductor's kernels: on a GPU as a script, and on the simulated one in inductor_cpu.py."""

import io
import json
import os
import sys
from contextlib import redirect_stderr
from pathlib import Path

import torch
from torch._dynamo.utils import counters
from torch._inductor import async_compile, codecache

import tunebase
from tunebase._tuning.launches.folder import read_folder
from tunebase._tuning.launches.replay import Replay
from tunebase.hooks.core import guard


def forget_kernels():
    torch._dynamo.reset()
    codecache.PyCodeCache.cache_clear()
    async_compile.CompiledTritonKernels.cache_clear()


def binaries():
    return {path.parent.name for path in Path(os.environ["TRITON_CACHE_DIR"]).rglob("*.cubin")}


def described(saved):
    return {name: value for name, value in vars(saved).items() if name != "path"}


def save_from_warm_caches(folder):
    """Both kernels were tuned before. A replay with the program's choice must need no new binary."""
    import inductor_fake_gpu as gpu

    forget_kernels()
    with redirect_stderr(io.StringIO()) as said, tunebase.capture(save_launches=folder):
        torch.compile(lambda x: x.sin() + 1, dynamic=False)(torch.ones(60_000))
        options = {"coordinate_descent_tuning": True}
        torch.compile(lambda x: x.sum(1), options=options, dynamic=False)(torch.ones(64, 2048))
    known, report = binaries(), []
    for saved in read_folder(folder):
        replay = Replay(saved)
        configs = saved.choice, saved.configs[0]
        outputs = [replay.run(config, *replay.inputs("cpu")) for config in configs]
        shapes = [list(each.shape) for each in outputs[0]]
        report.append(described(saved) | {"launched": gpu.launches[-2:], "outputs": shapes})
    return {"launches": report, "compiled again": sorted(binaries() - known), "said": said.getvalue()}


def save_on_a_gpu(folder):
    def function(x):
        return (x.sin() + 1).sum(1), x.cos()

    x = torch.randn(64, 4000, device="cuda")
    expected, report = function(x), {}
    for name, mode in ("cold", "default"), ("cached", "default"), ("graphs", "reduce-overhead"):
        forget_kernels()
        with tunebase.capture(save_launches=folder / name):
            compiled = torch.compile(function, mode=mode, dynamic=False)
            for _ in range(3):
                torch.testing.assert_close(compiled(x), expected, rtol=1e-3, atol=1e-3)
        report[name] = [[each.kernel, each.key, each.configs] for each in read_folder(folder / name)]
    known, outputs = binaries(), []
    for saved in read_folder(folder / "cached"):
        replay = Replay(saved)
        outputs += replay.run(saved.choice, *replay.inputs("cuda"))
        report["compiled again"] = sorted(binaries() - known)
        outputs += replay.run(saved.choice | {"XBLOCK": 2, "num_warps": 2}, *replay.inputs("cuda"))
        known = binaries()
    report["right"] = [
        sum(
            each.numel() == wanted.numel() and torch.allclose(each.view_as(wanted), wanted, 1e-3, 1e-3)
            for each in outputs
        )
        for wanted in expected
    ]
    return report | {
        "graph cache hits": counters["inductor"]["fxgraph_cache_hit"],
        "swallowed": guard.swallowed,
    }


if __name__ == "__main__":
    print(json.dumps(save_on_a_gpu(Path(sys.argv[1]))))
