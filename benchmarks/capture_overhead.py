"""What `tunebase run` adds to the time that `triton.autotune` takes. The target is under 2%.

    python benchmarks/capture_overhead.py [--seconds S]

Two like processes take turns at the same searches, one bare and one under `tunebase run --db`. The kernels
are compiled beforehand, so tuning time is timing alone, which is the hardest case. The first search, in
which the hook loads, counts too. Without a GPU, the kernel runs in Triton's interpreter for as long as
Triton's benchmarker would run it.

On a GPU, `do_bench` sizes its loop from five launches, so its duration varies by more than the target with
no hook at all. Of each pair of searches, the second therefore makes as many launches as the first chose to.
The two processes go first equally often.
"""

import argparse
import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

TARGET = 1.02
BLOCKS = (128, 256, 512, 1024, 2048, 4096)
DO_BENCH_S = 0.125  # its warm-up and its repetitions


def wall_clock(launch, quantiles):
    samples = []
    end = time.perf_counter() + DO_BENCH_S
    while (started := time.perf_counter()) < end:
        launch()
        samples.append((time.perf_counter() - started) * 1e3)
    samples.sort()
    return [samples[int(quantile * len(samples))] for quantile in quantiles]


def paced_do_bench(given, measured):
    """Triton's own, which goes by the next estimate in `given` if there is one. Its own go to `measured`."""
    import triton

    event = triton.runtime.driver.active.get_device_interface().Event
    elapsed_time = event.elapsed_time

    def estimate(start, end):
        event.elapsed_time = elapsed_time
        measured.append(elapsed_time(start, end))
        return given.pop(0) if given else measured[-1]

    def benchmark(launch, quantiles):
        event.elapsed_time = estimate
        return triton.testing.do_bench(launch, quantiles=quantiles)

    return benchmark


def time_the_hook(seconds):
    """The hook works inside its guard. In the bare process there is none."""
    if "tunebase.hooks.triton.hook" not in sys.modules:
        return
    from tunebase.hooks.core.guard import guard
    from tunebase.hooks.triton import hook, watching

    @contextmanager
    def timed_guard(tuner):
        started, earlier = time.perf_counter(), len(seconds)
        with guard(tuner):
            yield
        seconds[earlier:] = [time.perf_counter() - started]  # It includes the guards inside it.

    hook.guard = watching.guard = timed_guard


def work():
    """Runs a search for each line of input, which holds the estimates to go by, and reports on it."""
    import torch

    has_gpu = torch.cuda.is_available()
    os.environ["TRITON_INTERPRET"] = "0" if has_gpu else "1"
    global tl  # Triton looks a kernel's names up in its module.
    import triton
    import triton.language as tl

    @triton.jit
    def double(x_ptr, out_ptr, n, turn, BLOCK: tl.constexpr):
        offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out_ptr + offsets, 2 * tl.load(x_ptr + offsets, offsets < n), offsets < n)

    def grid(meta):
        return (triton.cdiv(x.numel(), meta["BLOCK"]),)

    x = torch.ones(2**22 if has_gpu else 128, device="cuda" if has_gpu else "cpu")
    arguments = x, torch.empty_like(x), x.numel()
    for block in BLOCKS:
        double[grid](*arguments, 3, BLOCK=block, num_warps=4, num_stages=3, num_ctas=1)
    if has_gpu:
        triton.testing.do_bench(x.sum)
    configs = [triton.Config({"BLOCK": block}) for block in BLOCKS]
    given, measured, in_hook = [], [], []
    benchmark = paced_do_bench(given, measured) if has_gpu else wall_clock
    tuned = triton.autotune(configs, key=["n", "turn"], do_bench=benchmark)(double)
    time_the_hook(in_hook)
    print(json.dumps(torch.cuda.get_device_name() if has_gpu else "CPU (Triton interpreter)"), flush=True)
    for turn, line in enumerate(sys.stdin):
        given[:], measured[:], in_hook[:] = json.loads(line), [], []
        started = time.perf_counter()
        tuned[grid](*arguments, 3 + 2 * turn)  # Odd numbers share one compiled kernel.
        seconds = time.perf_counter() - started
        print(json.dumps({"seconds": seconds, "hook_s": sum(in_hook), "estimates": measured}), flush=True)


