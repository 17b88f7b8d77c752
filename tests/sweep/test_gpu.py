import pytest

from tunebase.sweep._loading import examples
from tunebase.sweep._supervisor import Deadlines

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def swept(run_engine, specs):
    return run_engine(specs / "gpu_faults.py", Deadlines(run_s=2), TRITON_INTERPRET=0)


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
    assert outcome.status == status
    assert words in outcome.error


def test_the_sweep_goes_on_to_a_checked_winner(swept):
    winner = swept.reports[0].winner
    assert swept.config(winner)["how"] in ("good", "slow host")
    assert winner.checked
    assert winner.resources.registers > 0
    assert swept.introduction.run_facts["timing"]["cache"] == "flushed"


def test_time_on_the_host_is_not_part_of_a_sample(swept):
    assert swept.by("how", "final")["slow host"].outcome.latency_ms < 0.1  # its host sleeps for 0.3


@pytest.mark.parametrize("name", examples())
def test_an_example_is_right_on_the_gpu(run_engine, name):
    swept = run_engine(f"example:{name}", TRITON_INTERPRET=0)
    assert [row.outcome for row in swept.rows if row.outcome.status not in ("ok", "out_of_resources")] == []
    assert [report.winner.checked for report in swept.reports] == [True] * len(swept.introduction.plan.keys)
