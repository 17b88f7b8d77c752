"""The compile pool on its own, with no sweep: real Triton compiles for a GPU that is not there."""

import importlib
import sys
from contextlib import closing
from multiprocessing.connection import wait

from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from tunebase._tuning.compile.pool import COMPILER_ROLE, CompilePool
from tunebase._tuning.compile.serialize import pack
from tunebase._tuning.process.deadlines import Deadlines
from tunebase._tuning.process.fork_server import ForkServer

KERNELS = """
import triton
import triton.language as tl

@triton.jit
def fill_kernel(x, SIZE: tl.constexpr):
    tl.store(x + tl.arange(0, SIZE), 1.0)
"""


def test_the_pool_compiles_kernels_whose_file_is_gone(tmp_path, monkeypatch):
    (tmp_path / "pooled_kernels.py").write_text(KERNELS)
    monkeypatch.setenv("TRITON_INTERPRET", "0")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.syspath_prepend(tmp_path)
    kernel = importlib.import_module("pooled_kernels").fill_kernel
    del sys.modules["pooled_kernels"]
    (tmp_path / "pooled_kernels.py").unlink()
    signature, target = {"x": "*fp32", "SIZE": "constexpr"}, GPUTarget("cuda", 90, 32)
    good, bad = (pack(ASTSource(kernel, signature, {"SIZE": size}), target, {}) for size in (16, 3))

    with (
        closing(ForkServer([COMPILER_ROLE])) as fork_server,
        closing(CompilePool(fork_server, dict, None, 1, Deadlines())) as pool,
    ):
        pool.submit(good)
        pool.submit(bad)
        pool.advance([])
        while pool.connections():
            pool.advance(wait(pool.connections()))
    assert pool.finished[good.name].seconds > 0
    assert pool.finished[bad.name].failure == "compile_error"
    assert len(list(tmp_path.glob("cache/*/fill_kernel.cubin"))) == 1