def answer(worker):
    line = worker.stdout.readline()
    if not line:
        sys.exit(f"A worker ended early, with status {worker.wait()}.")
    return json.loads(line)


def take_turns(prefix, seconds):
    command = [sys.executable, __file__, "--work"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with (
        subprocess.Popen(command, **pipes) as bare,
        subprocess.Popen([*prefix, *command], **pipes) as captured,
    ):
        searches = {bare: [], captured: []}
        device, _ = map(answer, searches)
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            for pair in (bare, captured), (captured, bare):
                estimates = []
                for worker in pair:
                    print(json.dumps(estimates), file=worker.stdin)
                    searches[worker].append(answer(worker))
                    estimates = searches[worker][-1]["estimates"]
    return device, searches[bare], searches[captured]


def idle_cost_ms(prefix):
    """How much later a Python that tunes nothing is done."""
    lines = subprocess.check_output([*prefix, "env", "-0"], text=True).split("\0")
    environments = dict(os.environ), dict(line.split("=", 1) for line in lines if line)
    times = [], []
    for _ in range(10):
        for environment, samples in zip(environments, times, strict=True):
            started = time.perf_counter()
            subprocess.run([sys.executable, "-c", "pass"], env=environment, check=True)
            samples.append(time.perf_counter() - started)
    return (min(times[1]) - min(times[0])) * 1e3


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=12, help="how long the two take turns")
    parser.add_argument("--work", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work:
        return work()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TUNEBASE_HOME"] = folder
        db = Path(folder) / "results.db"
        prefix = [sys.executable, "-m", "tunebase", "run", "--db", str(db), "--"]
        device, bare, captured = take_turns(prefix, options.seconds)
        with closing(sqlite3.connect(db)) as connection:
            (stored,) = connection.execute("SELECT count(*) FROM v_results WHERE status = 'ok'").fetchone()
        idle_ms = idle_cost_ms(prefix)
    bare_s, captured_s = ([search["seconds"] for search in side] for side in (bare, captured))
    extra_ms = [(ours - theirs) * 1e3 for theirs, ours in zip(bare_s, captured_s, strict=True)]
    hook_ms = [search["hook_s"] * 1e3 for search in captured]
    ratio = sum(captured_s) / sum(bare_s)
    error = statistics.stdev(extra_ms) * len(extra_ms) ** 0.5 / 1e3 / sum(bare_s)
    timed = len(captured) * len(BLOCKS)
    print(f"{device}: {len(bare)} searches of {len(BLOCKS)} configs each; {stored} of {timed} results stored")
    print(f"tuning time: {sum(bare_s):.3f} s bare, {sum(captured_s):.3f} s captured")
    print(f"ratio: {ratio:.4f}, with a standard error of {error:.4f} (target: under {TARGET})")
    print("each search, in ms more than bare:", *(f"{extra:+.0f}" for extra in extra_ms))
    print(
        f"inside the hook: {sum(hook_ms) / 1e3 / sum(bare_s):.2%} of tuning time; {hook_ms[0]:.1f} ms in the "
        f"first search, then {statistics.mean(hook_ms[1:]) / len(BLOCKS):.2f} ms a config"
    )
    if bare[0]["estimates"]:
        theirs, ours = (
            sum(1 / estimate for search in side for estimate in search["estimates"])
            for side in (bare, captured)
        )
        print(f"launches that do_bench would have chosen, captured over bare: {ours / theirs:.4f}")
    print(f"a Python that tunes nothing: {idle_ms:+.1f} ms")
    return ratio >= TARGET or stored != timed


if __name__ == "__main__":
    sys.exit(main())
