"""Batches that release 239110c pooled into one problem and environment for each kernel."""

import uuid
from itertools import count
from pathlib import Path

from support.records import new_run, result

FOLDER = Path(__file__).with_name("239110c") / "pooled"
AMD = "AMD Radeon Graphics"
FP32 = ["torch.float32"] * 2

_ids = count(1)


def _run(**members):
    return new_run(id=str(uuid.UUID(int=next(_ids))), **members)


def _search(kernel, latencies_ms, **members):
    timed = [result(seq, kernel, *pair) for seq, pair in enumerate(latencies_ms.items())]
    others = [result(10, kernel, 7, status="compile_error"), result(11, kernel, 9, status="unfinished")]
    return _run(**members), timed + others


def _triton(kernel, length, latencies_ms, **members):
    arguments = {"x": [2, length], "T": length, "M": 512, "scale": 0.5, "limit": "Infinity", "mask": None}
    return _search(kernel, latencies_ms, tuner="triton", facts={"arguments": arguments}, **members)


def _helion(digest, latencies_ms):
    facts = {"specialization": digest, "selected": {"BLOCK": min(latencies_ms, key=latencies_ms.get)}}
    return _search("add", latencies_ms, tuner="helion", versions={"helion": "1.0.0"}, facts=facts)


def _inductor(kernel, size, *searches):
    """A search is whether its template allows TF32, then the latencies of cuBLAS and of that template."""
    key = {"M": size, "N": size, "K": size, "dtypes": FP32}
    choices = []
    for allowed, extern_ms, template_ms in searches:
        stated = {"ALLOW_TF32": allowed}
        template = {"config": {"BLOCK": 64} | stated} if allowed else {"facts": stated}
        choices += [{"block": 0, "latency_ms": extern_ms}, {"latency_ms": template_ms, **template}]
    return _run(tuner="inductor"), [result(seq, kernel, key=key, **each) for seq, each in enumerate(choices)]


BATCHES = [
    _triton("scan", 1, {16: 0.01, 32: 0.02, 128: 0.001}),
    _triton("scan", 65536, {16: 9.0, 32: 5.0, 128: 1.0}),
    _triton("scan", 40000, {16: 7.0, 32: 4.0}),
    _search("scan", {16: 3.0, 32: 3.5, 128: 0.1}, tuner="tunebase"),
    _triton("norm", 1000, {16: 1.0, 32: 2.0}),
    _triton("norm", 1024, {16: 1.0, 32: 2.0}),
    _triton("pinned", 1, {16: 1.0, 32: 2.0}),
    _triton("pinned", 64, {16: 3.0, 64: 4.0}),
    _search("gemm", {16: 1.0, 32: 2.0, 128: 0.1}, device={"name": AMD, "arch": "gfx942"}),
    _search("gemm", {16: 4.0, 32: 3.0, 128: 0.1}, device={"name": AMD, "arch": "gfx950:sramecc+:xnack-"}),
    _search("tile", {16: 1.0, 32: 2.0}, versions={"TileLang": "0.1.7", "python": "3.12.1"}),
    _search("tile", {16: 4.0, 32: 3.0, 64: 8.0}, versions={"tilelang": "0.2.0", "driver": "580.1"}),
    _search("nowhere", {16: 1.0}, device=None, origin="a file", versions={"nvcc": "12.8"}),
    _search("nowhere", {32: 1.0}, device=None, origin="a file", versions={"nvcc": "13.0"}),
    _helion("dense", {16: 1.0, 32: 2.0}),
    _helion("strided", {16: 4.0, 32: 3.0}),
    _inductor("mm", 1024, (False, 4.0, 5.0), (True, 2.0, 1.0)),
    _inductor("small_mm", 64, (False, 1.0, 2.0)),
]
RULINGS = [("ban", "scan", 128), ("ban", "gemm", 128), ("pin", "pinned", 32), ("pin", "tile", 64)]
