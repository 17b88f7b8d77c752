"""Tunes on a simulated GPU, then compiles again with empty caches and with winners, good and bad."""

import io
import json
import math
import os
import sys
import tempfile
from contextlib import contextmanager, redirect_stderr, suppress
from pathlib import Path
from unittest import mock

import inductor_effort as effort
import inductor_fake_gpu as gpu
import msgspec
import torch
import triton
import triton.language as tl
from torch._inductor import config, ir, select_algorithm, utils
from torch._inductor.async_compile import AsyncCompile
from torch._inductor.codegen.cpu_device_op_overrides import CpuDeviceOpOverrides
from torch._inductor.compile_worker.subproc_pool import SubprocPool
from torch._inductor.runtime import hints, triton_heuristics
from torch.nn.attention.flex_attention import flex_attention

import tunebase
from tunebase._model.bundle import Winner, encode_bundle
from tunebase._model.lookup import Winners
from tunebase.cli import app
from tunebase.hooks.inductor.kernels import hook
from tunebase.hooks.inductor.templates.problem import revision_of
from tunebase.hooks.reuse.sources import ServerSource

url, folder = sys.argv[1], Path(sys.argv[2])
report, compiled_here = {}, []
make_ir = triton.compiler.ASTSource.make_ir
triton.compiler.ASTSource.make_ir = lambda *args: compiled_here.append(1) or make_ir(*args)
PROBLEM = ("kernel", "kernel_hash", "key")
MM = {
    "max_autotune_gemm": True,
    "max_autotune_gemm_backends": "ATEN,TRITON",
    "test_configs.max_mm_configs": 2,
}
config.compile_threads = 1
config.cpp.vec_isa_ok = True
config.fx_graph_cache = torch._functorch.config.enable_autograd_cache = False
config.inductor_default_autotune_warmup, config.inductor_default_autotune_rep = 1, 2
torch.set_num_threads(1)


def step(name, work, *, is_warm=False, **options):
    """Only Triton's cache of binaries is kept, to save time. Tuning does not depend on it."""
    torch._dynamo.reset()
    utils.clear_caches()
    if not is_warm:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = tempfile.mkdtemp(dir=folder)
    with redirect_stderr(io.StringIO()) as said, tunebase.capture(url, model=f"reuse: {name}", **options):
        work()
    last_line = said.getvalue().rpartition("tunebase: ")[2]
    report[name] = effort.since_last_asked() | {"tally": last_line.partition(";")[0], "last_line": last_line}
    report[name]["compiled_here"], compiled_here[:] = len(compiled_here), []
    print(name, report[name], flush=True)


def step_with(name, work, kernel, changes, is_whole=False, **options):
    """The fleet's winner for the kernel comes from a bundle, with other values."""
    (winner,) = [each for each in winners if each.kernel.startswith(kernel)]
    changed = msgspec.structs.replace(winner, config=changes if is_whole else winner.config | changes)
    bundle = folder / f"{len(report)}.json"
    bundle.write_bytes(encode_bundle([changed]))
    step(name, work, bundle=bundle, **options)


def step_predicting(name, work, configs, **options):
    with mock.patch.object(ServerSource, "ask", return_value=Winners([], predicted=configs)):
        step(name, work, reuse=True, **options)


def compiled(function, *shape, **options):
    torch.compile(function, options=options, dynamic=False)(torch.ones(shape))


def pointwise():
    compiled(lambda x: x.cos() + 2, 60_000)


def reduction():
    compiled(lambda x: x.amax(1), 2, 2048, coordinate_descent_tuning=True, split_reductions=False)


def with_one_config():
    compiled(lambda x: x.sum(1), 4, 4096, split_reductions=False)


def export(to, *flags):
    out = folder / f"{len(report)}.{to}"
    app(["export", "--url", url, "--to", to, "--out", str(out), *flags], standalone_mode=False)
    return out


def step_with_table(name, table):
    """No capture is open, so Inductor is on its own. The graph cache is on, and stays warm."""
    torch._dynamo.reset()
    utils.clear_caches()
    with config.patch(autotune_lookup_table=table, fx_graph_cache=True):
        with_one_config()
    report[name] = effort.since_last_asked()


def mm():
    compiled(lambda x: x @ x, 72, 72, **MM)


