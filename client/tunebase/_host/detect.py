"""Finds the host, GPU and versions without importing torch or creating a GPU context."""

import os
import re
import socket
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from tunebase._model.records import Device


class _NvidiaGpu(NamedTuple):
    name: str
    uuid: str
    arch: str
    driver: str
    is_partitioned: bool


def detect_host() -> str | None:
    return socket.gethostname() or None


def detect_versions(*, helion: bool = False) -> dict[str, str]:
    """Versions of the installed packages, read from their files without importing them.

    Helion belongs to the environment only where it is used.
    """
    torch = _assignments("torch", "version.py")
    versions = {
        "triton": _assignments("triton", "__init__.py").get("__version__"),
        "torch": torch.get("__version__"),
        "cuda": torch.get("cuda"),
        "rocm": torch.get("rocm") or torch.get("hip"),
        "helion": _distribution_version("helion") if helion else None,
    }
    return {name: version for name, version in versions.items() if version}


def detect_device() -> Device | None:
    """The GPU that this process uses, or as much as is true of every GPU that it could use."""
    return device_in_use() or _visible_device()


def device_in_use() -> Device | None:
    """Torch's current GPU, if torch has started using one."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    try:
        if cuda is None or not cuda.is_initialized():
            return None
        properties = cuda.get_device_properties(cuda.current_device())
    except (AttributeError, RuntimeError):
        return None
    uuid = str(getattr(properties, "uuid", "")) or None
    if sys.modules["torch"].version.hip:
        return Device(name=properties.name, uuid=uuid, arch=properties.gcnArchName.partition(":")[0])
    gpus = _nvidia_gpus()
    return Device(
        name=properties.name,
        uuid=uuid and f"GPU-{uuid}",
        arch=f"sm_{properties.major}{properties.minor}",
        driver=gpus[0].driver if gpus else None,
    )


def visible_gpu_uuids() -> list[str]:
    """The whole NVIDIA GPUs that this process could use; none if it is not certain which they are."""
    gpus, is_exact = _visible_gpus(_nvidia_gpus())
    return [gpu.uuid for gpu in gpus if is_exact and not gpu.is_partitioned]


def _visible_device() -> Device | None:
    gpus, is_exact = _visible_gpus(_nvidia_gpus())
    # A MIG slice has a name and a speed of its own, which only CUDA can tell.
    if len({gpu.name for gpu in gpus}) != 1 or any(gpu.is_partitioned for gpu in gpus):
        return None
    gpu = gpus[0]
    uuid = gpu.uuid if is_exact and len(gpus) == 1 else None
    return Device(name=gpu.name, uuid=uuid, arch=gpu.arch, driver=gpu.driver)


def _visible_gpus(gpus: tuple[_NvidiaGpu, ...]) -> tuple[list[_NvidiaGpu], bool]:
    """The GPUs that CUDA_VISIBLE_DEVICES leaves, and whether it is certain which they are."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        return list(gpus), True
    # By default CUDA numbers the fastest first, and so agrees with NVML only among equals.
    numbers_agree = os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID" or len({g.name for g in gpus}) == 1
    visible = []
    for entry in map(str.strip, listed.split(",")):
        if entry.isdecimal():
            matches = list(gpus[int(entry) : int(entry) + 1])
            if matches and not numbers_agree:
                return list(gpus), False
        else:
            matches = [gpu for gpu in gpus if entry.startswith("GPU-") and gpu.uuid.startswith(entry)]
        if len(matches) != 1:
            break  # CUDA, too, ignores everything from the first entry that names no GPU.
        visible += matches
    return visible, True


@cache
def _nvidia_gpus() -> tuple[_NvidiaGpu, ...]:
    try:
        return _ask_nvml()
    except ImportError:
        return _ask_nvidia_smi()


def _ask_nvml() -> tuple[_NvidiaGpu, ...]:
    import pynvml

    def is_partitioned(handle: object) -> bool:
        try:
            return bool(pynvml.nvmlDeviceGetMigMode(handle)[0])
        except pynvml.NVMLError:
            return False

    try:
        pynvml.nvmlInit()
        try:
            return tuple(
                _NvidiaGpu(
                    name=os.fsdecode(pynvml.nvmlDeviceGetName(handle)),  # bytes in older releases
                    uuid=os.fsdecode(pynvml.nvmlDeviceGetUUID(handle)),
                    arch="sm_{}{}".format(*pynvml.nvmlDeviceGetCudaComputeCapability(handle)),
                    driver=os.fsdecode(pynvml.nvmlSystemGetDriverVersion()),
                    is_partitioned=is_partitioned(handle),
                )
                for handle in map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
            )
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError:
        return ()


def _ask_nvidia_smi() -> tuple[_NvidiaGpu, ...]:
    query = "--query-gpu=name,uuid,compute_cap,driver_version,mig.mode.current"
    try:
        listing = subprocess.run(
            ["nvidia-smi", query, "--format=csv,noheader"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=10,
            check=True,
        ).stdout
        return tuple(
            _NvidiaGpu(name, uuid, f"sm_{capability.replace('.', '')}", driver, mig == "Enabled")
            for name, uuid, capability, driver, mig in (line.rsplit(", ", 4) for line in listing.splitlines())
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        return ()


def _assignments(package: str, file_name: str) -> dict[str, str]:
    """The top-level `name = "text"` lines of one file of an installed package."""
    try:
        spec = find_spec(package)
        if spec is None or spec.origin is None:
            return {}
        source = Path(spec.origin).with_name(file_name).read_text(encoding="utf-8")
    except (ImportError, OSError, ValueError):
        return {}
    return dict(re.findall(r"""^(\w+)(?::[^=\n]+)? *= *['"]([^'"\n]+)['"]""", source, re.MULTILINE))


def _distribution_version(name: str) -> str | None:
    from importlib import metadata

    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None
