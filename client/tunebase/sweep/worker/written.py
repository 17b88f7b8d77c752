"""The memory that a launch may write, and how a config's values there compare with the baseline's."""

from collections import defaultdict
from typing import Any

import torch

from tunebase._tuning.measure.output_check import default_tolerance, typical_size
from tunebase._tuning.measure.tensors import address, leaves

_INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_ROUNDING_STEPS = 4
# Rounding leaves an element as it was now and then. It does not do so to this share of them.
_UNTOUCHED_SHARE = 0.05
_FEWEST_UNTOUCHED = 8


def regions_of(value: Any) -> list[Any]:
    """Dense views of the memory behind some tensors. A kernel gets a pointer, and may write past its view."""
    by_storage: dict[int | None, list[Any]] = defaultdict(list)
    for leaf in leaves(value):
        tensor = leaf if isinstance(leaf, torch.Tensor) else getattr(leaf, "base", None)
        if isinstance(tensor, torch.Tensor) and tensor.numel():
            tensor = tensor.detach()
            by_storage[address(tensor)].append(torch.view_as_real(tensor) if tensor.is_complex() else tensor)
    regions = []
    for first, *others in by_storage.values():
        if any(other.dtype != first.dtype for other in others):
            regions += [each.as_strided([_span(each)], [1]) for each in (first, *others)]
            continue
        length = first.untyped_storage().nbytes() // first.itemsize
        is_whole = first.dim() and first.is_contiguous() and first.numel() == length
        regions.append(first if is_whole else first.as_strided([length], [1], 0))
    return [each if has_arithmetic(each) else bits(each) for each in regions]


def has_arithmetic(tensor: Any) -> bool:
    """Whether it holds floats that torch can convert. All else is compared bit for bit."""
    return bool(tensor.is_floating_point()) and not str(tensor.dtype).endswith("_x2")


def bits(tensor: Any) -> Any:
    """The same memory as integers, among which NaN equals itself."""
    return tensor.view(_INTEGERS[tensor.itemsize])


def widened(tensor: Any) -> Any:
    return tensor.to(torch.float32 if has_arithmetic(tensor) and tensor.itemsize <= 4 else torch.float64)


def _span(tensor: Any) -> int:
    return 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))


def _finite(values: Any) -> Any:
    return values.nan_to_num(0.0, 0.0, 0.0)


class WrittenRegion:
    """What the baseline made of one region. Make it just after the baseline has run on `start`."""

    def __init__(self, region: Any, start: Any) -> None:
        self.region, self.start, self.expected = region, start, region.clone()
        self.changed = bits(self.expected) != bits(start)
        self.count = int(self.changed.sum())
        self.noise = 0.0  # the most by which the baseline has differed from itself
        self._slack: Any = None
        if self.count and has_arithmetic(region):
            # What was not written may be uninitialised, and says nothing of the output's size.
            answer = _finite(widened(self.expected)).masked_fill(~self.changed, 0.0)
            size = answer.abs()
            # A small update of large values is judged by the size of the update.
            update = (answer - _finite(widened(start))).abs_().masked_fill_(~self.changed, 0.0)
            tolerance = default_tolerance(region.dtype)
            rounding = _ROUNDING_STEPS * torch.finfo(region.dtype).eps * size
            self._slack = torch.minimum(
                (size + typical_size(size)).mul_(tolerance),
                (update + typical_size(update)).mul_(tolerance).add_(rounding),
            )

    def is_exact(self) -> bool:
        return bool(torch.equal(bits(self.region), bits(self.expected)))

    def differing(self, allowance: float = 0.0) -> Any:
        """The elements that are further from the baseline's than the tolerance and the allowance."""
        differs = bits(self.region) != bits(self.expected)
        if self._slack is None and not allowance:
            return differs
        got, wanted = widened(self.region), widened(self.expected)
        is_close = (got - wanted).abs_() <= allowance + (0.0 if self._slack is None else self._slack)
        return differs & ~is_close & ~(got.isnan() & wanted.isnan())

    def untouched(self) -> Any:
        """The elements that the baseline changed, and that are still as they were."""
        return self.changed & (bits(self.region) == bits(self.start))

    def is_partly_written(self) -> bool:
        return int(self.untouched().sum()) >= max(_FEWEST_UNTOUCHED, _UNTOUCHED_SHARE * self.count)

    def mismatch(self) -> str | None:
        if self.is_exact():
            return None
        wrong = self.differing()
        count, unwritten = int(wrong.sum()), int(self.untouched().sum())
        if not count:
            if not self.is_partly_written():
                return None
            return f"{unwritten:,} of the {self.count:,} elements that the baseline writes were never written"
        first = int(wrong.flatten().byte().argmax())
        got, wanted = (widened(each.flatten()[first]).item() for each in (self.region, self.expected))
        text = (
            f"{count:,} of {wrong.numel():,} elements differ from the baseline's; "
            f"the first, at offset {first:,}, is {got:.6g} and should be {wanted:.6g}"
        )
        return f"{text}; {unwritten:,} were never written" if unwritten else text

    def note_noise(self) -> None:
        """Call it after a run of the baseline that should have given the same values."""
        if self.count and not self.is_exact():
            distance = _finite(widened(self.region) - widened(self.expected)).abs_()
            self.noise = max(self.noise, float(distance.masked_fill_(~self.changed, 0.0).max()))
