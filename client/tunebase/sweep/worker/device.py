"""What the timing process runs on: a GPU, or Triton's interpreter on the CPU."""

import functools
from dataclasses import dataclass
from typing import Any

import msgspec
import torch
import triton

from tunebase._host.detect import detect_versions, device_in_use
from tunebase._host.error_status import error_text
from tunebase._model.errors import TunebaseError
from tunebase._tuning.measure.graphs import GraphEvents
from tunebase._tuning.measure.sensors import GpuSensors
from tunebase._tuning.measure.timers import FlushedEvents, Timer, WallClock, WarmEvents
from tunebase.sweep.spec.spec import Target


@dataclass(frozen=True)
class TimingDevice:
    torch_device: Any
    target: Target
    timer: Timer
    sensors: GpuSensors


def open_device(timing: str | None = None) -> TimingDevice:
    """Open the visible GPU or the interpreter. A CPU uses the wall clock, whatever `timing` asks for."""
    if triton.knobs.runtime.interpret:
        _mend_loop_bounds()
        return TimingDevice(torch.device("cpu"), Target("interpreter"), WallClock(), GpuSensors(None))
    try:
        driver = triton.runtime.driver.active
        found = driver.get_current_target()
        limits = driver.utils.get_device_properties(driver.get_current_device())
        device = driver.get_active_torch_device()
        timer = WallClock() if device.type == "cpu" else _gpu_timer(timing, device)
    except Exception as error:
        raise TunebaseError(
            f"cannot use the GPU ({error_text(error)}); TRITON_INTERPRET=1 runs the sweep on the CPU"
        ) from None
    target = Target(found.backend, found.arch, found.warp_size, limits["max_shared_mem"])
    gpu = device_in_use()
    return TimingDevice(device, target, timer, GpuSensors(gpu.uuid if gpu else None))


def _gpu_timer(timing: str | None, device: Any) -> Timer:
    torch.cuda.init()
    if timing == "graph":
        return GraphEvents()
    return WarmEvents() if timing == "warm" else FlushedEvents(device)


def run_facts(device: TimingDevice) -> dict[str, Any]:
    """The environment, as keywords of `Recorder`. Found here so that the command needs no GPU context."""
    versions = detect_versions()
    if device.torch_device.type == "cpu":
        backend = device.target.backend
        found = {"name": f"CPU (Triton {backend if backend == 'interpreter' else f'{backend} driver'})"}
        versions = {name: version for name, version in versions.items() if name not in ("cuda", "rocm")}
    else:
        found = msgspec.to_builtins(device_in_use())
    return {"device": found, "versions": versions, "timing": device.timer.method}


def _mend_loop_bounds() -> None:
    """Triton 3.6's interpreter calls int() on a one-element array, which NumPy 2.4 refuses."""
    if not triton.__version__.startswith("3.6."):
        return
    from triton.runtime import interpreter

    patch = interpreter._patch_lang_tensor

    @functools.wraps(patch)
    def patch_and_mend(tensor: Any, scope: Any) -> None:
        patch(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda scalar: int(scalar.handle.data.item()))

    interpreter._patch_lang_tensor = patch_and_mend
