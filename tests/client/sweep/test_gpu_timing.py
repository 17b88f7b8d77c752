"""The three timing methods and NVML, on a real GPU. Every failure prints all that was measured."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.gpu

WORKING = ["plain", "spin", "slow host", "in place"]
UNCAPTURABLE = ["item", "synchronize", "other stream"]
METHODS = {"flushed": ("flushed", "eager"), "warm": ("warm", "eager"), "graph": ("warm", "graph")}
HOLD_A_CONTEXT = """
import ctypes, sys
cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
print(cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0), flush=True)
sys.stdin.read()
"""


@pytest.fixture(scope="module")
def sweeps(run_sweep, specs):
    """Another process is on the GPU during the last of them only."""

    def sweep(timing, how):
        return run_sweep(specs / "gpu_timing.py", timing=timing, HOW=",".join(how), TRITON_INTERPRET=0)

    swept = {"flushed": sweep("flushed", WORKING), "graph": sweep("graph", UNCAPTURABLE + WORKING)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLD_A_CONTEXT], **pipes) as other:
        assert other.stdout.readline().split() == ["0", "0"]
        return swept | {"warm": sweep("warm", WORKING)}


@pytest.fixture(autouse=True)
def _print_everything(sweeps):
    for timing, swept in sweeps.items():
        print(timing, swept.description.run_facts, swept.warnings, [each.error for each in swept.reports])
        for row in swept.rows:
            outcome = row.outcome
            figures = outcome.status, outcome.latency_ms, outcome.samples, outcome.conditions, outcome.error
            print("  ", row.key.key, row.stage, row.config, *figures)


def latency(swept, how):
    return swept.by("how")[how].outcome.latency_ms


@pytest.mark.parametrize("timing", METHODS)
def test_each_method_times_every_key_and_names_itself(sweeps, timing):
    swept = sweeps[timing]
    method = swept.description.run_facts["timing"]
    assert (method["cache"], method["launch"]) == METHODS[timing]
    assert {row.outcome.status for row in swept.rows if row.config["how"] in WORKING} == {"ok"}
    assert [bool(report.winner and report.winner.checked) for report in swept.reports] == [True, True]
    assert latency(swept, "slow host") < 0.1  # its host sleeps for 0.3


@pytest.mark.parametrize("timing", ["warm", "graph"])
def test_a_warm_cache_is_faster(sweeps, timing):
    assert 0.001 < latency(sweeps[timing], "plain") < latency(sweeps["flushed"], "plain")


def test_a_graph_gives_the_time_of_one_call(sweeps):
    assert 0.6 < latency(sweeps["graph"], "spin") / latency(sweeps["warm"], "spin") < 1.3


@pytest.mark.parametrize(
    ("how", "statuses"),
    [
        ("item", {"runtime_error"}),
        ("synchronize", {"runtime_error", "crashed"}),
        ("other stream", {"runtime_error", "crashed"}),
    ],
)
def test_a_run_that_cannot_be_captured_costs_one_row(sweeps, how, statuses):
    outcome = sweeps["graph"].by("how")[how].outcome
    assert outcome.status in statuses
    assert "cannot be captured in a CUDA graph" in outcome.error


def test_every_timing_has_the_conditions_of_the_gpu(sweeps):
    pytest.importorskip("pynvml")
    for row in sweeps["flushed"].rows:
        conditions = row.outcome.conditions
        assert 100 < conditions["sm_clock_mhz"] < 5000
        assert conditions["memory_clock_mhz"] > 100
        assert 0 < conditions["temperature_c"] < 110
        assert isinstance(conditions["throttled"], list)


def test_another_process_on_the_gpu_gets_one_warning(sweeps):
    pytest.importorskip("pynvml")
    assert ["another process" in warning for warning in sweeps["warm"].warnings] == [True]


def test_spares_and_replaced_processes_count_as_the_sweeps_own(sweeps):
    if sys.modules["torch"].cuda.is_initialized():
        pytest.skip("an earlier test has given this process a GPU context")
    assert sweeps["flushed"].warnings + sweeps["graph"].warnings == []
