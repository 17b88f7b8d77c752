"""Real recorders log through injected faults, on loopback; then every result is looked for, exactly once.

    python benchmarks/soak.py [--backend sqlite|postgres] [--results 10000000] [--clients 16] [--faults 1000]

A client numbers its results, and notes each number in shared memory once `log` has returned. Faults are
spread evenly over the delivered results. The soak gives up after `--minutes`.
"""

import argparse
import logging
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter, deque
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import psutil
from service_harness import BACKENDS, CONFIGS, Postgres, Server, faulty_proxy, key_of, verdict

import tunebase

Answer = faulty_proxy.Answer

# The shares of the faults. Where there is no Postgres to crash, the server is killed instead.
FAULTS = {
    "client killed": 10,
    "client killed, last record torn": 3,
    "server killed": 3,
    "Postgres crashed": 1,
    "reply lost after commit": 30,
    "request lost": 13,
    "slow": 10,
    "429": 10,
    "5xx": 20,
}
# Clients stay within this many results of the server, so that uploads are under way at every kill.
MOST_AHEAD = 600_000

processes = multiprocessing.get_context("forkserver")


def client(spool: str, url: str, number: int, total: int, logged: Any, allowed: Any) -> None:
    os.environ["TUNEBASE_SPOOL"] = spool
    logging.getLogger("tunebase").setLevel(logging.ERROR)
    with tunebase.Recorder(url, host=f"client-{number}", device="NVIDIA H100", versions={}) as recorder:
        for count in range(logged[number], total):
            while count >= allowed.value:
                time.sleep(0.05)
            problem, config = divmod(count, len(CONFIGS))
            recorder.log(
                kernel="matmul", key=key_of(problem), config=CONFIGS[config], latency_ms=1.0, generation=count
            )
            logged[number] = count + 1


class Soak:
    def __init__(self, stack: ExitStack, backend: str, clients: int, each: int) -> None:
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ["TUNEBASE_SPOOL"] = str(self.folder / "spool")
        self.postgres = stack.enter_context(Postgres(durable=True)) if backend == "postgres" else None
        self.server = stack.enter_context(
            Server(self.postgres.new_database() if self.postgres else self.folder / "db")
        )
        self.proxy = stack.enter_context(faulty_proxy.FaultyProxy(self.server.url))
        self.proxy.requests = deque(maxlen=0)
        self.each, self.random = each, random.Random(0)
        self.logged, self.allowed = processes.RawArray("q", clients), processes.RawValue("q", 0)
        # Numbers that were being logged at a kill. These alone may be absent.
        self.interrupted: list[set[int]] = [set() for _ in range(clients)]
        self.clients = [self.start_client(number) for number in range(clients)]
        stack.callback(lambda: [process.kill() for process in self.clients])

    def start_client(self, number: int) -> Any:
        arguments = (self.proxy.url, number, self.each, self.logged, self.allowed)
        process = processes.Process(target=client, args=(os.environ["TUNEBASE_SPOOL"], *arguments))
        process.start()
        return process

    def inject(self, fault: str) -> None:
        if fault.startswith("client"):
            self.kill_client(self.random.randrange(len(self.clients)), torn="torn" in fault)
        elif fault == "Postgres crashed":
            self.postgres.stop("immediate")
            self.postgres.start()
        elif fault == "server killed":
            self.server.kill()
            self.server.start()
        else:
            network = {
                "reply lost after commit": faulty_proxy.LOSE_REPLY,
                "request lost": faulty_proxy.LOSE_REQUEST,
                "slow": lambda _: time.sleep(2),
                "429": Answer(429, headers={"Retry-After": "1"}),
                "5xx": Answer(self.random.choice([500, 502, 503, 504])),
            }
            self.proxy.faults.append(network[fault])

    def kill_client(self, number: int, torn: bool) -> None:
        process = self.clients[number]
        if torn:
            tear_last_record(process.pid)
        process.kill()
        process.join()
        if self.logged[number] < self.each:
            self.interrupted[number].add(self.logged[number])
            self.logged[number] += 1
        self.clients[number] = self.start_client(number)

    def stored(self) -> int:
        return int(self.server.query("SELECT coalesce(sum(outcomes), 0) FROM run_problems")[0][0])

    def audit(self) -> tuple[int, int]:
        """How many results that `log` accepted are missing, and how many are stored more than once."""
        lost = doubled = 0
        for number, interrupted in enumerate(self.interrupted):
            rows = self.server.query(f"SELECT generation FROM v_results WHERE host = 'client-{number}'")
            found = {generation for (generation,) in rows}
            lost += len(set(range(self.each)) - found - interrupted)
            doubled += len(rows) - len(found)
        return lost, doubled


def tear_last_record(pid: int) -> None:
    """Freeze a client and leave half a record at the end of its spool files, as a power cut would."""
    process = psutil.Process(pid)
    process.suspend()
    while process.status() != psutil.STATUS_STOPPED:
        time.sleep(0.001)
    for file in process.open_files():
        if file.path.endswith(".spool") and file.mode.startswith("a") and file.position:
            with suppress(FileNotFoundError), Path(file.path).open("r+b") as spool:
                spool.seek(0, os.SEEK_END)
                spool.write(b'{"seq":999999999,"kernel":"mat')


def run(backend: str, arguments: argparse.Namespace) -> bool:
    started, total = time.monotonic(), arguments.results
    shares = Counter(FAULTS)
    if backend != "postgres":
        shares["server killed"] += shares.pop("Postgres crashed")
    plan = random.Random(0).choices(list(shares), list(shares.values()), k=arguments.faults)
    with ExitStack() as stack:
        soak, injected = Soak(stack, backend, arguments.clients, total // arguments.clients), 0
        while injected < len(plan) or any(process.is_alive() for process in soak.clients):
            if time.monotonic() - started > arguments.minutes * 60:
                print(f"{backend}: gave up after {arguments.minutes} minutes")
                return False
            stored = soak.stored()
            soak.allowed.value = (stored + min(MOST_AHEAD, total // 10)) // arguments.clients
            while injected < min(len(plan), len(plan) * stored / (0.85 * total)):
                soak.inject(plan[injected])
                injected += 1
            time.sleep(0.2)
        unstruck = len(soak.proxy.faults)
        subprocess.run(
            [sys.executable, "-m", "tunebase", "sync", "--url", soak.proxy.url], timeout=600, check=True
        )
        lost, doubled = soak.audit()
        is_met = lost == doubled == unstruck == 0
        print(f"{backend}: {soak.server.count():,} results from {arguments.clients} clients")
        print(f"  {injected - unstruck:,} faults: {dict(Counter(plan))}")
        print(f"  {sum(map(len, soak.interrupted))} numbers skipped: a kill may have cut their log() short")
        print(
            f"  {lost} lost, {doubled} doubled, in {time.monotonic() - started:.0f} s ({verdict(is_met)})",
            flush=True,
        )
        return is_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=BACKENDS)
    for name, default in {"results": 10_000_000, "clients": 16, "faults": 1000, "minutes": 45}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    arguments = parser.parse_args()
    processes.set_forkserver_preload(["__main__", "tunebase._api.recorder"])
    outcomes = [
        run(backend, arguments) for backend in ([arguments.backend] if arguments.backend else BACKENDS)
    ]
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
