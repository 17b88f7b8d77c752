"""Compares one output with the reference's."""

from collections.abc import Mapping
from typing import Any

import torch

from tunebase._tuning.measure.arrays import as_tensor
from tunebase._tuning.measure.tolerance import Tolerance

# float32 allows for TF32, which is what `tl.dot` uses by default.
_DEFAULT_TOLERANCES = {torch.float64: 1e-9, torch.float32: 5e-3, torch.float16: 1e-2, torch.bfloat16: 5e-2}
_EIGHT_BIT_TOLERANCE = 0.25
# Beyond this a value is taken for a mask's fill, which says nothing of the other elements' size.
_MASK_FILL = 1e12


def _real(value: Any) -> Any:
    tensor = as_tensor(value).detach()
    if tensor.dtype in (torch.uint16, torch.uint32, torch.uint64):  # torch has no arithmetic for these
        return tensor.long()
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def _dtype_name(dtype: Any) -> str:
    """The same for torch's dtype, NumPy's dtype or scalar type, and their names."""
    return str(getattr(dtype, "__name__", dtype)).removeprefix("torch.")


def default_tolerance(dtype: Any) -> float:
    """Of a floating-point dtype."""
    return _DEFAULT_TOLERANCES.get(dtype, _EIGHT_BIT_TOLERANCE)


def typical_size(size: Any) -> Any:
    """The root mean square of each row, or of the whole if that is larger."""
    squares = size.masked_fill(size > _MASK_FILL, 0.0).square_()
    return torch.maximum(squares.mean(-1, keepdim=True), squares.mean()).sqrt_()


class ExpectedOutput:
    """A reference output. An element may be off by the tolerance times its size plus its row's typical size.

    A fixed absolute tolerance would pass any softmax, whose outputs are all tiny, and fail a long sum.
    """

    def __init__(self, value: Any, tolerance: Tolerance) -> None:
        self.value = _real(value).clone()
        self._tolerance = tolerance
        self._bounds: dict[tuple[Any, Any], tuple[Any, Any]] = {}

    def has_nan(self) -> bool:
        return bool((self.value != self.value).any())

    def mismatch(self, output: Any) -> str | None:
        given = as_tensor(output)
        output = _real(given)
        if output.shape != self.value.shape:
            return f"the output has shape {tuple(output.shape)}, the reference {tuple(self.value.shape)}"
        tolerance = self._tolerance_for(output.dtype if given.is_complex() else given.dtype)
        kind = (output.dtype, output.device)
        if output.element_size() == 1:  # torch has little arithmetic for 8-bit floats and booleans
            output = output.float()
        # Bounds made once leave two passes over each output. NaN equals nothing, so it fails.
        if kind in self._bounds and torch.equal(output.clamp(*self._bounds[kind]), output):
            return None
        # Made anew before blaming a config, since an earlier one may have written over them.
        low, high = self._bounds[kind] = self._make_bounds(output, tolerance)
        wrong = output.clamp(low, high) != output
        count = int(wrong.sum())
        if not count:
            return None
        first = int(wrong.flatten().byte().argmax())
        place, rest = [], first
        for size in reversed(output.shape):
            rest, position = divmod(rest, size)
            place.append(position)
        got, wanted = output.flatten()[first].item(), self.value.flatten()[first].item()
        text = (
            f"{count:,} of {output.numel():,} elements differ by more than the tolerance {tolerance:g}; "
            f"the first, at {place[::-1]}, is {got:.6g} and should be {wanted:.6g}"
        )
        nans = int((output != output).sum())
        return f"{text}; {nans:,} are NaN or were never written" if nans else text

    def _tolerance_for(self, dtype: Any) -> float:
        if isinstance(self._tolerance, Mapping):
            for name, tolerance in self._tolerance.items():
                if _dtype_name(name) == _dtype_name(dtype):
                    return float(tolerance)
        elif self._tolerance is not None:
            return self._tolerance
        if not dtype.is_floating_point:
            return 0.0
        inexact = [kind for kind in (dtype, self.value.dtype) if kind.is_floating_point]
        return max(map(default_tolerance, inexact))

    def _make_bounds(self, output: Any, tolerance: float) -> tuple[Any, Any]:
        value = self.value.to(output.device)
        if tolerance == 0 and value.dtype == output.dtype:
            return value, value
        value = value.to(
            torch.float32 if output.is_floating_point() and output.itemsize <= 4 else torch.float64
        )
        size = value.abs().nan_to_num_(posinf=0.0)
        slack = (size + typical_size(size)).mul_(tolerance)
        low, high = value - slack, value + slack
        if not output.is_floating_point():
            limits = torch.iinfo(output.dtype)
            low, high = low.ceil().clamp(min=limits.min), high.floor().clamp(max=limits.max)
        return low.to(output.dtype), high.to(output.dtype)
