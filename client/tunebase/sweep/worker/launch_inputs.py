"""The inputs of a saved launch, and the check of each config against what the baseline writes."""

import math
from collections.abc import Callable
from typing import Any

import torch

from tunebase._host.error_status import reporting_user_errors
from tunebase._model.identity import canonical_config
from tunebase._tuning.launches.folder import SavedLaunch
from tunebase._tuning.measure.tensors import address
from tunebase._tuning.process.deadlines import Phase
from tunebase.sweep.spec.space import Config
from tunebase.sweep.spec.spec import Sweep
from tunebase.sweep.spec.widening import is_generated, is_own
from tunebase.sweep.worker.inputs import KeyInputs
from tunebase.sweep.worker.written import WrittenRegion, bits, has_arithmetic, regions_of, widened

_REPEATS = 2
_NOISE_MARGIN = 8
# The least by which inputs are moved to learn what rounding does: a step of TF32, which `tl.dot` uses.
_NUDGE = 2**-10
_FLOAT64_NUDGE = 2**-40


class LaunchInputs(KeyInputs):
    """Finds the outputs by running the baseline, and takes any old answer out of them.

    A config passes the check, fails it, or differs in a way that may be noise. It is then timed unchecked.
    """

    def __init__(self, sweep: Sweep, saved: SavedLaunch, device: Any, begin: Callable[[Phase], None]) -> None:
        """`begin` starts the deadline of each launch of the baseline."""
        self._outputs: list[WrittenRegion] = []
        super().__init__(sweep, saved.key, device)
        self._saved = saved
        self._run, self._begin = sweep.run, begin
        self._has_atomics = "atomic_" in (saved.kernel_source or "")
        self._overwritten: set[int | None] = (
            set()
        )  # the storages of which the kernel reads nothing that it writes
        self._was_checked = self._has_nudged = False
        with reporting_user_errors("the kernel's own config"):
            regions = regions_of(self._launch_baseline("compile"))
            for region in regions:
                self._clear_answer(region, regions)
            self._outputs = self._run_baseline(regions)
            self._repeats = all([self._repeat() for _ in range(_REPEATS)])  # noqa: C419
        self._checksums = self._take_checksums()

    @property
    def has_reference(self) -> bool:
        """Whether the last check proved its config right."""
        return self._was_checked

    def changed_inputs(self) -> list[int]:
        return [where for where in super().changed_inputs() if where not in self._overwritten]

    def check_config(self, config: Config, call: Callable[[], Any]) -> str | None:
        self.restore()
        call()
        mismatch = self._first_mismatch()
        self._was_checked = not mismatch and self._repeats and any(each.count for each in self._outputs)
        if not mismatch or canonical_config(config) == canonical_config(self._saved.choice):
            return None
        # Only the check vouches for a wider config, so it gets the benefit of no doubt.
        is_trusted = is_own(self._saved, config) or is_generated(self._saved)
        return None if (is_trusted or not self._repeats) and self._may_be_noise() else mismatch

    def _launch_baseline(self, phase: Phase = "run") -> Any:
        self._begin(phase)
        return self._run(dict(self._saved.choice), *self.arguments)

    def _first_mismatch(self) -> str | None:
        for output in self._outputs:
            if mismatch := output.mismatch():
                return (
                    f"in the {output.region.dtype} tensor of shape {tuple(output.region.shape)}, {mismatch}"
                )
        return None

    def _start_of(self, region: Any) -> Any:
        """The values that `restore` puts into a region."""
        storage = self._originals[region.untyped_storage().data_ptr()].untyped_storage()
        return region.new_empty(0).set_(storage, region.storage_offset(), region.shape, region.stride())

    def _run_baseline(self, regions: list[Any]) -> list[WrittenRegion]:
        self.restore()
        self._launch_baseline()
        return [WrittenRegion(region, self._start_of(region)) for region in regions]

    def _run_from(self, region: Any, values: Any) -> None:
        self.restore()
        bits(region).copy_(bits(values))
        self._launch_baseline()

    def _clear_answer(self, region: Any, regions: list[Any]) -> None:
        """Where the baseline overwrites a region without reading it, start from values that are wrong."""
        outputs = self._outputs = self._outputs or self._run_baseline(regions)
        own = next(output for output in outputs if output.region is region)
        is_float = has_arithmetic(region)
        if not is_float and not own.count and not self._is_rewritten(own):
            return
        takes_ones = is_float or not self._has_atomics  # a lock that starts at 1 is never released
        probe = (widened(own.expected) == 0).to(region.dtype) if takes_ones else torch.zeros_like(region)
        self._run_from(region, probe)
        overwritten = (bits(region) != bits(probe)) & ~own.differing()
        if not overwritten.any():
            return
        for wrong in (torch.full_like(region, math.nan), probe) if is_float else (probe,):
            start = torch.where(overwritten, bits(wrong), bits(own.start)).view(region.dtype)
            self._run_from(region, start)
            if not any(output.differing().any() for output in outputs):
                is_alone = sum(address(each) == address(region) for each in regions) == 1
                is_unread = is_float and wrong is not probe and not (own.changed & ~overwritten).any()
                if is_alone and is_unread:
                    self._overwritten.add(address(region))
                bits(own.start).copy_(bits(start))
                return

    def _is_rewritten(self, integers: WrittenRegion) -> bool:
        """Tell an old answer from indices, by a change so small that they stay within bounds."""
        largest = (integers.start == integers.start.max()) & (integers.start > 0)
        lowered = integers.start - largest.to(integers.start.dtype)
        self._run_from(integers.region, lowered)
        return not torch.equal(integers.region, lowered)

    def _repeat(self) -> bool:
        """Run the baseline again, and say whether it passes its own check."""
        self.restore()
        self._launch_baseline()
        for output in self._outputs:
            output.note_noise()
        return self._first_mismatch() is None

    def _may_be_noise(self) -> bool:
        """Whether atomics or the order of a sum could explain what the last call wrote."""
        for output in self._outputs:
            if has_arithmetic(output.region) and (output.untouched() & widened(output.start).isnan()).any():
                return False
        if self._has_atomics and any(
            each.count and not has_arithmetic(each.region) for each in self._outputs
        ):
            return True  # a counter may decide where each value goes
        if any(not has_arithmetic(each.region) and each.is_partly_written() for each in self._outputs):
            return False
        if not self._has_nudged:
            self._note_rounding()
        return not any(
            (output.differing(_NOISE_MARGIN * output.noise) & output.changed).any()
            for output in self._outputs
        )

    def _note_rounding(self) -> None:
        """Learn how far the outputs move when each input is rounded another way."""
        written = [output.region.clone() for output in self._outputs]
        for _ in range(_REPEATS):
            self.restore()
            for region in filter(has_arithmetic, regions_of(self.arguments)):
                step = _FLOAT64_NUDGE if region.itemsize == 8 else max(_NUDGE, torch.finfo(region.dtype).eps)
                values = widened(region)
                region.copy_(values * torch.empty_like(values).uniform_(1 - step, 1 + step))
            self._launch_baseline()
            for output in self._outputs:
                output.note_noise()
        self.restore()
        for output, values in zip(self._outputs, written, strict=True):
            output.region.copy_(values)
        self._has_nudged = True

    def _take_checksums(self) -> list[int]:
        expected = [bits(output.expected) for output in self._outputs]
        return super()._take_checksums() + [int(each.sum()) for each in expected]
