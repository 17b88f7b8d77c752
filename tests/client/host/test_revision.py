"""What makes a new revision of a kernel, and what does not."""

import sys

import pytest

from tunebase._host.revision import RevisionFinder
from tunebase.sweep.spec.loading import find_spec_file, load_sweep

SPEC = """
import functools, torch, triton, tunebase
import triton.language as tl
SPACE = {"B": [1]}
SCALE = tl.constexpr(2)

@triton.jit
def callee(x):
    return x * SCALE

@triton.heuristics({"EVEN": lambda arguments: True})
@triton.jit
def kernel(x, EVEN: tl.constexpr):
    tl.store(x, callee(tl.sum(tl.load(x))))

@triton.jit
def unused(x):
    pass

class Layer:
    def launch(self, x):
        KERNELS["main"][(1,)](x)

KERNELS, layer = {"main": kernel}, Layer()

def run(extra, config, x):
    layer.launch(torch.relu(x))

sweep = tunebase.Sweep(name="k", keys=[{"n": 1}], space=SPACE, inputs=print, run=functools.partial(run, 1))
"""
PLAIN = SPEC.replace("layer.launch(torch.relu(x))", "return torch.relu(x)")


@pytest.fixture
def revision(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def revision(source, interpret="0"):
        monkeypatch.setenv("TRITON_INTERPRET", interpret)
        (tmp_path / "revised.py").write_text(source)
        sweep = load_sweep(find_spec_file(str(tmp_path / "revised.py")))
        return RevisionFinder(sweep.run, sweep.revision).revision()

    return revision


def test_the_source_is_the_kernel_with_its_callees_and_constants(revision, tmp_path):
    found = revision(SPEC)
    heads = [line.partition("(")[0] for line in found.source.splitlines() if line[:1].strip()]
    assert heads == ["SCALE = tl.constexpr", "def callee", "def kernel"]
    assert found.path == str(tmp_path / "revised.py")
    assert revision(SPEC, interpret="1") == found


@pytest.mark.parametrize(
    ("source", "old", "new", "changes"),
    [
        (SPEC, "tl.sum", "tl.max", True),
        (SPEC, "x * SCALE", "x + SCALE", True),
        (SPEC, "constexpr(2)", "constexpr(3)", True),
        (SPEC, '"B": [1]', '"B": [\n1,\n2]', False),
        (SPEC, '{"n": 1}', '{"n": 2}', False),
        (SPEC, "    pass", "    return", False),
        (PLAIN, "torch.relu", "torch.tanh", True),
        (PLAIN, "tl.sum", "tl.max", False),
    ],
    ids=["kernel", "callee", "constant", "space", "keys", "unused", "plain run", "plain run's neighbour"],
)
def test_an_edit(revision, source, old, new, changes):
    assert (revision(source).hash != revision(source.replace(old, new)).hash) == changes


def test_a_given_revision_replaces_the_hash_and_keeps_the_source(revision):
    found = revision(SPEC.replace('name="k"', 'name="k", revision="v2"'))
    assert (found.hash, found.source) == ("v2", revision(SPEC).source)
