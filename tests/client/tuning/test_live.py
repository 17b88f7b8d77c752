"""The compile server that the ranks of a job share."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from support.client_side import wait_until
from tunebase._tuning.process import limits

KERNELS = """
import torch, triton, triton.language as tl

@triton.jit
def fill(x, BLOCK: tl.constexpr):
    tl.store(x + tl.arange(0, BLOCK), 1.0)

@triton.constexpr_function
def has_gpu():
    return torch.cuda.is_available()

@triton.jit
def asks(x, BLOCK: tl.constexpr):
    tl.store(x + tl.arange(0, BLOCK), 1.0 if has_gpu() else 0.0)
"""
RANKS = """
import contextlib, json, os, socket, sys, uuid
import kernels, psutil, triton
from triton.backends.compiler import GPUTarget
from tunebase._tuning.live import client

def compile_(kernel, block=64):
    source = triton.compiler.ASTSource(kernel, {"x": "*fp32", "BLOCK": "constexpr"}, {"BLOCK": block})
    return triton.compile(source, target=GPUTarget("cuda", 90, 32))

def as_a_rank(cache):
    os.environ["TRITON_CACHE_DIR"] = os.path.abspath(cache)
    compilation = client.compilation_in(lambda: compile_(kernels.fill))
    client.CompileClient(job, print).wait([compilation])
    return compilation.result

socket.setdefaulttimeout(30)
job = str(uuid.uuid4())
first, second = as_a_rank("cache0"), as_a_rank("cache1")

def after_half_a_message():
    def send_half(buffer):
        os.write(client._link.connection.fileno(), buffer[:10])
        raise KeyboardInterrupt

    os.environ["TRITON_CACHE_DIR"] = os.path.abspath("cache2")
    compilation = client.compilation_in(lambda: compile_(kernels.fill, 128))
    compiler = client.CompileClient(job, print)
    client._link.connection._send = send_half
    with contextlib.suppress(KeyboardInterrupt):
        compiler.wait([compilation])
    compiler.wait([compilation])
    os.environ["TRITON_CACHE_DIR"] = os.path.abspath("cache1")
    return compilation.result.job == compilation.job.name and not compilation.result.files

another_rank, client._SILENCE_S = client.connect(job), 20
is_left_to_the_program = after_half_a_message()
triton.compiler.ASTSource.make_ir = None  # From here on, nothing can be compiled in this process.
servers = [p for p in psutil.process_iter(["cmdline", "cwd"])
           if "tunebase._tuning.live.server" in (p.info["cmdline"] or ()) and p.info["cwd"] == os.getcwd()]
print(json.dumps({
    "is_compiled_once": first == second and first.seconds > 0,
    "is_left_to_the_program": is_left_to_the_program,
    "is_blocking": os.get_blocking(client._link.connection.fileno()),
    "own_files": list(compile_(kernels.fill).metadata_group.values()),
    "asks_about_the_gpu": client.compilation_in(lambda: compile_(kernels.asks)),
    "pool": [p.pid for server in servers for p in (server, *server.children(recursive=True))],
}), flush=True)
os.kill(os.getpid(), 9)
"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    (folder / "kernels.py").write_text(KERNELS)
    variables = os.environ | {"TRITON_INTERPRET": "0"}
    done = subprocess.run(
        [sys.executable, "-c", RANKS], cwd=folder, env=variables, capture_output=True, text=True
    )
    assert done.stdout.startswith("{"), done.stdout + done.stderr
    return json.loads(done.stdout)


def test_ranks_with_caches_of_their_own_share_one_compilation(report):
    assert report["is_compiled_once"]
    assert {Path(path).parents[1].name for path in report["own_files"]} == {"cache1"}


def test_a_kernel_that_asks_about_the_gpu_is_left_to_the_program(report):
    assert report["asks_about_the_gpu"] is None


def test_ctrl_c_amid_a_submission_stalls_neither_the_server_nor_the_next_search(report):
    assert report["is_left_to_the_program"]


def test_a_default_timeout_of_the_programs_sockets_does_not_make_a_long_message_fail(report):
    assert report["is_blocking"]


def test_the_pool_ends_when_its_job_is_killed(report):
    def is_gone(pid):
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert len(report["pool"]) >= 3
    wait_until(lambda: all(map(is_gone, report["pool"])))


@pytest.mark.parametrize(
    ("groups", "files", "workers"),
    [
        ("0::/job/step", {"job/step/cpu.max": "max 100000", "job/step/memory.max": "max"}, 64),
        ("0::/job/step", {"job/cpu.max": "250000 100000", "job/step/cpu.max": "max 100000"}, 3),
        ("0::/job/step", {"job/memory.max": str(10 * 2**30)}, 5),
        ("0::/", {"memory.max": "1000"}, 1),
        ("4:cpu,cpuacct:/a", {"cpu/a/cpu.cfs_quota_us": "400000", "cpu/a/cpu.cfs_period_us": "100000"}, 4),
        ("4:cpu,cpuacct:/a", {"cpu/a/cpu.cfs_quota_us": "-1", "cpu/a/cpu.cfs_period_us": "100000"}, 64),
        ("5:memory:/a", {"memory/a/memory.limit_in_bytes": str(4 * 2**30)}, 2),
    ],
)
def test_the_pool_keeps_to_the_limits_of_its_control_groups(tmp_path, monkeypatch, groups, files, workers):
    for name, text in {
        "proc/self/cgroup": groups,
        **{f"sys/fs/cgroup/{n}": t for n, t in files.items()},
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    host = SimpleNamespace(sched_getaffinity=lambda _: range(64), sysconf=lambda _: 2**20)
    monkeypatch.setattr(limits, "os", host)
    assert limits.usable_workers(tmp_path) == workers
