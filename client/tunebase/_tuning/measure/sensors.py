"""What NVML says of a GPU: its clocks, temperature and throttling, and who else is using it."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tunebase._host.detect import visible_gpu_uuids

_MIN_INTERVAL_S = 0.1
# However slow the driver is to answer, reading takes at most this share of a sweep.
_MAX_SHARE = 0.005
# A driver that takes longer is not asked for a fresh reading: a key may take only half a second in all.
_PROMPT_S = 0.004
# Less than a CUDA context takes, and more than an idle GPU shows.
_IDLE_BYTES = 200 * 2**20
# NVML's bits, less those for an idle GPU and for clocks that someone chose.
_THROTTLES = {
    0x04: "power cap",
    0x08: "hardware slowdown",
    0x10: "sync boost",
    0x20: "thermal",
    0x40: "hardware thermal",
    0x80: "power brake",
}


def _open(uuid: str | None) -> tuple[Any, Any] | None:
    """The library and its handle of one GPU."""
    if uuid is None or not uuid.startswith("GPU-"):
        return None
    try:
        import pynvml

        pynvml.nvmlInit()
        return pynvml, pynvml.nvmlDeviceGetHandleByUUID(uuid)
    except Exception:  # no package, no driver, or a MIG slice
        return None


class GpuSensors:
    """Reads one GPU's state between timings, seldom enough to cost next to nothing."""

    def __init__(self, uuid: str | None) -> None:
        self._opened = _open(uuid)
        self._reading: dict[str, Any] = {}
        self._due = 0.0
        self._is_prompt = True

    def read(self, *, fresh: bool = False) -> dict[str, Any]:
        """The values that the driver gives. Configs timed in quick succession share a reading."""
        started = time.monotonic()
        if self._opened and ((fresh and self._is_prompt) or started >= self._due):
            self._reading = _ask(*self._opened)
            took_s = time.monotonic() - started
            self._is_prompt = took_s <= _PROMPT_S
            self._due = started + max(_MIN_INTERVAL_S, took_s / _MAX_SHARE)
        return self._reading


def _ask(nvml: Any, gpu: Any) -> dict[str, Any]:
    def throttles() -> list[str]:
        bits = nvml.nvmlDeviceGetCurrentClocksThrottleReasons(gpu)
        return [name for bit, name in _THROTTLES.items() if bits & bit]

    questions: dict[str, Callable[[], Any]] = {
        "sm_clock_mhz": lambda: nvml.nvmlDeviceGetClockInfo(gpu, nvml.NVML_CLOCK_SM),
        "memory_clock_mhz": lambda: nvml.nvmlDeviceGetClockInfo(gpu, nvml.NVML_CLOCK_MEM),
        "temperature_c": lambda: nvml.nvmlDeviceGetTemperature(gpu, nvml.NVML_TEMPERATURE_GPU),
        "throttled": throttles,
        "other_processes": lambda: _count_other_processes(nvml.nvmlDeviceGetComputeRunningProcesses(gpu)),
    }
    reading = {}
    for name, question in questions.items():
        with suppress(nvml.NVMLError, AttributeError):
            if (answer := question()) is not None:
                reading[name] = answer
    return reading


def _count_other_processes(processes: list[Any]) -> int | None:
    """Count the processes outside this session. None where NVML's PIDs are not this container's."""
    pids = {process.pid for process in processes}
    if os.getpid() not in pids:
        return None
    count = 0
    for pid in pids:
        with suppress(OSError):  # one of ours that was just ended
            count += os.getsid(pid) != os.getsid(0)
    return count


def gpus_in_use() -> list[str]:
    """The UUIDs of the visible GPUs that are taken. Call it before opening any of them."""
    return [uuid for uuid in visible_gpu_uuids() if (opened := _open(uuid)) and _is_taken(*opened)]


def _is_taken(nvml: Any, gpu: Any) -> bool:
    with suppress(nvml.NVMLError):
        if nvml.nvmlDeviceGetComputeRunningProcesses(gpu):
            return True
    # A container may be shown no processes but its own. Their memory still shows.
    with suppress(nvml.NVMLError, AttributeError, TypeError):
        return bool(nvml.nvmlDeviceGetMemoryInfo(gpu, version=nvml.nvmlMemory_v2).used > _IDLE_BYTES)
    return False
