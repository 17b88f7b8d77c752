"""Clocks for a sequence of calls: GPU events behind a flushed L2, or the wall clock on a CPU."""

import time
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import torch

# The size that Triton's do_bench clears, so that the two give comparable figures.
_FLUSH_BYTES = 256 * 2**20
# A call that waits for the GPU itself is never in time. Past this many flushes its host time counts.
_MAX_LEAD = 16


class Call(NamedTuple):
    run: Callable[[], object]
    reset: Callable[[], None] | None  # puts back the inputs that `run` changes


class Timer(Protocol):
    method: ClassVar[dict[str, str]]

    def time(self, calls: Sequence[Call]) -> list[float]:
        """One sample of each call, in milliseconds."""

    def synchronize(self) -> None:
        """Wait for the device. Raises if a kernel has left it unusable."""


class WallClock:
    method: ClassVar[dict[str, str]] = {"statistic": "median", "cache": "warm", "launch": "eager"}

    def time(self, calls: Sequence[Call]) -> list[float]:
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


class FlushedEvents:
    """Queues all the calls and waits once.

    The host queues a call while the GPU is still flushing, which keeps Python's launch overhead out of the
    sample. If the GPU got there first the sample is taken again, behind more flushes.
    """

    method: ClassVar[dict[str, str]] = {"statistic": "median", "cache": "flushed", "launch": "eager"}

    def __init__(self, device: Any) -> None:
        l2_bytes = getattr(torch.cuda.get_device_properties(device), "L2_cache_size", 0)
        self._flush = torch.empty(
            max(_FLUSH_BYTES, 2 * l2_bytes) // 4, dtype=torch.int32, device=device
        ).zero_
        self._events: list[tuple[Any, Any]] = []

    def time(self, calls: Sequence[Call]) -> list[float]:
        while len(self._events) < len(calls):
            self._events.append((torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)))
        events = self._events[: len(calls)]
        stream = torch.cuda.current_stream()
        leads: dict[Call, int] = {}
        self._flush()  # the queue is empty, so the first call needs a longer start
        for call, (start, end) in zip(calls, events, strict=True):
            lead = leads.get(call, 1)
            while not self._queued_in_time(call, lead, start, end, stream) and lead < _MAX_LEAD:
                lead = min(_MAX_LEAD, 2 * lead)
            leads[call] = max(1, lead - 1)
        self.synchronize()
        return [start.elapsed_time(end) for start, end in events]

    def synchronize(self) -> None:
        torch.cuda.synchronize()

    def _queued_in_time(self, call: Call, lead: int, start: Any, end: Any, stream: Any) -> bool:
        if call.reset:
            call.reset()
        for _ in range(lead):
            self._flush()
        start.record(stream)
        call.run()
        end.record(stream)
        return not start.query()
