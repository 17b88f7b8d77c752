"""Kernels that are not Triton, on a GPU: the CUDA C++ example, and CuPy's arrays."""

import os
import re
import shutil
from functools import partial

import pytest
import torch

from tunebase import Sweep
from tunebase.sweep.spec.loading import examples
from tunebase.sweep.worker.inputs import KeyInputs

pytestmark = pytest.mark.gpu

GPU = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]


def test_the_example_builds_launches_and_gets_a_new_revision_when_edited(run_sweep, tmp_path):
    example, spec = examples()["cuda_transpose"], tmp_path / "spec.py"
    source = tmp_path / "cuda_transpose.cu"
    shutil.copy(example.with_suffix(".cu"), source)

    def sweep(rows):
        space = f'space={{"TILE": [64], "ROWS": {rows}, "PAD": [1]}},'
        spec.write_text(re.sub(r"space=.*", space, example.read_text()))
        swept = run_sweep(spec, None, (GPU,), TRITON_INTERPRET=0)
        assert [report.error for report in swept.reports] == [None, None]
        return swept

    first = sweep([4, 8, 5, 32])  # 5 does not divide the tile, and 32 makes 2,048 threads
    rows = first.by("ROWS")
    outcomes = {count: row.outcome for count, row in rows.items()}
    statuses = [outcomes[count].status for count in (4, 8, 5, 32)]
    assert statuses == ["ok", "ok", "compile_error", "runtime_error"], outcomes
    assert "ROWS must divide TILE" in outcomes[5].error
    assert "the launch failed: invalid" in outcomes[32].error
    assert all(rows[count].compile_s > 0 for count in (4, 5))
    assert "nvcc" in first.description.run_facts["versions"]
    # No GPU moves the larger key's 537 MB in 0.02 ms, so the timer saw the kernel's stream.
    assert first.reports[1].winner.checked
    assert first.reports[1].winner.latency_ms > 0.02

    source.write_text(source.read_text().replace("= tile[lane][column]", "= -tile[lane][column]"))
    edited = sweep([8]).by("ROWS")[8]
    assert edited.outcome.status == "wrong_result", edited.outcome
    assert edited.revision.hash != rows[8].revision.hash
    assert "-tile[lane][column]" in edited.revision.source


def test_cupy_arrays_are_checked_restored_and_poisoned():
    cupy = pytest.importorskip("cupy")
    sweep = Sweep(
        name="k",
        keys=[{}],
        space=[{}],
        inputs=lambda key, device: (cupy.from_dlpack(torch.rand(64, device=device)),),
        run=print,
        reference=lambda x: x.get() + 1,
    )
    given = KeyInputs(sweep, {}, "cuda")
    (x,), kept = given.arguments, cupy.zeros(64, "float32")

    def add_one(allocate, count):
        out = allocate()
        cupy.add(x, 1, out=x)
        out[:count] = x[:count]
        return out

    for allocate in (lambda: cupy.empty_like(x), lambda: kept):
        assert given.check(partial(add_one, allocate, 64)) is None
        assert "32 are NaN or were never written" in given.check(partial(add_one, allocate, 32))