def mm_noting_timings():
    choice_timings = ir.MultiTemplateBuffer.choice_timings

    def note(*args, **kwargs):
        timings = choice_timings(*args, **kwargs)
        report["is timed"] = {type(choice).__name__: ms < math.inf for choice, ms in timings.items()}
        return timings

    with mock.patch.object(ir.MultiTemplateBuffer, "choice_timings", note):
        mm()


def mm_with_epilogues():
    def two_outputs(x):
        product = (x @ x).relu()
        return product, product + 1

    # Inductor's trial of a fused kernel is valid Python only with a GPU's one-line forms of these.
    with mock.patch.multiple(
        CpuDeviceOpOverrides,
        import_get_raw_stream_as=lambda *_: "get_raw_stream = lambda device: 0",
        device_guard=lambda *_: "torch.no_grad()",
    ):
        compiled(two_outputs, 72, 72, **MM)


@triton.jit
def fill_kernel(x, n, SIZE: tl.constexpr):
    tl.store(x + tl.arange(0, SIZE), n)


def user_kernel(n=64):
    """Built as Inductor's generated module does it."""
    meta = {
        "signature": {"x": "*fp32", "n": "i32", "SIZE": "constexpr"},
        "device": hints.DeviceProperties.create(None),
        "constants": {},
        "configs": [{}],
    }
    triton_heuristics.user_autotune(
        [{"SIZE": 16, "num_warps": 1}, {"SIZE": 32, "num_warps": 4}],
        meta,
        filename=__file__,
        inductor_meta={"grid_type": "FixedGrid", "fixed_grid": [8, 1, 1], "force_disable_caches": True},
        custom_kernel=True,
    )(fill_kernel).run(torch.ones(64), n, stream=0)


def everything():
    for work in (pointwise, reduction, mm, user_kernel):
        work()


@contextmanager
def in_worker():
    with (
        config.patch(compile_threads=2),
        mock.patch.multiple(AsyncCompile, use_process_pool=lambda *_: True, process_pool=lambda *_: workers),
    ):
        yield


@contextmanager
def failing(owner, name, is_doomed):
    original = getattr(owner, name)

    def fail_or_do(*args, **kwargs):
        if is_doomed(*args, **kwargs):
            raise triton_heuristics.OutOfResources(2, 1, "shared memory")
        return original(*args, **kwargs)

    with mock.patch.object(owner, name, fail_or_do):
        yield


def override_passes_through():
    """From torch 2.14 on, Inductor can compile a config for another GPU."""
    with tunebase.capture(url):
        return hook._compile(lambda *args, **kwargs: [args, kwargs], "tuner", "config", cc_override=80)


def flex_revisions():
    """Each compilation is stopped at the choice, before the C++ compiler would run."""
    revisions = []

    def note(_, op, *args, **kwargs):
        revisions.append(revision_of(op))
        raise InterruptedError

    x = torch.ones(1, 1, 16, 16)
    with (
        mock.patch.object(select_algorithm.AlgorithmSelectorCache, "__call__", note),
        mock.patch("torch._inductor.kernel.flex.flex_cpu.check_cpu_supported", return_value=True),
    ):
        for score_mod in (lambda s, *_: s * 2, lambda s, *_: s * 3, lambda score, *_: score * 2):
            torch._dynamo.reset()
            with suppress(torch._inductor.exc.InductorError):
                torch.compile(flex_attention)(x, x + 1, x + 2, score_mod)
    return revisions


with tunebase.capture(url):
    workers = SubprocPool(1)
worker_is_hooked = workers.submit(hasattr, triton_heuristics.CachingAutotuner.bench, "__wrapped__")
worker_is_ready = workers.submit(gpu.install)
report["flex revisions"] = flex_revisions()
report["override"] = override_passes_through()
gpu.install()
effort.listen()
step("first", everything)
with tunebase.Client(url) as client:
    results = list(client.results(model="reuse: first"))
    problems = {r["kernel"]: {name: r[name] for name in PROBLEM} for r in results}
    winners = [msgspec.convert(client.winners(**problem)[0], Winner) for problem in problems.values()]
report["winners"] = {each.kernel: each.config for each in winners}
step("second", everything, reuse=True)
step("other key", lambda: user_kernel(48), reuse=True)
step_with("unlisted", user_kernel, "fill", {"SIZE": 64})

