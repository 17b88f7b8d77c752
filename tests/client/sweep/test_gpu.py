import os

import pytest

from tunebase._tuning.process.deadlines import Deadlines
from tunebase.sweep.spec.loading import examples

pytestmark = pytest.mark.gpu

GPU = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]


def all_results(swept):
    """Every result, for the message of a failure."""
    rows = (
        f"{row.key.index} gpu {row.gpu} {row.stage} {row.config} {row.outcome.status} "
        f"{row.outcome.latency_ms} {(row.outcome.error or '')[:600]}"
        for row in swept.rows
    )
    return "\n".join([*rows, *(f"key refused: {each.error}" for each in swept.reports if each.error)])


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("gpu") / "events"


@pytest.fixture(scope="module")
def swept(run_sweep, specs, log):
    return run_sweep(specs / "gpu_faults.py", Deadlines(run_s=2), (GPU,), TRITON_INTERPRET=0, CALL_LOG=log)


@pytest.mark.parametrize(
    ("how", "status", "words"),
    [
        ("illegal", "crashed", "CUDA error"),  # which one depends on where the address lands
        ("assert", "crashed", "planted assertion"),
        ("endless", "timeout", "running took more than 2 s"),
        ("memory", "out_of_resources", "out of memory"),
        ("half", "wrong_result", "32,768 are NaN or were never written"),
    ],
)
def test_a_fault_on_the_gpu_costs_one_row(swept, how, status, words):
    outcome = swept.by("how")[how].outcome
    assert outcome.status == status, all_results(swept)
    assert words in outcome.error, all_results(swept)


@pytest.mark.parametrize("how", ["illegal", "assert"])
def test_another_process_takes_over_after_a_fault(swept, log, how, capsys):
    events, times = zip(*map(str.split, log.read_text().splitlines()), strict=True)
    fault = len(events) - 1 - events[::-1].index(how)
    assert events[fault + 1] == "ready", (events, all_results(swept))
    seconds = float(times[fault + 1]) - float(times[fault])
    with capsys.disabled():
        print(f"\n{how}: {seconds:.2f} s from its launch to the next config's")


def test_a_config_is_not_blamed_for_memory_that_another_leaked(swept, log):
    assert log.read_text().count("starved") == 1, all_results(swept)
    assert swept.by("how")["hungry"].outcome.status == "ok", all_results(swept)


def test_the_sweep_goes_on_to_a_checked_winner(swept):
    winner = swept.reports[0].winner
    assert winner, all_results(swept)
    assert swept.config(winner)["how"] in ("good", "slow host", "hungry")
    assert winner.checked
    assert winner.resources.registers > 0
    assert swept.description.run_facts["timing"]["cache"] == "flushed"


def test_time_on_the_host_is_not_part_of_a_sample(swept):
    slow_host = swept.by("how", "final")["slow host"]  # it sleeps for 0.3 ms
    assert slow_host.outcome.latency_ms < 0.1, all_results(swept)


@pytest.mark.parametrize("name", sorted(examples().keys() - {"numpy_matmul"}))  # That one runs on the CPU.
def test_an_example_is_right_on_the_gpu(run_sweep, name):
    gpus = (GPU, GPU) if name == "softmax" else None  # two timing processes stand in for two GPUs
    swept = run_sweep(f"example:{name}", None, gpus, TRITON_INTERPRET=0)
    count = len(gpus or swept.description.gpus)
    assert all(report.winner for report in swept.reports), all_results(swept)
    assert {row.gpu for row in swept.rows if row.stage == "final"} == set(range(count)), all_results(swept)
    assert all(facts["device"]["uuid"].startswith("GPU-") for facts in swept.description.gpus)
    assert [row.outcome for row in swept.rows if row.outcome.status not in ("ok", "out_of_resources")] == []
    assert [report.winner.checked for report in swept.reports] == [True] * len(swept.description.plan.keys)
