"""The part of `scale.py` that times the web pages, and the sections and figures that they load."""

import statistics
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from service_harness import (
    CONFIGS,
    RUNS_A_PROBLEM,
    Server,
    described_run,
    problems_of,
    run_id,
    verdict,
)

MOST_PAGE_MS = 500
REPEATS = 5
RUNS_A_JOB = 64
MODELS = 4
ALGORITHMS = ("grid", "random", "tpe", "evolution")
# For each search that a run holds, other ranks of its job report these.
OTHER_OUTCOMES = ("reused", "reused", "predicted")
RUN_SECTIONS = ("", "/progress", "/searches", "/space", "/results", "/results?sort.results=latency_ms")
TIMED_LISTS = ("results", "runs", "kernels", "best")
EXCLUDED_HOSTS = [f"gpu-{number:03}" for number in range(12, 1000, 50)]


def job_of(number: int) -> dict[str, str]:
    job = number // RUNS_A_JOB
    return {"group": f"job-{job}", "model": f"model-{job % MODELS}"}


def reports_of(number: int) -> Iterator[dict[str, Any]]:
    run = described_run(number)
    common = {name: run[name] for name in ("host", "tuner", "device", "versions")} | job_of(number)
    common["reported_at"] = datetime.now(UTC).isoformat()
    for shape, problem in enumerate(problems_of(number)):
        timed = {"outcome": "tuned", "configs": len(CONFIGS), "spent_s": 200.0}
        if number % RUNS_A_PROBLEM == 0:
            timed |= {"outcome": "missed", "reason": "The fleet has no winner for this shape."}
        spared = {"config": CONFIGS[shape], "latency_ms": 0.1, "spent_s": 0.01}
        for rank, report in enumerate([timed, *(spared | {"outcome": each} for each in OTHER_OUTCOMES)]):
            yield {"id": str(uuid.UUID(int=number << 16 | shape << 8 | rank)), **common, **problem, **report}


def add_jobs(server: Server, runs: int) -> None:
    """Give each run a job, a model, an algorithm and reports of searches. A second call changes nothing."""
    if server.items("searches", group=job_of(runs - 1)["group"], host=described_run(runs - 1)["host"]):
        return
    for number in range(runs):
        algorithm = ALGORITHMS[number % RUNS_A_PROBLEM]
        server.post(described_run(number) | job_of(number) | {"algorithm": algorithm}, [])
        server.post_searches(*reports_of(number))
    server.items("best", limit=1)


def arrival_of(server: Server, number: int) -> str:
    return str(server.items("results", run=run_id(number), limit=1)[0]["received_at"])


def page_paths(server: Server, runs: int) -> list[str]:
    early, middle, late = (arrival_of(server, number) for number in (1, runs // 2, runs - 2))
    windows = [
        {"since": late},
        {"before": early},
        {"before": "2020-01-01"},
        {"since": middle, "before": late},
    ]
    ticked = f"run={run_id(2)}&run={run_id(3)}"
    problem = server.query("SELECT max(problem_id) FROM winners")[0][0]
    return [
        "/",
        "/?device=h200&sort.gpus=-failure_share&page.gpus=2",
        "/fleet/slow",
        "/fleet/savings",
        "/jobs",
        *(f"/job{section}?{of}" for of in ("group=job-0", "model=model-0") for section in ("", "/gains")),
        "/kernels",
        "/kernels?q=kernel_3&device=h200",
        "/kernel?kernel=kernel_3",
        "/kernel?kernel=kernel_3&sort.winners=-latency_ms&page.winners=3",
        "/kernel/failures?kernel=kernel_3",
        "/charts/heatmap.json?kernel=kernel_3",
        "/charts/params.json?kernel=kernel_3",
        "/kernel?kernel=kernel_3&tuner=tunebase",
        f"/problems/{problem}",
        f"/problems/{problem}?sort.configs=-rank&page.configs=2",
        "/runs",
        f"/runs?kernel=kernel_3&sort.runs=-failed&cursor={runs // 2}",
        *(f"/runs/{run_id(3)}{section}" for section in RUN_SECTIONS),
        *(f"/charts/{figure}.json?run={run_id(3)}" for figure in ("convergence", "compile")),
        "/compare",
        "/compare?kernel=kernel_3",
        "/compare/searches?kernel=kernel_3",
        *(f"{path}?{ticked}" for path in ("/compare/pair", "/compare/searches", "/charts/convergence.json")),
        "/charts/convergence.json?kernel=kernel_3&by=algorithms",
        "/compare/environments",
        "/compare/environments/changes?old=H100+80GB+HBM3&new=H200",
        "/sql?sql=select+*+from+v_best+limit+200",
        *(f"/v1/{route}?{urlencode(window)}" for route in TIMED_LISTS for window in windows),
    ]


@contextmanager
def exclusions(server: Server, runs: int) -> Iterator[None]:
    """Some hosts wholly, and as many others from a moment on, which costs more to check."""
    scopes = [
        {"host": EXCLUDED_HOSTS[::2]},
        {"host": EXCLUDED_HOSTS[1::2], "since": arrival_of(server, runs // 4)},
    ]
    try:
        for scope in scopes:
            server.http.post("/v1/exclusions", params=scope, json={}).raise_for_status()
        server.items("best", limit=1)
        yield
    finally:
        server.http.delete("/v1/exclusions", params={"host": EXCLUDED_HOSTS}).raise_for_status()
        server.items("best", limit=1)


def time_paths(server: Server, paths: list[str], label: str) -> bool:
    """The first request must meet the target too, so that no cache can pass for speed."""
    all_met = True
    for path in paths:
        answers = [server.http.get(path).raise_for_status() for _ in range(1 + REPEATS)]
        first_ms, *repeats = (answer.elapsed.total_seconds() * 1000 for answer in answers)
        median_ms = statistics.median(repeats)
        all_met &= (is_met := max(first_ms, median_ms) <= MOST_PAGE_MS)
        print(f"  {label} {path}: {first_ms:.0f} ms, then {median_ms:.0f} ms ({verdict(is_met)})", flush=True)
    return all_met


def time_pages(server: Server) -> bool:
    runs = server.query("SELECT count(*) FROM runs")[0][0]
    add_jobs(server, runs)
    paths = page_paths(server, runs)
    is_met = time_paths(server, paths, "page")
    with exclusions(server, runs):
        return time_paths(server, paths, "with exclusions,") and is_met
