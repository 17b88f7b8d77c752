"""The environment of a tuner's timings, which is known before it takes any."""

import functools
import platform
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from tunebase._host.detect import detect_device, detect_versions, device_in_use

Facts = dict[str, str]

FLUSHED_MEDIAN: Facts = {"statistic": "median", "cache": "flushed", "launch": "eager"}
WARM_MEDIAN: Facts = {"statistic": "median", "cache": "warm", "launch": "eager"}
INTERPRETER = "CPU (Triton interpreter)"


class TunerEnvironment(NamedTuple):
    device: Facts | None
    versions: Facts
    timing: Facts | None


def environment(
    device: Any, timing: Facts | None, *, is_interpreted: bool = False, helion: bool = False
) -> TunerEnvironment:
    """`device` is a torch.device, its type's name, or None for the GPU that the process is using."""
    kind = "cpu" if is_interpreted else getattr(device, "type", device)
    versions = dict(_versions(helion))
    if kind == "cpu":
        versions = {name: version for name, version in versions.items() if name not in ("cuda", "rocm")}
        return TunerEnvironment({"name": INTERPRETER if is_interpreted else _cpu_name()}, versions, timing)
    index = None if isinstance(device, str) else getattr(device, "index", None)
    return TunerEnvironment(_accelerator(kind or "cuda", index), versions, timing)


@functools.cache
def _versions(helion: bool) -> Facts:
    return detect_versions(helion=helion)


def _accelerator(kind: str, index: int | None) -> Facts | None:
    torch: Any = sys.modules.get("torch")
    backend: Any = getattr(torch, kind, None)
    if kind != "cuda":
        return {"name": backend.get_device_name(index)} if hasattr(backend, "get_device_name") else None
    if backend is None or not backend.is_initialized():
        return _described(detect_device())
    return _gpu(backend.current_device() if index is None else index)


@functools.cache
def _gpu(index: int) -> Facts | None:
    with sys.modules["torch"].cuda.device(index):
        return _described(device_in_use())


def _described(device: Any) -> Facts | None:
    facts: Facts | None = msgspec.to_builtins(device)
    return facts


@functools.cache
def _cpu_name() -> str:
    model = None
    with suppress(OSError):
        model = re.search(r"^model name\s*:\s*(.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return f"CPU ({model[1].strip() if model else platform.machine()})"
