"""Clocks for a sequence of calls: GPU events behind a flushed or a warm L2, or the wall clock on a CPU."""

import time
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import torch

# The size that Triton's do_bench clears, so that the two give comparable figures.
_FLUSH_BYTES = 256 * 2**20
# About as long as that flush takes: a tenth of a millisecond.
_SPIN_CYCLES = 200_000
# A call that waits for the GPU itself is never in time. Past this many delays its host time counts.
_MAX_LEAD = 16
# On an H100, a sample with five or more queued behind it reads 0.7 to 1.3 µs slower than one without.
# Short batches keep that out, so a long final measures what a short screening does.
_BATCH = 4


class TimedCall(NamedTuple):
    run: Callable[[], object]
    reset: Callable[[], None] | None  # puts back the inputs that `run` changes


class Timer(Protocol):
    method: ClassVar[dict[str, str]]

    def time(self, calls: Sequence[TimedCall]) -> list[float]:
        """One sample of each call, in milliseconds."""

    def synchronize(self) -> None:
        """Wait for the device. Raises if a kernel has left it unusable."""


class WallClock:
    method: ClassVar[dict[str, str]] = {"statistic": "median", "cache": "warm", "launch": "eager"}

    def time(self, calls: Sequence[TimedCall]) -> list[float]:
        samples = []
        for run, reset in calls:
            if reset:
                reset()
            start = time.perf_counter()
            run()
            samples.append((time.perf_counter() - start) * 1e3)
        return samples

    def synchronize(self) -> None:
        pass


class _Events:
    """Queues a few calls at a time, and waits once for them.

    The host queues a call while the GPU is still busy with a `delay`, which keeps Python's launch overhead
    out of the sample. If the GPU got there first the sample is taken again, behind more delays.
    """

    def __init__(self, delay: Callable[[], object], *, warm_up: bool) -> None:
        self._delay = delay
        self._warm_up = warm_up
        self._events: list[tuple[Any, Any]] = []

    def time(self, calls: Sequence[TimedCall]) -> list[float]:
        leads: dict[TimedCall, int] = {}
        batches = (calls[start : start + _BATCH] for start in range(0, len(calls), _BATCH))
        return [sample for batch in batches for sample in self._time_batch(batch, leads)]

    def _time_batch(self, calls: Sequence[TimedCall], leads: dict[TimedCall, int]) -> list[float]:
        while len(self._events) < len(calls):
            self._events.append((torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)))
        events = self._events[: len(calls)]
        stream = torch.cuda.current_stream()
        previous = None
        self._delay()  # the queue is empty, so the first call needs a longer start
        for call, (start, end) in zip(calls, events, strict=True):
            if self._warm_up and call != previous:
                if call.reset:
                    call.reset()
                call.run()
            lead = leads.get(call, 1)
            while not self._queued_in_time(call, lead, start, end, stream) and lead < _MAX_LEAD:
                lead = min(_MAX_LEAD, 2 * lead)
            leads[call], previous = max(1, lead - 1), call
        self.synchronize()
        return [start.elapsed_time(end) for start, end in events]

    def synchronize(self) -> None:
        torch.cuda.synchronize()

    def _queued_in_time(self, call: TimedCall, lead: int, start: Any, end: Any, stream: Any) -> bool:
        if call.reset:
            call.reset()
        for _ in range(lead):
            self._delay()
        start.record(stream)
        call.run()
        end.record(stream)
        return not start.query()


class FlushedEvents(_Events):
    method: ClassVar[dict[str, str]] = {"statistic": "median", "cache": "flushed", "launch": "eager"}

    def __init__(self, device: Any) -> None:
        l2_bytes = getattr(torch.cuda.get_device_properties(device), "L2_cache_size", 0)
        filler = torch.empty(max(_FLUSH_BYTES, 2 * l2_bytes) // 4, dtype=torch.int32, device=device)
        super().__init__(filler.zero_, warm_up=False)


class WarmEvents(_Events):
    """Each sample follows a call of the same config, and its delay touches no memory."""

    method: ClassVar[dict[str, str]] = {"statistic": "median", "cache": "warm", "launch": "eager"}

    def __init__(self) -> None:
        super().__init__(lambda: torch.cuda._sleep(_SPIN_CYCLES), warm_up=True)
