"""Times a call as a CUDA graph that repeats it, which is what it costs in a captured model."""

import gc
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import torch

from tunebase._host.error_status import status_of
from tunebase._tuning.measure.timers import TimedCall, WarmEvents

# Starting a graph costs some microseconds, which its repeats share.
_GRAPH_MS = 0.3
_MAX_REPEATS = 32
_CALLS_KEPT = 64


class CaptureError(Exception):
    def __init__(self, reason: str) -> None:
        super().__init__(
            f"run cannot be captured in a CUDA graph. Use --timing warm, which needs no graph. {reason}"
        )


@dataclass
class _Captures:
    eager_ms: float
    graphs: dict[int, Any] = field(default_factory=dict)  # by their number of repeats


class GraphEvents:
    method: ClassVar[dict[str, str]] = {"statistic": "median", "cache": "warm", "launch": "graph"}

    def __init__(self) -> None:
        self._events = WarmEvents()
        self._stream = torch.cuda.Stream()  # the default stream cannot capture
        # A graph goes with its call, and so with the inputs whose addresses it holds.
        self._captures: WeakKeyDictionary[Callable[[], object], _Captures] = WeakKeyDictionary()
        self._capture_failed = False

    def time(self, calls: Sequence[TimedCall]) -> list[float]:
        distinct = list(dict.fromkeys(calls))
        self._forget_oldest({call.run for call in distinct})
        for call in distinct:
            if call.run not in self._captures:
                self._captures[call.run] = _Captures(self._warm_up(call))
        repeats = self._repeats(distinct)
        replays = {call: TimedCall(self._graph(call, repeats).replay, call.reset) for call in distinct}
        return [sample / repeats for sample in self._events.time([replays[call] for call in calls])]

    def synchronize(self) -> None:
        if self._capture_failed:
            raise RuntimeError("a capture failed, after which torch's allocator and generators are unsafe")
        self._events.synchronize()

    def _forget_oldest(self, needed: set[Callable[[], object]]) -> None:
        for run in list(self._captures)[:-_CALLS_KEPT]:
            if run not in needed:
                del self._captures[run]

    def _repeats(self, calls: list[TimedCall]) -> int:
        """How often a graph repeats its call. It is the same for all, so that start-up weighs equally."""
        if any(call.reset for call in calls):
            return 1  # restoring the inputs must stay outside the sample
        fastest = min(self._captures[call.run].eager_ms for call in calls)
        return max(1, int(_GRAPH_MS / max(fastest, _GRAPH_MS / _MAX_REPEATS)))

    def _warm_up(self, call: TimedCall) -> float:
        """Lets libraries make their workspaces for the capturing stream, and returns a rough latency.

        It also finds the usual obstacle, a wait for the GPU, while that does not yet cost the process.
        """
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            eager_ms = self._events.time([call])[0]
            if call.reset:
                call.reset()
            torch.cuda.set_sync_debug_mode("error")
            try:
                call.run()
            except RuntimeError as error:
                if "synchronizing" not in str(error):
                    raise
                raise CaptureError("It waits for the GPU, as .item() and .cpu() do.") from None
            finally:
                torch.cuda.set_sync_debug_mode("default")
        torch.cuda.synchronize()
        return eager_ms

    def _graph(self, call: TimedCall, repeats: int) -> Any:
        graphs = self._captures[call.run].graphs
        if repeats not in graphs:
            graphs[repeats] = self._capture(call.run, repeats)
        return graphs[repeats]

    def _capture(self, run: Callable[[], object], repeats: int) -> Any:
        # No output is kept and graphs replay one at a time, so all can share their memory.
        living = (graph for captures in self._captures.values() for graph in captures.graphs.values())
        sibling = next(living, None)
        if sibling is None:
            torch.cuda.empty_cache()  # the last key's pool, which cannot be freed during a capture
        graph = torch.cuda.CUDAGraph()
        with (
            _without_collection(),
            torch.cuda.stream(self._stream),
            warnings.catch_warnings(record=True) as warned,
        ):
            warnings.simplefilter("always")
            graph.capture_begin(pool=None if sibling is None else sibling.pool())
            try:
                for _ in range(repeats):
                    run()
                graph.capture_end()
            except Exception as error:
                self._capture_failed = True
                with suppress(Exception):
                    graph.capture_end()
                if status_of(error, "runtime_error") == "out_of_resources":
                    raise
                raise CaptureError(str(error).partition("\n")[0]) from None
        # An empty graph would be the fastest of all.
        if any("Graph is empty" in str(warning.message) for warning in warned):
            raise CaptureError("It queues nothing on the current stream.")
        return graph


@contextmanager
def _without_collection() -> Iterator[None]:
    """Destroying an old graph in the middle of a capture would fail the capture."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
