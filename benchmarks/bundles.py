"""How long a bundle takes to export, and what it costs each rank to load.

python benchmarks/bundles.py [--backend sqlite|postgres]
"""

import argparse
import gzip
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec
from service_harness import BACKENDS, CONFIGS, Server, databases, key_of, post_all, run_id, verdict

from tunebase._model.bundle import Winner, encode_bundle

EXPORTED = 4000
LOADED = 200_000
MOST_RATIO, MOST_SECONDS, MOST_MB = 2, 0.5, 100
ROUNDS = 3
DEVICE = "NVIDIA H100 80GB HBM3"
VERSIONS = {"triton": "3.6", "torch": "2.11", "cuda": "13.0"}
# A process of its own, whose whole peak counts. The time includes the import.
RANK = """
import json, re, sys, time
from pathlib import Path

problems = json.load(sys.stdin)
started = time.perf_counter()
from tunebase._model.bundle import Bundle

bundle = Bundle(Path(sys.argv[1]))
assert all(len(bundle.winners(*problem)) == 1 for problem in problems)
seconds, status = time.perf_counter() - started, Path("/proc/self/status").read_text()
print(seconds, re.findall(r"VmHWM:\\s*(\\d+)", status)[0])
"""


def search(tuner: str, number: int) -> bytes:
    """A finished search of a problem of its own, as the tuner's hook sends it."""
    is_helion = tuner == "helion"
    run = {
        "id": run_id(2 * number + is_helion),
        "host": "gpu-01",
        "tuner": tuner,
        "device": {"name": DEVICE},
        "versions": VERSIONS | ({"helion": "1.6"} if is_helion else {}),
        "facts": {"selected": CONFIGS[0]} if is_helion else {},
    }
    problem = {"kernel": tuner, "key": key_of(number), "specialization": {tuner: f"{number:032x}"}}
    results = [
        problem | {"seq": seq, "config": CONFIGS[seq], "status": "ok", "latency_ms": 1 + seq}
        for seq in range(5)
    ]
    return msgspec.json.encode({"run": run, "results": results})


def export_seconds(server: Server, kernel: str) -> float:
    command = [sys.executable, "-m", "tunebase", "export", "--to", "bundle", "--kernel", kernel]
    started = time.perf_counter()
    done = subprocess.run([*command, "--url", server.url], capture_output=True, check=True)
    seconds = time.perf_counter() - started
    if len(json.loads(done.stdout)["winners"]) != EXPORTED:
        raise RuntimeError(f"the bundle lacks winners: {done.stderr!r}")
    return seconds


def measure_export(backend: str) -> bool:
    tuners = ("triton", "helion")
    with databases(backend) as new_db, Server(new_db()) as server:
        post_all(server.port, (search(tuner, number) for tuner in tuners for number in range(EXPORTED)), 32)
        server.items("best")  # So that no export pays for deciding the winners.
        rounds = [[export_seconds(server, tuner) for tuner in tuners] for _ in range(ROUNDS)]
    triton, helion = map(statistics.median, zip(*rounds, strict=True))
    is_met = helion / triton <= MOST_RATIO
    print(
        f"{backend}, export of {EXPORTED:,} winners: Triton {triton:.2f} s, Helion {helion:.2f} s, "
        f"{helion / triton:.1f}x (target {MOST_RATIO}x: {verdict(is_met)})",
        flush=True,
    )
    return is_met


def winner(number: int) -> Winner:
    return Winner(
        kernel=f"kernel_{number % 200}",
        kernel_hash=f"{number % 200:032x}",
        key=key_of(number) | {"dtypes": ["torch.float16"] * 3},
        specialization={"T": 4096},
        device=DEVICE,
        versions=VERSIONS,
        timing={"statistic": "median", "cache": "flushed", "launch": "eager"},
        config=CONFIGS[number % len(CONFIGS)],
    )


def measure_load() -> bool:
    content = encode_bundle(map(winner, range(LOADED)))
    asked = json.dumps(
        [(w.kernel, w.kernel_hash, w.key) for w in map(winner, range(0, LOADED, 401))]
    ).encode()
    all_met = True
    with tempfile.TemporaryDirectory() as folder:
        for name, data in (("plain", content), ("gzipped", gzip.compress(content, 4))):
            (path := Path(folder, name)).write_bytes(data)
            command = [sys.executable, "-c", RANK, str(path)]
            rounds = [
                map(float, subprocess.check_output(command, input=asked).split()) for _ in range(ROUNDS)
            ]
            seconds, kib = map(statistics.median, zip(*rounds, strict=True))
            is_met = seconds <= MOST_SECONDS and kib * 1024 / 1e6 <= MOST_MB
            all_met &= is_met
            print(
                f"load of {LOADED:,} winners, {name} ({len(data) / 1e6:.0f} MB), and 499 look-ups: "
                f"{seconds:.2f} s, {kib * 1024 / 1e6:.0f} MB "
                f"(target {MOST_SECONDS} s and {MOST_MB} MB: {verdict(is_met)})",
                flush=True,
            )
    return all_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=BACKENDS)
    backend = parser.parse_args().backend
    sys.exit(not all([measure_load(), *map(measure_export, [backend] if backend else BACKENDS)]))


if __name__ == "__main__":
    main()
