"""What a wider sweep gains on a steady step of an unchanged program. Needs a GPU.

    python benchmarks/wider.py gla          # needs fla-core
    python benchmarks/wider.py liger        # needs liger-kernel

It saves the program's launches, sweeps them, and runs it with `--reuse` and with `--reuse --wider`. All
share one Triton cache. Arguments that it does not know, such as `--space num_warps=2,4,8`, go to the sweep.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tunebase._tuning.launches.folder import read_folder

PROGRAMS = Path(__file__).with_name("programs.py")
SIZES = {"gla": 128, "liger": 2048}
PLAIN_KERNELS = {"gla": [], "liger": ["*_norm_*", "*swiglu*", "*rope*", "*cross_entropy*", "*element_mul*"]}
STAGES = ("save", "sweep", "own", "wider")
SAME_OUTPUT = 0.01


def tunebase(folder, *arguments, **options):
    caches = {name: f"{folder}/{name}" for name in ("TRITON_CACHE_DIR", "TUNEBASE_HOME")}
    command = [sys.executable, "-m", "tunebase", *map(str, arguments)]
    return subprocess.run(command, env=os.environ | caches, text=True, check=False, **options)


def measure(folder, program, *flags):
    job = sys.executable, PROGRAMS, program, SIZES[program]
    done = tunebase(
        folder, "run", "--db", folder / f"{program}.db", *flags, "--", *job, stdout=subprocess.PIPE
    )
    if done.returncode:
        sys.exit(f"{program} failed with status {done.returncode}.")
    return json.loads(done.stdout.splitlines()[-1])


def sweep(folder, program, flags):
    launches = folder / f"{program}-launches"
    done = tunebase(folder, "sweep", launches, "--db", folder / f"{program}.db", *flags)
    return {"launches": len(read_folder(launches)), "status": done.returncode}


def compare(own, wider):
    for label, name in ("kernel time", "kernels_ms"), ("wall time", "wall_ms"):
        ratio = own[name] / wider[name]
        print(
            f"{label} a step: {own[name]:.4f} ms with --reuse, {wider[name]:.4f} with --wider: {ratio:.3f}x"
        )
    is_same = abs(wider["checksum"] - own["checksum"]) <= SAME_OUTPUT * abs(own["checksum"])
    print(
        f"checksums: {own['checksum']} and {wider['checksum']}, {'the same' if is_same else 'ANOTHER'} output"
    )
    return is_same


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("program", choices=SIZES)
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES)
    parser.add_argument("--keep", type=Path, help="A folder for all that is made, to run in parts.")
    options, sweep_flags = parser.parse_known_args()
    program = options.program
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        saving = ["--fast", "--save-launches", folder / f"{program}-launches"]
        saving += [f"--save-plain={pattern}" for pattern in PLAIN_KERNELS[program]]
        stages = {
            "save": lambda: measure(folder, program, *saving),
            "sweep": lambda: sweep(folder, program, sweep_flags),
            "own": lambda: measure(folder, program, "--reuse"),
            "wider": lambda: measure(folder, program, "--reuse", "--wider", "--verbose"),
        }
        saved = folder / f"{program}.json"
        figures = json.loads(saved.read_text()) if saved.exists() else {}
        for stage in options.stages:
            print(f"{program} {stage} ...", flush=True)
            started = time.monotonic()
            figures[stage] = stages[stage]()
            print(f"{program} {stage} took {time.monotonic() - started:.0f} s:", figures[stage], flush=True)
            saved.write_text(json.dumps(figures))
    is_same = not {"own", "wider"} <= figures.keys() or compare(figures["own"], figures["wider"])
    sys.exit(not is_same or figures.get("sweep", {}).get("status", 0))


if __name__ == "__main__":
    main()
