"""Finds arguments that hold addresses, as those of a grouped matrix product do.

Nothing tells how much memory such an address stands for, and in another process it points at nothing, or at
something else. So that launch is not saved.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from tunebase._tuning.measure.tensors import leaves

_CHECKED = 4096  # values of a tensor
_LOWEST_ADDRESS = 2**22


def argument_with_addresses(source: str, arguments: Mapping[str, Any]) -> str | None:
    """Both signs are needed: many kernels cast pointers, and uninitialised memory may hold addresses."""
    if "pointer_type" not in source and "pi32_t" not in source:
        return None
    lines = Path("/proc/self/maps").read_bytes().splitlines()
    mapped = [range(*(int(bound, 16) for bound in line.split()[0].split(b"-"))) for line in lines]
    if torch.cuda.is_initialized():
        mapped += [
            range(each["address"], each["address"] + each["total_size"])
            for each in torch.cuda.memory_snapshot()
        ]
    for name, argument in arguments.items():
        values = {value for leaf in leaves(argument) for value in _integers(leaf) if value >= _LOWEST_ADDRESS}
        if any(value in addresses for value in values for addresses in mapped):
            return name
    return None


def _integers(value: Any) -> list[int]:
    if isinstance(value, torch.Tensor) and value.dtype in (torch.int64, torch.uint64):
        return list(value.detach().flatten()[:_CHECKED].tolist())
    return [value] if type(value) is int else []
