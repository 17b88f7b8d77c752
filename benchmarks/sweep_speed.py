"""Measures `tunebase sweep` beside stock `triton.autotune` on one GPU, and exits 1 if a target is missed.

    python benchmarks/sweep_speed.py --out FOLDER [--without-stock | --warm-stock] [--limit SECONDS]

Each tuner starts in a new process with an empty compile cache. The sweep is the real command, with its
isolation and checks, posting to a real server; its times and picks are read back from that server.
Stock takes about ten minutes, or six with --warm-stock. SWEEP_SHAPES=N keeps to the first N shapes.
A run that is cut short reports what it has, and `sweep_report.py FOLDER` prints that again.
"""

import argparse
import itertools
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import httpx
from sweep_report import FILES, read_lines, report

HERE = Path(__file__).parent
TUNEBASE = [sys.executable, "-m", "tunebase"]
STOCK = [sys.executable, str(HERE / "sweep_stock.py")]
RETIMING_S = 40


@contextmanager
def running_server(scratch):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [*TUNEBASE, "serve", "--db", str(scratch / "results.db"), "--port", str(port)]
    with (
        (scratch / "server.log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as server,
    ):
        try:
            url = f"http://127.0.0.1:{port}"
            for _ in range(600):
                if server.poll() is not None:
                    break
                try:
                    httpx.get(f"{url}/healthz").raise_for_status()
                except httpx.HTTPError:
                    time.sleep(0.1)
                else:
                    yield url
                    return
            sys.exit(f"The server did not start:\n{(scratch / 'server.log').read_text()}")
        finally:
            server.terminate()


def items(url, route):
    page = {"next": None}
    while True:
        cursor = {"cursor": page["next"]} if page["next"] else {}
        page = httpx.get(f"{url}/v1/{route}", params={"limit": 1000, **cursor}, timeout=60).json()
        yield from page["items"]
        if not page["next"]:
            return


def run(command, cache, scratch, timeout=None):
    """Returns when the process started and ended."""
    environment = os.environ | {
        # A sweep would use every GPU, and stock only one.
        "CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0],
        "TRITON_CACHE_DIR": str(scratch / cache),
        "TUNEBASE_SPOOL": str(scratch / "spool"),
    }
    started = time.time()
    subprocess.run(command, env=environment, check=True, stdout=sys.stderr, timeout=timeout)
    return started, time.time()


def durations(started, finishes):
    return [end - start for start, end in itertools.pairwise([started, *finishes])]


def measure_sweep(scratch):
    with running_server(scratch) as url:
        started, ended = run(
            [*TUNEBASE, "sweep", str(HERE / "sweep_matmul.py"), "--url", url], "sweep", scratch
        )
        results = sorted(items(url, "results"), key=lambda result: result["seq"])
        winners = {shape(winner): winner["config"] for winner in items(url, "best")}
    finishes = {
        shape(result): datetime.fromisoformat(result["measured_at"]).timestamp() for result in results
    }
    seconds = durations(started, finishes.values())
    seconds[0] += ended - max(finishes.values())  # the last upload and the exit count against the first shape
    screened = [result for result in results if result["stage"] != "final"]
    timed = [result for result in screened if result["status"] == "ok"]
    if not all(result["checked"] for result in timed):
        sys.exit("The sweep did not check every config.")
    return {
        "device": results[0]["device"],
        "cores": len(os.sched_getaffinity(0)),
        "statuses": {
            name: [result["status"] for result in screened].count(name) for name in statuses(screened)
        },
        "working": [result["config"] for result in timed if shape(result) == shape(results[0])],
        "shapes": list(finishes),
        "seconds": seconds,
        "picks": [winners[name] for name in finishes],
    }


def statuses(results):
    return sorted({result["status"] for result in results})


def shape(row):
    return "{M}x{N}x{K}".format_map(row["key"])


def measure_stock(out, scratch, is_warm, stop_at):
    def seconds_left():
        return None if stop_at is None else max(0, stop_at - time.time())

    cache = "sweep" if is_warm else "stock"
    if is_warm:
        run([*STOCK, "fill", str(out / "fill.jsonl")], cache, scratch)
    with suppress(subprocess.TimeoutExpired):
        run([*STOCK, "tune", str(out / "stock.jsonl"), str(time.time())], cache, scratch, seconds_left())


def retime(sweep, out, scratch):
    picks = [{"sweep": pick} for pick in sweep["picks"]]
    for picked, stock in zip(picks, read_lines(out / "stock.jsonl"), strict=False):
        picked["stock"] = stock["config"]
    (scratch / "picks.json").write_text(json.dumps({"working": sweep["working"], "picks": picks}))
    run([*STOCK, "retime", str(out / "retimed.jsonl"), str(scratch / "picks.json")], "sweep", scratch)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--out", type=Path, required=True, help="a folder for the figures, written as they come"
    )
    stock = parser.add_mutually_exclusive_group()
    stock.add_argument("--without-stock", action="store_true", help="measure the sweep and its picks only")
    stock.add_argument(
        "--warm-stock",
        action="store_true",
        help="give stock a full compile cache, which leaves the first shape's ratio unmeasured",
    )
    parser.add_argument(
        "--limit",
        type=float,
        metavar="SECONDS",
        help=f"stop stock {RETIMING_S} s before this long has passed, and re-time the picks made by then",
    )
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    stop_stock_at = None if arguments.limit is None else time.time() + arguments.limit - RETIMING_S
    out = arguments.out
    out.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        # Neither tuner should pay for reading torch from a cold disk.
        warm_up = "import torch, triton; torch.ones(8, 8).cuda() @ torch.ones(8, 8).cuda()"
        if subprocess.run([sys.executable, "-c", warm_up], capture_output=True).returncode:
            sys.exit("This benchmark needs torch, Triton and a GPU.")
        for name in FILES:
            (out / name).unlink(missing_ok=True)
        sweep = measure_sweep(scratch)
        (out / "sweep.json").write_text(json.dumps(sweep))
        try:
            if not arguments.without_stock:
                measure_stock(out, scratch, arguments.warm_stock, stop_stock_at)
            retime(sweep, out, scratch)
        finally:
            all_met = report(out)
    sys.exit(0 if all_met else 1)


if __name__ == "__main__":
    main()
