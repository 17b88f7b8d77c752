"""A real `triton.autotune` search under the interpreter. With no tensors, it does without torch."""

import multiprocessing
import os
import signal
import sys
import threading
import types

os.environ["TRITON_INTERPRET"] = "1"
if __name__ in ("__main__", "__mp_main__"):
    sys.modules["torch"] = types.SimpleNamespace(Tensor=type("Tensor", (), {}))

import triton
import triton.language as tl


def make_kernel(latencies=(3.0, 1.0, 2.0), **options):
    remaining = []

    def scripted(launch, quantiles):
        remaining[:] = remaining or latencies
        launch()
        latency = remaining.pop(0)
        return latency() if callable(latency) else [latency, latency - 0.25, latency + 0.5]

    configs = [triton.Config({"BLOCK": block}) for block in (16, 32, 64)]

    @triton.autotune(configs, key=["n"], **{"do_bench": scripted, **options})
    @triton.jit
    def tiny(n, BLOCK: tl.constexpr):
        tl.arange(0, BLOCK)

    return tiny


def tune(n, kernel=None):
    kernel = kernel or make_kernel()
    kernel[(1,)](n)
    return kernel.best_config.kwargs["BLOCK"]


def family():
    tune(1)
    for n, method in enumerate(("fork", "spawn"), start=2):
        worker = multiprocessing.get_context(method).Process(target=tune, args=(n,))
        worker.start()
        worker.join()
    loaded = sorted({"httpx", "tunebase_server"} & sys.modules.keys())
    print(tune(4), threading.active_count(), loaded)


if __name__ == "__main__":
    match sys.argv[1]:
        case "family":
            family()
        case "capturing-family":
            import tunebase

            tunebase.capture(db=sys.argv[2], model="in code")
            family()
        case "rank":
            tune(int(os.environ["RANK"]))
        case "killed":
            tune(1, make_kernel((3.0, 1.0, lambda: os.kill(os.getpid(), signal.SIGKILL))))
        case "raising":
            tune(1, make_kernel((3.0, lambda: 1 / 0)))
        case "lingering":
            print(tune(1), flush=True)
            sys.stdin.read()
