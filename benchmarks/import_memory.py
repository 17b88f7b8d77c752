"""Whether the memory of `tunebase import` depends on the size of its input.

    python benchmarks/import_memory.py [--megabytes 1024] [--row-bytes 4000]

A table of that size, and one of a twentieth of it, are imported into a real server on loopback. Exits with 1
if the larger needs more than 1.25 times the memory of the smaller, or if a row is missing.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tunebase
from tunebase._http.local_server import local_server

TARGET = 1.25
HEADER = "kernel,device,key.M,config.BLOCK,config.num_warps,status,latency_ms,note\n"


def write_table(path, kernel, size, row_bytes):
    note = "x" * max(1, row_bytes - 50)
    rows = 0
    with path.open("w") as file:
        written = file.write(HEADER)
        while written < size:
            cells = (
                kernel,
                "H100",
                rows // 512,
                rows % 128,
                2 ** (rows // 128 % 4),
                "ok",
                1 + rows % 997,
                note,
            )
            written += file.write(",".join(map(str, cells)) + "\n")
            rows += 1
    return rows


def peak_of_import(path, url, token, home):
    """In MiB, as the operating system counted it."""
    command = [sys.executable, "-m", "tunebase", "import", path, "--url", url]
    process = subprocess.Popen(
        command, env=os.environ | {"TUNEBASE_HOME": str(home), "TUNEBASE_TOKEN": token}
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The import failed.")
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, default=1024)
    parser.add_argument("--row-bytes", type=int, default=4000)
    options = parser.parse_args()
    peaks = []
    with tempfile.TemporaryDirectory() as name, local_server(str(Path(name, "results.db"))) as (url, token):
        table = Path(name, "table.csv")
        for kernel, megabytes in ("small", options.megabytes / 20), ("large", options.megabytes):
            rows = write_table(table, kernel, megabytes * 2**20, options.row_bytes)
            start = time.perf_counter()
            peaks.append(peak_of_import(table, url, token, Path(name, "home")))
            seconds = time.perf_counter() - start
            print(f"{megabytes:,.0f} MiB, {rows:,} rows: peak {peaks[-1]:.0f} MiB, {seconds:.0f} s")
            with tunebase.Client(url, token=token) as client:
                if (stored := sum(run["results"] for run in client.runs(kernel=kernel))) != rows:
                    sys.exit(f"Only {stored:,} rows were stored.")
    ratio = peaks[1] / peaks[0]
    print(f"Memory at twenty times the input: {ratio:.2f} times (target {TARGET})")
    sys.exit(ratio > TARGET)


if __name__ == "__main__":
    main()
