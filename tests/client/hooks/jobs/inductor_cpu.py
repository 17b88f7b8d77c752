"""Tunes in every way that Inductor can without a GPU. Each step is captured under its name as the model."""

import io
import json
import pickle
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext, redirect_stderr
from pathlib import Path
from unittest import mock

import inductor_fake_gpu as gpu
import inductor_witness as witness
import saving_inductor
import torch
import triton
import triton.language as tl
from torch._inductor import autotune_process, config, select_algorithm
from torch._inductor.runtime import hints, triton_heuristics

import tunebase
from tunebase._model.identity import config_hash
from tunebase._model.lookup import Winners
from tunebase.hooks.core import guard, runs
from tunebase.hooks.inductor.kernels import recording
from tunebase.hooks.reuse.sources import ServerSource

url, report_path = sys.argv[1:]
report = {}
MM = {"max_autotune": True, "max_autotune_gemm_backends": "ATEN,TRITON", "test_configs.max_mm_configs": 3}
config.compile_threads = 1
# Each of these spares several runs of the C++ compiler.
config.cpp.vec_isa_ok, config.cpp_cache_precompile_headers = True, False
config.aot_inductor.debug_compile = True  # -O0, which compiles sooner.
torch.set_num_threads(1)
config.fx_graph_cache = False
config.inductor_default_autotune_warmup, config.inductor_default_autotune_rep = 1, 2
torch._functorch.config.enable_autograd_cache = False


def step(name, work, is_captured=True):
    torch._dynamo.reset()
    with tunebase.capture(url, model=name) if is_captured else nullcontext():
        answer = work()
    report[name] = {
        "kernels": witness.kernels[:],
        "choices": witness.choices[:],
        "swallowed": guard.swallowed[:],
        "answer": answer,
    }
    for seen in (witness.kernels, witness.choices, guard.swallowed):
        seen.clear()


def bmm():
    """The C++ choice is made to lose, since a winner is compiled once more."""
    request = autotune_process.CppBenchmarkRequest
    make_run_fn = request.make_run_fn

    def make_slow_run_fn(*args, **kwargs):
        run = make_run_fn(*args, **kwargs)
        return lambda: (run(), time.sleep(0.02))

    a, b = torch.randn(2, 16, 32), torch.randn(2, 32, 16)
    with mock.patch.object(request, "make_run_fn", make_slow_run_fn):
        product = torch.compile(torch.bmm, mode="max-autotune-no-cudagraphs")(a, b)
    return torch.allclose(product, a @ b, atol=1e-4)


def compiled(function, *shape, **options):
    torch.compile(function, options=options, dynamic=False)(torch.ones(shape))


@triton.jit
def square_kernel(x, n, SIZE: tl.constexpr, SCALE: tl.constexpr):
    tile = x + tl.arange(0, SIZE)[:, None] * n + tl.arange(0, SIZE)[None, :]
    values = tl.load(tile)
    tl.store(tile, tl.dot(values, values) * SCALE)


def user_kernel():
    """Built as Inductor's generated module does it, and sent through pickle as from a compile worker."""
    meta = {
        "signature": {"x": "*fp16", "n": "i32", "SIZE": "constexpr", "SCALE": "constexpr"},
        "device": hints.DeviceProperties.create(None),
        "constants": {"SCALE": 2},
        "configs": [{}],
    }
    configs = [{"SIZE": size, "num_warps": warps} for size, warps in [(16, 1), (16, 2), (24, 2), (64, 4)]]
    tuner = triton_heuristics.user_autotune(
        configs,
        meta,
        filename=__file__,
        inductor_meta={"grid_type": "FixedGrid", "fixed_grid": [8, 1, 1], "force_disable_caches": True},
        custom_kernel=True,
    )(square_kernel)
    compile_for_real = triton.compile

    def compile_unless_odd(source, **options):
        if 24 in source.constants.values():
            raise triton_heuristics.PTXASError("ran out of registers")
        return compile_for_real(source, **options)

    with mock.patch("triton.compile", compile_unless_odd):
        tuner.precompile(warm_cache_only=True)
    kept = tuner.prepare_for_pickle()
    tuner = pickle.loads(pickle.dumps(tuner))
    square_kernel.fn, square_kernel.__globals__, square_kernel.used_global_vals = kept[:3]
    square_kernel.repr, square_kernel._hash_lock = kept[3], kept[5]
    tuner.restore_after_unpickle(None)
    tuner.run(torch.ones(64, 128, dtype=torch.float16), 128, stream=0)
    return str(tuner.launchers[0].config)


