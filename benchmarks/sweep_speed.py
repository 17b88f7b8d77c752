"""Measures `tunebase sweep` beside stock `triton.autotune` on one GPU, and exits 1 if a target is missed.

    python benchmarks/sweep_speed.py --out FOLDER [--without-stock]

Each tuner starts in a new process with an empty compile cache. The sweep is the real command, with its
isolation and checks, posting to a real server; its times and picks are read back from that server.
Stock takes about ten minutes. SWEEP_SHAPES=N keeps to the first N shapes.
"""

import argparse
import itertools
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import httpx

HERE = Path(__file__).parent
TUNEBASE = [sys.executable, "-m", "tunebase"]
STOCK = [sys.executable, str(HERE / "sweep_stock.py")]
FIRST_SHAPE_SPEEDUP = 6
FURTHER_SHAPE_SPEEDUP = 25
PICK_SLOWDOWN = 1.01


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


def run(command, cache, scratch):
    """Returns when the process started and ended."""
    environment = os.environ | {
        "TRITON_CACHE_DIR": str(scratch / cache),
        "TUNEBASE_SPOOL": str(scratch / "spool"),
    }
    started = time.time()
    subprocess.run(command, env=environment, check=True, stdout=sys.stderr)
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
    screened = [result for result in results if result["stage"] == "screen"]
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


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def measure_stock(out, scratch):
    run([*STOCK, "tune", str(out / "stock.jsonl"), str(time.time())], "stock", scratch)
    shapes = read_lines(out / "stock.jsonl")
    return {
        "seconds": [each["seconds"] for each in shapes],
        "picks": [each["config"] for each in shapes],
    }


def retime(tuners, out, scratch):
    shapes = range(len(tuners["sweep"]["shapes"]))
    picks = [{name: tuner["picks"][number] for name, tuner in tuners.items()} for number in shapes]
    (scratch / "picks.json").write_text(json.dumps({"working": tuners["sweep"]["working"], "picks": picks}))
    run([*STOCK, "retime", str(out / "retimed.jsonl"), str(scratch / "picks.json")], "sweep", scratch)
    return read_lines(out / "retimed.jsonl")


def report(tuners, retimed):
    """Print the figures, and return whether every target that was measured is met."""
    sweep, stock = tuners["sweep"], tuners.get("stock")
    print(f"{sweep['device']}, {sweep['cores']} cores; results: {sweep['statuses']}")
    print("shape            best ms" + "".join(f"  {name} s  slowdown" for name in tuners))
    for number, (name, best) in enumerate(zip(sweep["shapes"], retimed, strict=True)):
        cells = [
            f"{each['seconds'][number]:9.2f}{best['slowdowns'][tuner]:10.4f}"
            for tuner, each in tuners.items()
        ]
        print(f"{name:<16}{best['latency_ms']:8.4f}{''.join(cells)}")
    slowdown = {
        name: statistics.geometric_mean(best["slowdowns"][name] for best in retimed) for name in tuners
    }
    verdicts = {
        f"pick's slowdown {slowdown['sweep']:.4f}, at most {PICK_SLOWDOWN}": slowdown["sweep"]
        <= PICK_SLOWDOWN
    }
    if stock:
        first, *further = (
            theirs / ours for theirs, ours in zip(stock["seconds"], sweep["seconds"], strict=True)
        )
        verdicts[f"pick no worse than stock's {slowdown['stock']:.4f}"] = (
            slowdown["sweep"] <= slowdown["stock"]
        )
        verdicts[f"first shape {first:.1f}x, at least {FIRST_SHAPE_SPEEDUP}x"] = first >= FIRST_SHAPE_SPEEDUP
        if further:
            span = f"further shapes {min(further):.1f}x to {max(further):.1f}x"
            verdicts[f"{span}, each at least {FURTHER_SHAPE_SPEEDUP}x"] = (
                min(further) >= FURTHER_SHAPE_SPEEDUP
            )
    for claim, holds in verdicts.items():
        print(f"{'met' if holds else 'MISSED':<7}{claim}")
    return all(verdicts.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--out", type=Path, required=True, help="a folder for the figures, written as they come"
    )
    parser.add_argument("--without-stock", action="store_true", help="measure the sweep and its picks only")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        # Neither tuner should pay for reading torch from a cold disk.
        warm_up = "import torch, triton; torch.ones(8, 8).cuda() @ torch.ones(8, 8).cuda()"
        if subprocess.run([sys.executable, "-c", warm_up], capture_output=True).returncode:
            sys.exit("This benchmark needs torch, Triton and a GPU.")
        tuners = {"sweep": measure_sweep(scratch)}
        (arguments.out / "sweep.json").write_text(json.dumps(tuners["sweep"]))
        if not arguments.without_stock:
            tuners["stock"] = measure_stock(arguments.out, scratch)
            (arguments.out / "stock.json").write_text(json.dumps(tuners["stock"]))
        sys.exit(0 if report(tuners, retime(tuners, arguments.out, scratch)) else 1)


if __name__ == "__main__":
    main()
