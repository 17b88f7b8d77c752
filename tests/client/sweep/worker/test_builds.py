"""A kernel in C, built by this machine's compiler."""

import subprocess
from pathlib import Path

import pytest

from tunebase import Sweep, TunebaseError
from tunebase._tuning.process.deadlines import Deadlines
from tunebase.sweep.job.options import JobOptions
from tunebase.sweep.job.progress import JobListener
from tunebase.sweep.job.run import run_job

KERNEL = """
#include "factor.h"
#if MODE == 1
#error planted refusal
#endif
int scale(const float *x, float *out, int n) {
    if (MODE == 2) return 7;
    if (MODE == 4) __builtin_trap();
    for (int i = 0; i < (MODE == 3 ? n / 2 : n); i++) out[i] = FACTOR * x[i];
    return 0;
}
"""
SPEC = """
import ctypes, functools, os, pathlib, subprocess, numpy as np, tunebase
HERE = pathlib.Path(__file__).parent
FLAGS = ["-O0", "-shared", "-nostdlib"]
load = functools.cache(ctypes.CDLL)

def build(config, target, folder):
    with open(HERE / "builds", "a") as log:
        print(config["MODE"], folder, file=log)
    command = ["cc", *FLAGS, f"-DMODE={config['MODE']}", HERE / "scale.c", "-o", folder / "scale.so"]
    subprocess.run(command, check=True)
    return str(folder / "scale.so")

def run(config, library, x):
    out = np.empty_like(x)
    if code := load(library).scale(x.ctypes, out.ctypes, x.size):
        raise RuntimeError(f"scale returned {code}")
    return out

sweep = tunebase.Sweep(
    name="scale in C", keys=[{"n": 64}], space={"MODE": [0]}, sources=["scale.c", "*.h"],
    versions=lambda: {"cc": subprocess.check_output(["cc", "-dumpversion"], text=True)},
    inputs=lambda key, device: (np.random.rand(key["n"]).astype("float32"),),
    build=build, run=run, reference=lambda x: 2 * x,
)
"""


@pytest.fixture
def spec(tmp_path):
    """Writes the spec file, with some of its text replaced."""
    (tmp_path / "scale.c").write_text(KERNEL)
    (tmp_path / "factor.h").write_text("#define FACTOR 2\n")

    def write(*replacements):
        text = SPEC
        for old, new in replacements:
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "spec.py").write_text(text)
        return tmp_path / "spec.py"

    return write


def test_each_failure_has_its_status_and_each_config_is_built_once(run_sweep, interpreted, spec, tmp_path):
    path = spec(("[0]", "[0, 1, 2, 3, 4, 5]"), ('{"n": 64}', '{"n": 64}, {"n": 8}'))
    with interpreted():
        swept = run_sweep(path)
    for key in 0, 1:
        rows = swept.by("MODE", key=key)
        statuses = [rows[mode].outcome.status for mode in range(6)]
        assert statuses == ["ok", "compile_error", "runtime_error", "wrong_result", "crashed", "ok"]
        assert "error: #error planted refusal" in rows[1].outcome.error
        assert rows[2].outcome.error == "RuntimeError: scale returned 7"
        assert "never written" in rows[3].outcome.error
        assert all(rows[mode].compile_s > 0 for mode in (0, 1, 2, 3))
        assert swept.reports[key].winner.checked
    assert all(text in rows[0].revision.source for text in (KERNEL, "#define FACTOR 2", "def build"))
    built = [line.split() for line in (tmp_path / "builds").read_text().splitlines()]
    assert sorted(mode for mode, _ in built) == list("012345")
    assert len({Path(folder) for _, folder in built}) == len(built)


def test_only_an_edit_or_another_compiler_is_swept_again(interpreted, spec, server, tmp_path):
    def new_results(*replacements):
        before = server.items("results")
        with interpreted() as read_spec:
            run_job(JobOptions(spec=read_spec(spec(*replacements)), url=server.url), JobListener())
        return [result for result in server.items("results") if result not in before]

    first = new_results()[0]
    assert (first["status"], first["kernel_path"]) == ("ok", str(tmp_path / "scale.c"))
    version = subprocess.check_output(["cc", "-dumpversion"], text=True).strip()
    assert server.items("runs")[0]["versions"]["cc"] == version
    assert new_results() == []
    assert new_results(('{"cc": ', '{"cc": "99.1", "old": '))[0]["kernel_hash"] == first["kernel_hash"]
    assert new_results(("-O0", "-O1"))[0]["kernel_hash"] != first["kernel_hash"]
    (tmp_path / "factor.h").write_text("#define FACTOR 3\n")
    (edited,) = new_results()
    assert edited["status"] == "wrong_result"
    assert edited["kernel_hash"] != first["kernel_hash"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('["cc", *', '["no-such-compiler", *', "No such file or directory: 'no-such-compiler'"),
        ('return str(folder / "scale.so")', 'return load(folder / "scale.so")', "a CDLL, which cannot be"),
        (
            "    command =",
            '    (HERE / "factor.h").write_text("?")\n    command =',
            "edited during the sweep",
        ),
    ],
)
def test_what_is_no_fault_of_a_config_is_not_stored(run_sweep, interpreted, spec, old, new, words):
    with interpreted():
        swept = run_sweep(spec((old, new)))
    assert words in swept.reports[0].error
    assert swept.rows == []


def test_a_build_has_the_compile_deadline(run_sweep, interpreted, spec):
    with interpreted():
        swept = run_sweep(spec(("run(command", 'run(["sleep", "600"]')), Deadlines(compile_s=0.3))
    assert [row.outcome.error for row in swept.rows] == ["compiling took more than 0.3 s"]
    assert swept.rows[0].outcome.status == "timeout"


def test_a_missing_source_and_a_missing_gpu_are_explained(run_sweep, interpreted, spec):
    with interpreted():
        with pytest.raises(TunebaseError, match=r"'\*\.cuh', which matches no file"):
            run_sweep(spec(("*.h", "*.cuh")))
        with pytest.raises(TunebaseError, match="this example needs an NVIDIA GPU"):
            run_sweep("example:cuda_transpose")


@pytest.mark.parametrize(
    "member",
    [{"sources": "a.c"}, {"sources": [1]}, {"versions": "12.8"}, {"versions": {"cc": 12}}, {"build": "make"}],
)
def test_a_bad_member_is_refused(member):
    with pytest.raises(TunebaseError, match="must be"):
        Sweep(name="k", keys=[{}], space=[{}], inputs=print, run=print, **member)