step(
    "more configs",
    lambda: compiled(lambda x: x @ x, 72, 72, **MM | {"test_configs.max_mm_configs": 3}),
    reuse=True,
)
torch.set_float32_matmul_precision("high")
step("tf32", mm, reuse=True)
torch.set_float32_matmul_precision("highest")
for name in ("descent", "descent again"):
    step(name, lambda: compiled(lambda x: x.cos() + 2, 60_000, coordinate_descent_tuning=True), reuse=True)

ODD = {"XBLOCK": 64, "num_warps": 2}
step_with("code", pointwise, "triton_poi", {"XBLOCK": "print('run')"})
step_with("over a warm cache", pointwise, "triton_poi", ODD, is_warm=True)
with failing(triton, "compile", lambda source, options, **_: options["num_warps"] == 2):
    step_with("uncompilable", pointwise, "triton_poi", ODD)
rule = ("--heuristic", str(folder / "rule.json"))
with_rule = export("bundle", *rule, "--kernel", "fill_kernel")
step("rule with no budget", with_one_config, bundle=with_rule)
table = export("inductor-table", *rule, "--kernels", os.environ["TORCHINDUCTOR_CACHE_DIR"])
table = json.loads(table.read_text())
step("rule", with_one_config, bundle=with_rule, budget=0)
step("rule and default", with_one_config, bundle=with_rule, budget=2)
with tunebase.Client(url) as client:
    swept = next(client.results(model="reuse: rule and default"))
    own = msgspec.convert(client.winners(**{name: swept[name] for name in PROBLEM})[0], Winner)
own = msgspec.structs.replace(own, config=report["rule with no budget"]["launched"][0][1])
(with_wider := folder / "wider.json").write_bytes(
    encode_bundle([msgspec.structs.replace(own, wider={"a launch": next(iter(table.values()))})])
)
step("not wider", with_one_config, bundle=with_wider)
step("wider", with_one_config, bundle=with_wider, wider=True)
step_with_table("empty table", {})
step_with_table("table", table)
worker_is_ready.result()
report["workers"] = {"are hooked": worker_is_hooked.result()}
with in_worker():
    step("rule in a worker", with_one_config, bundle=with_rule, budget=0)
    step_with_table("table in a worker", table)
    step("worker", reduction, reuse=True)
    with failing(triton_heuristics.TritonCompileResult, "make_launcher", lambda it: it.config.num_warps == 2):
        step_with("unloadable", pointwise, "triton_poi", ODD)
workers.shutdown()

template = next(r["config"] for r in results if r["config"].get("backend") == "triton")
step_with("epilogues", mm_with_epilogues, "mm", template, is_whole=True)
step_with("library", mm, "mm", {"backend": "extern", "call": "mm"}, is_whole=True)
step_with("not a choice", mm, "mm", template | {"BLOCK_M": 512}, is_whole=True)
with failing(select_algorithm.TritonTemplateCaller, "precompile", lambda _: True):
    step_with("uncompilable choice", mm, "mm", template, is_whole=True)

guesses = [report["winners"][name] | ODD for name in report["winners"] if name.startswith("triton_poi")]
guesses = [guesses[0] | {"XBLOCK": block} for block in (48, 64, 512, 128)]  # No kernel accepts the first.
step_predicting("budget", pointwise, guesses, budget=2)
step_predicting("fast budget", lambda: compiled(lambda x: x.abs() + 3, 60_000), guesses, budget=2, fast=True)
report["split sizes"] = []
for budget in (None, 0, 4):
    with tunebase.capture(url, reuse=True, budget=budget):
        size = triton_heuristics.CoordescTuner.autotune_single_field(lambda size: abs(size - 64), 16, 8)
    report["split sizes"].append(size)
step_predicting("budget 0", pointwise, guesses, budget=0)
step_predicting("budget for a template", mm_noting_timings, [template], budget=1)
with failing(triton_heuristics.TritonCompileResult, "make_launcher", lambda _: True):
    step_predicting("templates too large", mm, [template], budget=1, fast=True)
with tunebase.capture(url, fast=True):  # These kernels are new, so Triton's cache does not have them.
    step(
        "fast descent",
        lambda: compiled(
            lambda x: x.amin(1), 2, 2048, coordinate_descent_tuning=True, split_reductions=False
        ),
        verbose=True,
    )
    step("fast pointwise", lambda: compiled(lambda x: x.abs() + 2, 60_000), verbose=True)
    step("fast mm", lambda: compiled(lambda x: x @ x, 80, 80, **MM), verbose=True)
(folder / "report.json").write_text(json.dumps(report))
