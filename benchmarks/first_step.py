"""The first step of unchanged programs under `--fast` and `--budget`, beside stock. Needs a GPU.

    python benchmarks/first_step.py gla          # needs fla-core
    python benchmarks/first_step.py gpt2         # needs transformers

Every run is a new process with empty caches. The stock runs take minutes each.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

PROGRAMS = Path(__file__).with_name("programs.py")


class Targets(NamedTuple):
    known_size: int
    new_size: int
    fast: float
    budget: float


TARGETS = {"gla": Targets(128, 64, 6, 8), "gpt2": Targets(512, 1024, 2, 3)}
KERNEL_TIME = {"fast": 1.01, "budget": 1.03}
RUNS = ("fast", "budget", "stock", "stock-new")


def measure(folder, program, size, *flags):
    """With no flags, the program runs without tunebase."""
    caches = {
        name: f"{folder}/{name}" for name in ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TUNEBASE_HOME")
    }
    prefix = [sys.executable, "-m", "tunebase", "run", *flags, "--"] if flags else []
    command = [*prefix, sys.executable, PROGRAMS, program, str(size)]
    done = subprocess.run(command, env=os.environ | caches, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{program} {size} {flags} failed:\n{done.stderr[-3000:]}")
    figures = json.loads(done.stdout.splitlines()[-1])
    said = [line for line in done.stderr.splitlines() if "tunebase: " in line]
    print(program, size, *flags[2:] or ["stock"], figures, *said[-8:], sep=" ", flush=True)
    return figures


def compare(name, ours, stock, target):
    speedup, kernel_time = (
        stock["first_step_s"] / ours["first_step_s"],
        ours["kernels_ms"] / stock["kernels_ms"],
    )
    is_same = abs(ours["checksum"] - stock["checksum"]) <= 0.01 * abs(stock["checksum"])
    is_met = speedup >= target and kernel_time <= KERNEL_TIME[name] and is_same
    print(
        f"{name}: first step {speedup:.1f}x faster (target {target}x), kernel time {kernel_time:.3f}x "
        f"(target {KERNEL_TIME[name]}x), {'the same' if is_same else 'ANOTHER'} output: "
        f"{'met' if is_met else 'MISSED'}"
    )
    return is_met


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("program", choices=TARGETS)
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=RUNS, help="`budget` learns from `fast`.")
    parser.add_argument(
        "--keep", type=Path, help="A folder for the database, caches and figures, to run in parts."
    )
    options = parser.parse_args()
    program, targets = options.program, TARGETS[options.program]
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        db, saved = ("--db", str(folder / f"{program}.db")), folder / f"{program}.json"
        arguments = {
            "fast": (targets.known_size, *db, "--fast"),
            "budget": (targets.new_size, *db, "--reuse", "--budget", "4", "--fast"),
            "stock": (targets.known_size,),
            "stock-new": (targets.new_size,),
        }
        figures = json.loads(saved.read_text()) if saved.exists() else {}
        for run in options.runs:
            figures[run] = measure(
                tempfile.mkdtemp(prefix=f"{program}-{run}-", dir=folder), program, *arguments[run]
            )
            saved.write_text(json.dumps(figures))
    met = [
        compare(ours, figures[ours], figures[stock], getattr(targets, ours))
        for ours, stock in (("fast", "stock"), ("budget", "stock-new"))
        if {ours, stock} <= figures.keys()
    ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
