"""The inputs and expected output of one key, and the first, checked call of each config on them."""

import sys
from collections.abc import Callable
from typing import Any

import torch

from tunebase._host.error_status import reporting_user_errors
from tunebase._model.errors import TunebaseError
from tunebase._tuning.measure.arrays import is_array
from tunebase._tuning.measure.output_check import ExpectedOutput
from tunebase._tuning.measure.tensors import PoisonedAllocations, address, leaves, memory_of, poison
from tunebase.sweep.spec.spec import Key, Sweep


class KeyInputs:
    """Keeps copies of the inputs, so that every config starts from the same values."""

    def __init__(self, sweep: Sweep, key: Key, device: Any) -> None:
        torch.manual_seed(0)  # a process that takes over gets the same inputs
        if numpy := sys.modules.get("numpy"):
            numpy.random.seed(0)
        with reporting_user_errors("inputs"), PoisonedAllocations():
            inputs = sweep.inputs(dict(key), device)
        self.arguments = tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)
        with reporting_user_errors("reading the inputs"):
            self._memory = memory_of(self.arguments)
        self._originals = {where: memory.clone() for where, memory in self._memory.items()}
        self._expected: list[ExpectedOutput] | None = None
        if sweep.reference is not None:
            with reporting_user_errors("reference"):
                outputs = leaves(sweep.reference(*self.arguments))
                self._expected = [ExpectedOutput(output, sweep.tolerance) for output in outputs]
            if not self._expected:
                raise TunebaseError("reference returned nothing to compare with")
            if any(expected.has_nan() for expected in self._expected):
                raise TunebaseError("reference returned NaN, which no output can match")
        self._checksums = self._take_checksums()

    @property
    def has_reference(self) -> bool:
        return self._expected is not None

    def restore(self, addresses: list[int] | None = None) -> None:
        for where in self._memory if addresses is None else addresses:
            memory, original = self._memory[where], self._originals[where]
            # An array on the host may be mapped read-only, and then it has not changed.
            if addresses is not None or not memory.is_cpu or not torch.equal(memory, original):
                memory.copy_(original)

    def changed_inputs(self) -> list[int]:
        return [
            where for where, memory in self._memory.items() if not torch.equal(memory, self._originals[where])
        ]

    def intact(self) -> bool:
        """False if a stray write has reached the copies that configs are judged by."""
        return self._take_checksums() == self._checksums

    def check(self, call: Callable[[], Any]) -> str | None:
        """Make the call on fresh inputs, and say what is wrong with its output."""
        self.restore()
        if self._expected is None:
            call()
            return None
        with PoisonedAllocations() as allocations:
            outputs = list(leaves(call()))
        if mismatch := self._mismatch(outputs, self._expected):
            return mismatch
        clean = {None, *allocations.addresses, *self._memory}
        if not _poison_others(outputs, clean):
            return None
        # The output was in a buffer that `run` keeps, or one allocated out of sight. Freed now, poisoned,
        # it is what the allocator hands out next.
        del outputs
        self.restore()
        with PoisonedAllocations():
            outputs = list(leaves(call()))
        return self._mismatch(outputs, self._expected)

    @staticmethod
    def _mismatch(outputs: list[Any], expected: list[ExpectedOutput]) -> str | None:
        if len(outputs) != len(expected):
            hint = "" if outputs else "; an in-place kernel's run must return the tensor that it wrote"
            return f"run returned {len(outputs)} outputs and the reference {len(expected)}{hint}"
        for number, (output, wanted) in enumerate(zip(outputs, expected, strict=True)):
            if not is_array(output) and not isinstance(output, int | float | complex):
                return f"run returned a {type(output).__name__}, not a tensor or an array of numbers"
            if mismatch := wanted.mismatch(output):
                return f"output {number}: {mismatch}" if len(outputs) > 1 else mismatch
        return None

    def _take_checksums(self) -> list[int]:
        expected = memory_of([expected.value for expected in self._expected or []])
        return [int(memory.sum()) for memory in (*self._originals.values(), *expected.values())]


def _poison_others(outputs: list[Any], clean: set[int | None]) -> bool:
    others = [output for output in outputs if is_array(output) and address(output) not in clean]
    for output in others:
        poison(output)
    return bool(others)
