"""How many worker processes this host has room for, within the limits of a container or a batch job."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# A compiler and its assembler take about half of this for a large kernel.
_BYTES_A_WORKER = 2**30


def usable_cores(root: Path = Path("/")) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [
        *_cgroup_numbers(root, "", "cpu.max"),
        *_cgroup_numbers(root, "cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    return min([cores, *(math.ceil(quota / period) for quota, period in quotas if quota > 0)])


def usable_workers(root: Path = Path("/")) -> int:
    """One for each core, if that takes no more than half of the memory: the rest is the job's."""
    memory = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for controller, name in ("", "memory.max"), ("memory", "memory.limit_in_bytes"):
        memory += [limit for (limit,) in _cgroup_numbers(root, controller, name)]
    return max(1, min(usable_cores(root), min(memory) // 2 // _BYTES_A_WORKER))


def _cgroup_numbers(root: Path, controller: str, *names: str) -> Iterator[list[int]]:
    """From this process's control group and each one above it. Version 2 has no named controllers."""
    own = Path("/")
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            own = Path(path) if controller in controllers.split(",") else own
    for group in (own, *own.parents):
        folder = root / "sys/fs/cgroup" / controller / group.relative_to("/")
        with suppress(OSError, ValueError):  # The word "max" means no limit.
            yield [int(word) for name in names for word in (folder / name).read_text().split()]
