"""The bookkeeping of graph timing, on a fake GPU. sweep/test_gpu_timing.py has the real one."""

import warnings
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch

from tunebase._tuning.measure.graphs import CaptureError, GraphEvents
from tunebase._tuning.measure.timers import TimedCall

GRAPH_START_MS = 0.008


@pytest.fixture
def gpu(monkeypatch):
    state = SimpleNamespace(now=0.0, capture=None, sync_mode="default")

    def launch(milliseconds):
        if state.capture is None:
            state.now += milliseconds
        else:
            state.capture.append(milliseconds)

    class Event:
        def record(self, stream):
            self.at = state.now

        def query(self):
            return False

        def elapsed_time(self, end):
            return end.at - self.at

    class Graph:
        def capture_begin(self, pool):
            state.capture = self.launches = []

        def capture_end(self):
            state.capture = None
            if not self.launches:
                warnings.warn("The CUDA Graph is empty.", stacklevel=1)

        def pool(self):
            return None

        def replay(self):
            launch(GRAPH_START_MS + sum(self.launches))

    fakes = dict.fromkeys(["Stream", "current_stream", "synchronize", "empty_cache"], lambda: None) | {
        "Event": lambda enable_timing: Event(),
        "CUDAGraph": Graph,
        "stream": nullcontext,
        "_sleep": lambda cycles: launch(0.1),
        "set_sync_debug_mode": lambda mode: setattr(state, "sync_mode", mode),
    }
    for name, fake in fakes.items():
        monkeypatch.setattr(torch.cuda, name, fake)
    state.launch = launch
    return state


def test_all_calls_bear_the_same_share_of_a_graphs_start(gpu):
    fast, slow = TimedCall(lambda: gpu.launch(0.07), None), TimedCall(lambda: gpu.launch(0.2), None)
    share = GRAPH_START_MS / 4
    assert GraphEvents().time([fast, slow, fast]) == pytest.approx([0.07 + share, 0.2 + share, 0.07 + share])


def test_restoring_inputs_is_not_part_of_a_sample(gpu):
    call = TimedCall(lambda: gpu.launch(0.01), lambda: gpu.launch(5))
    assert GraphEvents().time([call, call]) == pytest.approx([0.01 + GRAPH_START_MS] * 2)


def test_an_empty_graph_has_no_time(gpu):
    with pytest.raises(CaptureError, match="queues nothing"):
        GraphEvents().time([TimedCall(lambda: None, None)])


def test_only_a_failed_capture_costs_the_process(gpu):
    def waits():
        if gpu.sync_mode == "error":
            raise RuntimeError("called a synchronizing CUDA operation")

    def forbidden():
        if gpu.capture is not None:
            raise RuntimeError("operation not permitted when stream is capturing")

    timer = GraphEvents()
    with pytest.raises(CaptureError, match="waits for the GPU"):
        timer.time([TimedCall(waits, None)])
    timer.synchronize()
    assert gpu.sync_mode == "default"
    with pytest.raises(CaptureError, match="not permitted"):
        timer.time([TimedCall(forbidden, None)])
    with pytest.raises(RuntimeError, match="a capture failed"):
        timer.synchronize()
