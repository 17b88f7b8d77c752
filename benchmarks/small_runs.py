"""Importing and exporting 20,000 results as 4,000 runs, against the same results as 20 runs.

Each captured search is a run, so many small runs are the usual shape. The target is 2x at most. Each figure
is the best of a few commands against a running server, and includes the command's start.
"""

import argparse
import csv
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from service_harness import BACKENDS, CONFIGS, Server, databases, key_of, query_database, run_id, verdict

RESULTS = 20_000
FEW, MANY = 20, 4_000
CONFIGS_A_PROBLEM = RESULTS // MANY
TARGET = 2


def write_table(path: Path, runs: int, *, has_ids: bool) -> None:
    """Without ids, each host's rows are a run, and the import derives its id as it does for a tuner's log."""
    rows = []
    for number in range(RESULTS):
        run, seq = divmod(number, RESULTS // runs)
        key, config = key_of(number // CONFIGS_A_PROBLEM), CONFIGS[number % len(CONFIGS)]
        rows.append(
            ({"run_id": run_id(run + 1), "seq": seq} if has_ids else {})
            | {"host": f"gpu-{run}", "tuner": "triton", "device": "NVIDIA H100 80GB HBM3", "kernel": "matmul"}
            | {f"key.{name}": value for name, value in key.items()}
            | {f"config.{name}": value for name, value in config.items()}
            | {"status": "ok", "latency_ms": f"{0.01 + number * 7919 % 1000 / 1e4:.4f}"}
        )
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def seconds(*arguments: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "tunebase", *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def measure(db: str, table: Path, runs: int, *, has_ids: bool) -> dict[str, float]:
    with Server(db) as server:
        times = {
            f"import {'with' if has_ids else 'without'} run ids": seconds(
                "import", table, "--url", server.url
            )
        }
        stored = query_database(db, "SELECT count(*), sum(results) FROM v_runs")[0]
        assert tuple(stored) == (runs, RESULTS), stored
        for form in ("csv", "parquet") if has_ids else ():
            out = table.with_name(f"export.{form}")
            times[f"export to {form}"] = seconds("export", "--to", form, "--out", out, "--url", server.url)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=BACKENDS, action="append")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    is_met = True
    for backend in options.backend or BACKENDS:
        times: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
        with databases(backend) as new_database, tempfile.TemporaryDirectory() as folder:
            for has_ids in (True, False) * options.repeats:
                for runs in (FEW, MANY):
                    write_table(table := Path(folder, "results.csv"), runs, has_ids=has_ids)
                    for step, taken in measure(new_database(), table, runs, has_ids=has_ids).items():
                        times[step][runs].append(taken)
        for step, of_runs in times.items():
            few, many = min(of_runs[FEW]), min(of_runs[MANY])
            is_met &= many <= TARGET * few
            print(
                f"{backend}, {step}: {few:.2f} s as {FEW} runs, {many:.2f} s as {MANY:,}: "
                f"{many / few:.2f}x ({TARGET}x at most: {verdict(many <= TARGET * few)})",
                flush=True,
            )
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