def broken(owner, name, size):
    with mock.patch.object(owner, name, side_effect=ValueError("a bug")):
        compiled(lambda x: x @ x, size, size, **MM | {"test_configs.max_mm_configs": 1})
        return user_kernel()


def failing_templates():
    caller = select_algorithm.TritonTemplateCaller
    fates = iter(
        [None, RuntimeError("No valid triton configs. OutOfResources: out of resource: shared memory")]
    )
    benchmark = caller.benchmark

    def benchmark_or_fail(choice, *args, out):
        if fate := next(fates, None):
            raise fate
        return benchmark(choice, *args, out=out)

    def precompile(choice):
        if "num_stages=1" in choice.description:
            raise triton_heuristics.PTXASError("ran out of registers")

    # Inductor precompiles nothing on the first releases of Python 3.11.
    with (
        mock.patch.multiple(caller, benchmark=benchmark_or_fail, precompile=precompile),
        mock.patch.object(select_algorithm, "sys", mock.Mock(wraps=sys, version_info=mock.Mock())),
    ):
        compiled(lambda x: x @ x, 128, 128, **MM)


def in_subprocess():
    """The pool is Inductor's. Only the process at the other end of its pipe is not, as it needs a GPU."""
    process = autotune_process.TuningProcess
    answers = [(0.5, None), (RuntimeError("illegal memory access"), None), EOFError()]
    quiet = dict.fromkeys(["put", "close", "shutdown", "wait"], lambda *_, **__: None)
    with (
        mock.patch.multiple(process, start=lambda self: setattr(self, "selector", mock.Mock()), **quiet),
        mock.patch.multiple(process, recv=mock.Mock(side_effect=answers), read_pipe=None, create=True),
    ):
        pool = autotune_process.TuningProcessPool()
        with mock.patch.object(autotune_process, "get_tuning_process_pool", return_value=pool):
            compiled(lambda x: x @ x, 96, 96, **MM, autotune_in_subproc=True)


def pipelined(size=112):
    def submit(*_):
        future = Future()
        future.set_result(0.25)
        return future

    def choose_later(*args, **options):
        return choose(*args, **options | {"return_multi_template": True})

    selector = select_algorithm.AlgorithmSelectorCache
    choose = selector.__call__
    with (
        ThreadPoolExecutor() as threads,
        mock.patch.object(selector, "__call__", choose_later),
        mock.patch.object(autotune_process.AutotuneProcessPool, "get_instance") as pool,
        mock.patch.object(autotune_process.PrecompileThreadPool, "get_instance", return_value=threads),
        mock.patch.object(select_algorithm, "use_pipelined_autotuning", return_value=True),
    ):
        pool.return_value.submit = submit
        compiled(lambda x: x @ x @ x, size, size, **MM, benchmark_epilogue_fusion=False)


def pipelined_with_a_bar():
    answer = Winners([], barred=[config_hash({"backend": "extern", "call": "mm"})])
    with (
        mock.patch.object(ServerSource, "ask", return_value=answer),
        redirect_stderr(io.StringIO()),  # for the capture's last line
        tunebase.capture(reuse=True),
    ):
        pipelined(120)


witness.listen()
step("bmm", bmm)
step("bmm again", bmm)
gpu.install()
step("pointwise", lambda: compiled(lambda x: x.sin() + 1, 60_000))
step("reduction", lambda: compiled(lambda x: x.sum(1), 64, 2048, coordinate_descent_tuning=True))
torch._inductor.codecache.PyCodeCache.cache_clear()
torch._inductor.async_compile.CompiledTritonKernels.cache_clear()
step("pointwise again", lambda: compiled(lambda x: x.sin() + 1, 60_000))
step("saved", lambda: saving_inductor.save_from_warm_caches(Path(report_path).with_name("launches")))
step("mm", lambda: compiled(lambda x: x @ x, 64, 64, **MM))
step("failing templates", failing_templates)
step("subprocess", in_subprocess)
step("pipelined", pipelined)
step("pipelined with a bar", pipelined_with_a_bar)
gpu.shared_limit(4096)
step("user", user_kernel)
step("uncaptured", user_kernel, is_captured=False)
step("broken recorder", lambda: broken(runs.HookRecorder, "log", 32))
step("broken start", lambda: broken(recording, "problem_of", 48))
Path(report_path).write_text(json.dumps(report))
