"""A config from outside a kernel's list serves only the launches that it was checked on."""

import copy
import json
import runpy
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest

import tunebase
from support.commands import output_of
from tunebase._tuning.launches.signature import launch_signature
from tunebase.hooks.triton.problem import plain_problem, problem_of

JOBS = Path(__file__).parents[1] / "jobs"
OPTIONS = {"num_warps": 4, "num_stages": 3}


@pytest.fixture
def kernels(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    return SimpleNamespace(**runpy.run_path(str(JOBS / "wider_triton.py")))


def record_sweep(fleet, problem, signature, own, wider):
    """What the sweep of a saved launch records, with the latencies chosen."""
    device, versions, _ = problem.environment
    with tunebase.Recorder(fleet.url, tuner="tunebase", device=device, versions=versions) as recorder:
        for place, config in enumerate([*own, wider]):
            recorder.log(
                **problem.identity(),
                config=config,
                latency_ms=9.0 - place,
                stage="final",
                checked=True,
                baseline=None if place else "config",
                facts={"launch": signature, "own": config in own},
            )


def exported(fleet, folder, kernel):
    path = folder / uuid.uuid4().hex
    output_of("export", "--url", fleet.url, "--to", "bundle", "--kernel", kernel, "--out", path)
    return path


def test_a_tuned_kernel_takes_it_on_the_checked_launch_alone(kernels, fleet, tmp_path, capsys, caplog):
    zeros, block_of, tuner = kernels.torch.zeros, kernels.block_of, kernels.make_tuned()
    launching = copy.copy(tuner)
    launching.nargs = {"out": zeros(128), "n": 128}
    own = [OPTIONS | {"BLOCK": block} for block in (8, 16)]
    signature = launch_signature(tuner, (zeros(128), 128), {})
    record_sweep(fleet, problem_of(launching, {}), signature, own, OPTIONS | {"BLOCK": 64})
    bundle = exported(fleet, tmp_path, "tuned_fill")
    for source in {"reuse": True}, {"bundle": bundle}:
        tuner = kernels.make_tuned()
        with tunebase.capture(fleet.url, **source, wider=True):
            # All have one key and specialisation, and the last is not aligned.
            outs = zeros(128), zeros(112), zeros(128), zeros(129)[1:]
            assert [block_of(tuner, out) for out in outs] == [64, 16, 64, 16]
        assert kernels.prepared[-2:] == [64, 16]
        assert [each.kwargs for each in tuner.cache.values()] == [{"BLOCK": 16}]
        assert "reused 2 winners (1 from a wider sweep" in capsys.readouterr().err
        assert block_of(tuner, zeros(128)) == 16
        with tunebase.capture(fleet.url, **source):
            assert block_of(kernels.make_tuned(), zeros(128)) == 16
        said = capsys.readouterr().err
        assert "reused 1 winner" in said
        assert "missed" not in said

    tuner, out = kernels.make_tuned(restore_value=None, reset_to_zero=["out"]), zeros(128) + 5
    with tunebase.capture(fleet.url, reuse=True, wider=True):
        # As without tunebase, only the key's first launch zeroes.
        assert [block_of(tuner, each) for each in (out, out, zeros(112) + 5)] == [64, 128, 21]

        tuner = kernels.make_tuned()
        tuner.configs[0].pre_hook = None
        assert block_of(tuner, zeros(128)) == 16
        assert "does not say which of the kernel's pre-hooks it needs" in caplog.text


def test_a_plain_kernel_takes_it_if_it_is_plain_data_that_launches(kernels, fleet, tmp_path, caplog):
    zeros, block_of, kernel = kernels.torch.zeros, kernels.block_of, kernels.plain_fill
    launch = kernel, (zeros(128), 128, 16), {}
    wider = OPTIONS | {"BLOCK": 64, "NOTE": "other"}
    record_sweep(fleet, plain_problem(*launch), launch_signature(*launch), [OPTIONS], wider)
    bundle = exported(fleet, tmp_path, "plain_fill")
    for source in {"reuse": True}, {"bundle": bundle}:
        with tunebase.capture(fleet.url, **source, wider=True):
            assert block_of(kernel, zeros(128), 16) == block_of(kernel, zeros(128), BLOCK=16) == 64
            assert block_of(kernel, zeros(112), 16) == block_of(kernel, zeros(128), 16, num_warps=8) == 16
            assert block_of(kernel, zeros(128), 32) == 32
        with tunebase.capture(fleet.url, **source):
            assert block_of(kernel, zeros(128), 16) == 16

    for change, said in [
        ({"n": 64}, "names the unknown parameter 'n'"),
        ({"ir_override": "kernel.ptx"}, "names the unknown parameter 'ir_override'"),
        ({"BLOCK": "64"}, "has a value of another type for BLOCK"),
        ({"NOTE": "mov.b32 $0, 0;"}, "has a value of another type for NOTE"),
        ({"num_warps": [4]}, "has a value of another type for num_warps"),
        ({"BLOCK": 48}, "fails here with InterpreterError"),
    ]:
        edited, path = json.loads(bundle.read_text()), tmp_path / uuid.uuid4().hex
        edited["winners"][0]["wider"][launch_signature(*launch)] |= change
        path.write_text(json.dumps(edited))
        with tunebase.capture(fleet.url, bundle=path, wider=True):
            assert [block_of(kernel, zeros(128), 16) for _ in range(2)] == [16, 16]
        assert caplog.text.count(f"keeps to its own configs, since its wider one {said}") == 1
