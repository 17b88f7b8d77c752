"""A fast wrong answer never passes."""

import math

import pytest
import torch

from tunebase import Sweep, TunebaseError
from tunebase._tuning.measure.output_check import ExpectedOutput
from tunebase.sweep.worker.inputs import Problem


def problem_of(reference, inputs=lambda key, device: (torch.randn(64),)):
    sweep = Sweep(name="k", keys=[{}], space=[{}], inputs=inputs, run=print, reference=reference)
    return Problem(sweep, {}, "cpu")


@pytest.mark.parametrize(
    "dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.float8_e4m3fn]
)
def test_rounding_passes_and_one_wrong_element_or_nan_fails(dtype):
    exact = torch.randn(50, 40, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    expected = ExpectedOutput(exact, None)
    assert expected.mismatch(exact.to(dtype)) is None
    for wrong in (9.0, math.nan):
        output = exact.clone()
        output[3, 7] = wrong
        assert "1 of 2,000 elements" in expected.mismatch(output.to(dtype))
        assert "at [3, 7]" in expected.mismatch(output.to(dtype))


def test_tiny_outputs_are_judged_on_their_own_scale():
    shares = torch.softmax(torch.randn(4, 50_000), dim=1)
    assert ExpectedOutput(shares, None).mismatch(shares.half()) is None
    assert ExpectedOutput(shares, None).mismatch(torch.zeros_like(shares).half())


def test_a_large_row_may_round_more_without_excusing_a_small_one():
    exact = torch.zeros(1000, 2)
    exact[0, 0] = 100
    rounded, wrong = exact.clone(), exact.clone()
    rounded[0, 1] = wrong[1, 1] = 0.1
    assert ExpectedOutput(exact, None).mismatch(rounded) is None
    assert ExpectedOutput(exact, None).mismatch(wrong)


def test_a_scalar_and_an_empty_output():
    assert ExpectedOutput(2.0, None).mismatch(torch.tensor(2.0)) is None
    assert ExpectedOutput(2.0, None).mismatch(torch.tensor(3.0))
    assert ExpectedOutput(torch.ones(0, 3), None).mismatch(torch.ones(0, 3)) is None


@pytest.mark.parametrize("fill", [-math.inf, torch.finfo(torch.float32).min])
def test_masked_elements_must_match_and_excuse_no_others(fill):
    expected = ExpectedOutput(torch.tensor([1.0, fill]), None)
    assert expected.mismatch(torch.tensor([1.0, fill])) is None
    assert expected.mismatch(torch.tensor([1.0, 0.0]))
    assert expected.mismatch(torch.tensor([2.0, fill]))


@pytest.mark.parametrize(
    ("right", "wrong"), [([2**60, 1], [2**60 + 1, 1]), ([True, False], [True, True]), ([1 + 2j], [1 - 2j])]
)
def test_integers_booleans_and_complex_numbers(right, wrong):
    expected = ExpectedOutput(torch.tensor(right), None)
    assert expected.mismatch(torch.tensor(right)) is None
    assert expected.mismatch(torch.tensor(wrong))


@pytest.mark.parametrize(
    ("tolerance", "passes"),
    [
        (None, False),
        (0.1, True),
        ({torch.float32: 0.1}, True),
        ({"float32": 0.1}, True),
        ({"float16": 1}, False),
    ],
)
def test_the_tolerance_can_be_set(tolerance, passes):
    assert (ExpectedOutput(torch.ones(4), tolerance).mismatch(torch.full((4,), 1.1)) is None) == passes


@pytest.mark.parametrize(
    ("output", "words"),
    [(None, "must return the tensor"), (torch.ones(1), "shape (1,)"), ((1, 2), "2 outputs"), ("x", "a str")],
)
def test_an_output_of_another_form_is_wrong(output, words):
    assert words in problem_of(lambda x: x).check(lambda: output)


def fill(out, x, count):
    out[:count] = 2 * x[:count]
    return out


def test_a_buffer_that_run_keeps_does_not_hide_a_half_written_output():
    problem, kept = problem_of(lambda x: 2 * x), torch.zeros(64)
    assert problem.check(lambda: fill(kept, *problem.inputs, 64)) is None
    assert "never written" in problem.check(lambda: fill(kept, *problem.inputs, 32))


def test_an_output_among_the_inputs_does_not_hide_a_half_written_one():
    problem = problem_of(
        lambda out, x: fill(out, x, 64), lambda key, device: (torch.empty(64), torch.randn(64))
    )
    assert problem.check(lambda: fill(*problem.inputs, 64)) is None
    assert "never written" in problem.check(lambda: fill(*problem.inputs, 32))


def test_an_in_place_kernel_gets_fresh_inputs_even_through_a_view():
    problem = problem_of(lambda x, n: x.add_(n), lambda key, device: (torch.randn(8, 8).T[::2], 3))
    x, n = problem.inputs
    assert [problem.check(lambda: x.add_(n)) for _ in range(3)] == [None] * 3
    assert len(problem.changed_inputs()) == 1
    assert problem.check(lambda: x + n) is None
    assert problem.changed_inputs() == []


def test_a_stray_write_to_the_expected_output_is_noticed():
    problem = problem_of(lambda x: 2 * x)
    assert problem.intact()
    problem._expected[0].value[5] = 0
    assert not problem.intact()


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        (lambda x: x * math.nan, "NaN"),
        (lambda x: None, "nothing"),
        (lambda: 1, "reference failed: TypeError"),
    ],
)
def test_a_useless_reference_is_refused(reference, words):
    with pytest.raises(TunebaseError, match=words):
        problem_of(reference)
