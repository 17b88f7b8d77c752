"""One entry of `torch._inductor.config.autotune_lookup_table`, made with no torch.

Inductor compiles an entry's config unchecked, so every limit is checked here.
"""

import hashlib
import math
import re
from collections.abc import Mapping
from typing import Any

from tunebase._model.records import JsonObject
from tunebase._tuners.inductor_module import KernelModule

# Inductor's TRITON_MAX_BLOCK on NVIDIA GPUs, in the order of its size hints. It drops a mask where this
# divides the size, so a larger block would read and write out of bounds.
LARGEST_BLOCKS = {"z": 1024, "y": 1024, "x": 4096, "r0_": 65536, "r1_": 32768}
_MOST_ELEMENTS = 2**20  # of a Triton tensor
_HEURISTICS = ("pointwise", "reduction", "persistent_reduction", "split_scan")
_NAME = re.compile(r"^def [^(]+\(")
_CONSTANT_PARAMETER = re.compile(r"(\w+) *: *tl\.constexpr")


def size_hints(module: KernelModule, key: JsonObject) -> dict[str, int]:
    """As Inductor has them when it looks a kernel up. One source may serve several keys."""
    hints = {axis: key[axis] for axis in LARGEST_BLOCKS if type(key.get(axis)) is int}
    return hints | {"x": 1} if hints and module.meta.get("no_x_dim") else hints


def lookup_hash(module: KernelModule, hints: Mapping[str, int]) -> str:
    """What `generate_lookup_hash_from_source_code` gives."""
    return hashlib.sha256((str(hints) + _NAME.sub("(", module.function.strip())).encode()).hexdigest()


def why_never_served(module: KernelModule, hints: Mapping[str, int]) -> str | None:
    """Why the table can give this kernel no config, if so."""
    if module.heuristic not in _HEURISTICS or not hints or "_fused_" not in module.function:
        return "Inductor looks up only the fused kernels that it generates"
    if not all(name.endswith("BLOCK") for name in _tunables(module)):
        return "the table holds only blocks, warps and stages, and the kernel has other parameters"
    if module.meta.get("deterministic") and module.heuristic != "pointwise":
        return "another config would change the result of a deterministic reduction"
    return None


def is_within_limits(module: KernelModule, hints: Mapping[str, int], config: Mapping[str, Any]) -> bool:
    """Whether the config has just the kernel's parameters, at values that coordinate descent could reach."""
    meta = module.meta
    ranges = {name: _range_of_block(module, hints, name) for name in _tunables(module)}
    blocks = list(ranges)
    ranges["num_warps"] = 1, (meta.get("max_threads_per_block") or 1024) // (meta.get("warp_size") or 32)
    if config.keys() != {*ranges, "num_stages"} or not all(type(each) is int for each in config.values()):
        return False
    elements = math.prod(config[name] for name in blocks)
    if module.heuristic == "persistent_reduction":
        elements *= math.prod(hint for axis, hint in hints.items() if axis.startswith("r"))
    return (
        elements <= _MOST_ELEMENTS
        and 1 <= config["num_stages"] <= (16 if meta.get("native_matmul") else 1)
        and all(config[name].bit_count() == 1 for name in ranges)
        and all(least <= config[name] <= most for name, (least, most) in ranges.items())
    )


def _tunables(module: KernelModule) -> list[str]:
    return _CONSTANT_PARAMETER.findall(module.function.partition("\n")[0])


def _range_of_block(module: KernelModule, hints: Mapping[str, int], name: str) -> tuple[int, int]:
    meta, axis = module.meta, name.removesuffix("BLOCK").lower()
    least, most = meta.get("tma_min_block_sizes", {}).get(name, 1), hints.get(axis, 0)
    if module.heuristic == "split_scan" and axis.startswith("r"):
        least = max(least, meta.get("min_split_scan_rblock", 256))  # Its workspace is sized for this.
    if meta.get("native_matmul"):
        least, most = (1, 1) if axis == "z" else (max(least, 16), most)
    return least, min(max(most, least), LARGEST_BLOCKS.get(axis, 0))
