"""A fast wrong answer never passes."""

import math

import pytest
import torch

from tunebase import Sweep, TunebaseError
from tunebase.sweep.worker.inputs import KeyInputs


def inputs_for(reference, inputs=lambda key, device: (torch.randn(64),)):
    sweep = Sweep(name="k", keys=[{}], space=[{}], inputs=inputs, run=print, reference=reference)
    return KeyInputs(sweep, {}, "cpu")


@pytest.mark.parametrize(
    ("output", "words"),
    [(None, "must return the tensor"), (torch.ones(1), "shape (1,)"), ((1, 2), "2 outputs"), ("x", "a str")],
)
def test_an_output_of_another_form_is_wrong(output, words):
    assert words in inputs_for(lambda x: x).check(lambda: output)


def fill(out, x, count):
    out[:count] = 2 * x[:count]
    return out


def test_a_buffer_that_run_keeps_does_not_hide_a_half_written_output():
    given, kept = inputs_for(lambda x: 2 * x), torch.zeros(64)
    assert given.check(lambda: fill(kept, *given.arguments, 64)) is None
    assert "never written" in given.check(lambda: fill(kept, *given.arguments, 32))


def test_an_output_among_the_inputs_does_not_hide_a_half_written_one():
    given = inputs_for(
        lambda out, x: fill(out, x, 64), lambda key, device: (torch.empty(64), torch.randn(64))
    )
    assert given.check(lambda: fill(*given.arguments, 64)) is None
    assert "never written" in given.check(lambda: fill(*given.arguments, 32))


def test_an_in_place_kernel_gets_fresh_inputs_even_through_a_view():
    given = inputs_for(lambda x, n: x.add_(n), lambda key, device: (torch.randn(8, 8).T[::2], 3))
    x, n = given.arguments
    assert [given.check(lambda: x.add_(n)) for _ in range(3)] == [None] * 3
    assert len(given.changed_inputs()) == 1
    assert given.check(lambda: x + n) is None
    assert given.changed_inputs() == []


def test_a_stray_write_to_the_expected_output_is_noticed():
    given = inputs_for(lambda x: 2 * x)
    assert given.intact()
    given._expected[0].value[5] = 0
    assert not given.intact()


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
        inputs_for(reference)
