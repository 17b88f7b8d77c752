"""The examples on the OpenAPI pages. A test sends each request."""

from typing import Any

_RUN: dict[str, Any] = {
    "id": "5b1f0c9e-7d0a-4c56-9a53-2f6e8d1c4b70",
    "host": "gpu-07",
    "tuner": "triton",
    "device": {"name": "NVIDIA H100 80GB HBM3"},
    "versions": {"triton": "3.6.0"},
}
_RESULT: dict[str, Any] = {
    "seq": 0,
    "kernel": "matmul",
    "key": {"M": 512, "N": 512, "K": 512},
    "config": {"BLOCK_M": 64, "num_warps": 4},
    "status": "ok",
    "latency_ms": 0.0101,
}
_FAILURE = {
    "seq": 1,
    "kernel": "matmul",
    "key": _RESULT["key"],
    "config": {"BLOCK_M": 512, "num_warps": 4},
    "status": "out_of_resources",
    "error": "out of resource: shared memory",
}

BATCHES = {"A timing": {"run": _RUN, "results": [_RESULT]}, "A failure": {"run": _RUN, "results": [_FAILURE]}}
QUESTIONS = {
    "A matmul": {
        "kernel": "matmul",
        "key": _RESULT["key"],
        "device": _RUN["device"],
        "versions": _RUN["versions"],
    }
}
QUERIES = {
    "Winners": {"sql": "select kernel, latency_ms from v_best"},
    "Outcomes": {"sql": "select status, count(*) as results from v_results group by status"},
}
# Each listing route shows the members of this that its items have.
ITEM = {
    "run_id": _RUN["id"],
    "host": _RUN["host"],
    "tuner": _RUN["tuner"],
    "device": _RUN["device"]["name"],
    "environment": "NVIDIA H100 80GB HBM3, triton 3.6",
    **_RESULT,
    **dict.fromkeys(("runs", "hosts", "problems", "ok", "failed"), 1),
    "results": 2,
    "confirmed": False,
}
