"""A fast wrong answer never passes."""

import math
from functools import partial

import numpy as np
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


class Foreign:
    """An array that offers only DLPack."""

    def __init__(self, tensor):
        self._tensor = tensor

    def __dlpack__(self, **options):
        return self._tensor.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._tensor.__dlpack_device__()


def read_only(array):
    view = array.view()
    view.flags.writeable = False
    return view


@pytest.mark.parametrize(
    "form",
    [
        *(lambda x, kind=kind: x.astype(kind) for kind in ("f2", ">f4", "g", "c8", "u2", "u8", "q")),
        lambda x: x[::-1],
        lambda x: np.broadcast_to(x, (2, 8)),
        lambda x: x > 3,
        lambda x: x.astype("float32").sum(),
        lambda x: Foreign(torch.tensor(x).bfloat16()),
    ],
)
def test_other_libraries_arrays_are_compared(form):
    given = inputs_for(form, lambda key, device: (np.arange(8.0),))
    assert given.check(lambda: form(np.arange(8.0))) is None
    assert "differ" in given.check(lambda: form(np.arange(8.0) + 2))


def test_no_array_hides_a_half_written_output():
    given = inputs_for(lambda x: 2 * x, lambda key, device: (np.random.rand(64),))
    (x,), kept, empty = given.arguments, np.zeros(64), np.empty
    for run in (
        lambda count: fill(np.empty(64), x, count),
        lambda count: fill(kept, x, count),
        lambda count: read_only(fill(kept, x, count)),
        lambda count: Foreign(torch.from_numpy(fill(kept, x, count))),
    ):
        assert given.check(partial(run, 64)) is None
        assert "32 are NaN or were never written" in given.check(partial(run, 32))
    assert np.empty is empty


def test_arrays_among_the_inputs_are_restored(tmp_path):
    np.save(tmp_path / "mapped.npy", np.ones(4))
    tensor = torch.ones(4)
    arrays = np.ones(8)[::-2], np.load(tmp_path / "mapped.npy", mmap_mode="r"), Foreign(tensor), np.int8(1)

    def run(x, mapped, *_):
        x += mapped + tensor.add_(1).numpy()
        return x

    given = inputs_for(run, lambda key, device: arrays)
    assert [given.check(partial(run, *arrays)) for _ in range(2)] == [None] * 2
    assert (list(arrays[0]), len(given.changed_inputs())) == ([4] * 4, 2)
