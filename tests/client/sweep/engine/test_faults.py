"""One bad config costs one row. These run in real processes, under Triton's interpreter."""

import pytest

from tunebase._tuning.process.deadlines import Deadlines


@pytest.fixture(scope="module")
def swept(run_sweep, interpreted, specs, tmp_path_factory):
    calls = tmp_path_factory.mktemp("faults") / "calls"
    with interpreted() as read_spec:
        return run_sweep(read_spec(specs / "faults.py", CALL_LOG=calls), Deadlines(2, 2))


@pytest.mark.parametrize(
    ("how", "status", "words"),
    [
        ("segfault", "crashed", "SIGSEGV\nabout to read address zero"),
        ("exit", "crashed", "exited with code 3"),
        ("hang", "timeout", "more than 2 s"),
        ("raise", "runtime_error", "ValueError: no such tile"),
        ("memory", "out_of_resources", "out of memory"),
        ("wrong", "wrong_result", "64 of 64 elements differ"),
        ("half", "wrong_result", "32 are NaN or were never written"),
    ],
)
def test_a_fault_is_its_configs_result(swept, how, status, words):
    outcome = swept.by("how", key=1)[how].outcome
    assert (outcome.status, outcome.latency_ms) == (status, None)
    assert words in outcome.error


def test_configs_before_and_after_the_faults_are_checked_and_timed(swept):
    outcomes = {how: row.outcome for how, row in swept.by("how", key=1).items()}
    assert len(outcomes) == 11
    for how in ("good", "slow"):
        assert (outcomes[how].status, outcomes[how].checked) == ("ok", True)
    assert outcomes["slow"].latency_ms >= 30


def test_a_crash_in_the_final_is_traced_to_its_config_and_the_rest_are_timed_again(swept):
    finals = {how: row.outcome for how, row in swept.by("how", "final", key=1).items()}
    assert swept.by("how", key=1)["late crash"].outcome.status == "ok"
    assert finals["late crash"].status == "crashed"
    assert finals["good"].samples == finals["slow"].samples == finals[None].samples >= 5


def test_a_callable_baseline_is_timed_in_the_final_but_never_wins(swept):
    winner = swept.reports[1].winner
    assert swept.config(winner) == {"how": "good"}
    assert swept.by("how", "final", key=1)[None].outcome.latency_ms < winner.latency_ms


def test_a_key_whose_inputs_fail_is_reported_and_blames_no_config(swept):
    assert swept.reports[0].error.startswith("inputs failed at faults.py:")
    assert not swept.by("how", key=0)


def test_the_run_says_that_it_was_interpreted(swept):
    facts = swept.description.run_facts
    assert facts["device"] == {"name": "CPU (Triton interpreter)"}
    assert facts["timing"]["cache"] == "warm"
