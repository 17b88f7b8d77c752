"""What the client costs the job that hosts it.

    python benchmarks/client_overhead.py

`Recorder.log` is timed against writing a flushed JSON line, in alternating rounds, while the recorder
posts to a real server on loopback. Exits with 1 if a target is missed.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tunebase
from tunebase._http.local_server import local_server

ROUNDS = 31
CALLS = 2_000
STARTS = 11
LOG_TARGET = 3
IMPORT_TARGET_MS = 100

TRITON_RESULT = {
    "kernel": "matmul",
    "key": {"M": 4096, "N": 4096, "K": 512, "dtype": "float16"},
    "config": {"BLOCK_M": 128, "BLOCK_N": 64, "BLOCK_K": 32, "num_warps": 4, "num_stages": 3},
    "latency_ms": 0.0101,
}
HELION_RESULT = TRITON_RESULT | {
    "config": {
        "block_sizes": [128, 64, 32],
        "loop_orders": [[0, 1]],
        "range_flattens": [None, True],
        "indexing": ["pointer", "tensor_descriptor"],
        "pid_type": "flat",
        "num_warps": 4,
    }
}


def microseconds_per_call(function, result):
    start = time.perf_counter()
    for _ in range(CALLS):
        function(**result)
    return (time.perf_counter() - start) / CALLS * 1e6


def time_log(name, result, url, folder):
    with (folder / "plain.jsonl").open("w") as file, tunebase.Recorder(url) as recorder:

        def write_line(**members):
            file.write(json.dumps(members) + "\n")
            file.flush()

        rounds = [
            (microseconds_per_call(write_line, result), microseconds_per_call(recorder.log, result))
            for _ in range(ROUNDS)
        ]
    with tunebase.Client(url) as client:
        [[stored]] = client.sql(f"select results from v_runs where run_id = '{recorder.run_id}'").rows
    if stored != ROUNDS * CALLS:
        sys.exit(f"{ROUNDS * CALLS} results were logged, but {stored} stored")
    plain_us, log_us = map(statistics.median, zip(*rounds, strict=True))
    ratio = log_us / plain_us
    print(f"log(), {name}: {log_us:.1f} us; flushed JSON line: {plain_us:.1f} us; {ratio:.2f}x")
    return ratio


def import_ms(statement):
    script = (
        f"import sys, time; start = time.perf_counter(); {statement}; "
        "print((time.perf_counter() - start) * 1e3); sys.exit('torch' in sys.modules)"
    )
    return statistics.median(
        float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(STARTS)
    )


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["TUNEBASE_HOME"] = name
        with local_server(str(folder / "results.db")) as (url, token):
            os.environ["TUNEBASE_TOKEN"] = token
            ratios = [
                time_log("flat config", TRITON_RESULT, url, folder),
                time_log("nested config", HELION_RESULT, url, folder),
            ]
    statements = "import httpx", "import tunebase", "from tunebase import Recorder"
    imports = {statement: import_ms(statement) for statement in statements}
    for statement, taken_ms in imports.items():
        print(f"{statement}: {taken_ms:.1f} ms; {taken_ms / imports['import httpx']:.2f}x import httpx")
    print(f"Targets: log() at most {LOG_TARGET}x; import tunebase under {IMPORT_TARGET_MS} ms")
    sys.exit(max(ratios) > LOG_TARGET or imports["import tunebase"] >= IMPORT_TARGET_MS)


if __name__ == "__main__":
    main()
