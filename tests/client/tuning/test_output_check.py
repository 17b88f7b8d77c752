"""Rounding passes the check of an output, and a wrong element does not."""

import math

import pytest
import torch

from tunebase._tuning.measure.output_check import ExpectedOutput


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
