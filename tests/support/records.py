"""Runs and results as they go over the wire."""

import uuid
from datetime import UTC, datetime

H100 = "NVIDIA H100 80GB HBM3"


def new_run(**members):
    run = {
        "id": str(uuid.uuid4()),
        "host": "gpu-01",
        "device": {"name": H100},
        "versions": {"triton": "3.6.0"},
    }
    return run | members


def new_search(kernel, outcome, **members):
    search = {"id": str(uuid.uuid4()), "reported_at": datetime.now(UTC).isoformat(), "key": {"M": 512}}
    search |= {"kernel": kernel, "outcome": outcome, "tuner": "triton", "device": {"name": H100}}
    return search | members


def new_kernel():
    return f"kernel_{uuid.uuid4().hex[:12]}"


def result(seq, kernel="matmul", block=64, latency_ms=1.0, **members):
    made = {
        "seq": seq,
        "kernel": kernel,
        "key": {"M": 512},
        "config": {"BLOCK": block},
        "status": "ok",
    } | members
    return made | {"latency_ms": latency_ms} if made["status"] == "ok" else made
