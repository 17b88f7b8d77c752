"""How near a problem of the past is to the one that a job asks about."""

import functools
import math
import re
from collections.abc import Iterable
from typing import Any, Generic, NamedTuple, TypeVar

from tunebase._heuristic.picker import leaves
from tunebase._model.identity import device_identity, environment_versions
from tunebase._model.lookup import WinnersRequest
from tunebase._model.precedent import Precedent

P = TypeVar("P", bound=Precedent)

_GENERATED_KIND = re.compile(r"triton_(poi|red|per|spl)_")
_WORDS_FOR_A_BLOCK = re.compile("block|tile|chunk|split|size|dim|numel|[^a-z0-9]")
# Distances count doublings of a size.
_MOST_FOR_A_SIZE = 6.0
_FOR_OTHER_VALUES = 1.0
_FOR_OTHER_SOURCE = 0.25
_FARTHEST_OTHER_KERNEL = 5.0


class Differences(NamedTuple):
    """What differs besides the shape. These sort from the nearest kind of history to the farthest."""

    kernel: bool
    revision: bool
    device: bool
    versions: bool


class Neighbor(NamedTuple, Generic[P]):
    differences: Differences
    distance: float
    precedent: P


def kind_of(kernel: str) -> str | None:
    """The start of the names of Inductor's generated kernels that take the same parameters as this one."""
    match = _GENERATED_KIND.match(kernel)
    return match[0] if match else None


def neighbors(asked: WinnersRequest, precedents: Iterable[P]) -> list[Neighbor[P]]:
    """The nearest first, and otherwise in the order given."""
    kind, own = kind_of(asked.kernel), shape_values(asked)
    device = asked.device and device_identity(asked.device)
    versions = None if asked.versions is None else environment_versions(asked.versions)
    found = []
    for each in precedents:
        is_other_kernel = each.kernel != asked.kernel
        if is_other_kernel and not (kind and each.kernel.startswith(kind) and _has_near_hints(asked, each)):
            continue
        is_edited = each.kernel_hash != (asked.kernel_hash or None)
        differences = Differences(
            kernel=is_other_kernel,
            # A generated kernel has its sizes in its source, so each shape is a revision.
            revision=is_edited and not kind,
            device=bool(device) and device_identity(each.device or "") != device,
            versions=versions is not None and each.versions != versions,
        )
        distance = _distance(own, shape_values(each)) + _FOR_OTHER_SOURCE * is_edited
        found.append(Neighbor(differences, distance, each))
    return sorted(found, key=lambda each: each[:2])


def basis_of(asked: WinnersRequest, nearest: Neighbor[P]) -> str:
    """Completes "predicted from ..."."""
    differences, _, precedent = nearest
    if differences.kernel:
        return "other kernels"
    if differences.revision:
        return "another revision"
    if differences.device:
        return precedent.device or "an unknown GPU"
    if differences.versions:
        own = environment_versions(asked.versions or {})
        others = [f"{name} {each}" for name, each in precedent.versions.items() if own.get(name) != each]
        return " and ".join(others) or "other versions"
    return "other shapes" if nearest.distance else "its results so far"


def shape_values(problem: WinnersRequest | Precedent) -> dict[str, Any]:
    return leaves(problem.specialization or {}) | leaves(problem.key)


def is_size(value: Any) -> bool:
    return type(value) is int and value > 0


@functools.lru_cache(4096)
def is_block_of(parameter: str, size: str) -> bool:
    """Whether a parameter is named after a size, like BLOCK_M or BM after M, and XBLOCK after x."""
    block, stem = (_WORDS_FOR_A_BLOCK.sub("", name.lower()) for name in (parameter, size))
    return bool(stem) and block in (stem, f"b{stem}", f"t{stem}")


def _has_near_hints(asked: WinnersRequest, other: Precedent) -> bool:
    own, theirs = ({n: v for n, v in each.key.items() if is_size(v)} for each in (asked, other))
    return bool(own) and own.keys() == theirs.keys() and _distance(own, theirs) <= _FARTHEST_OTHER_KERNEL


def _distance(own: dict[str, Any], other: dict[str, Any]) -> float:
    """A member inside a list counts for less, as tensors' sizes and strides repeat the named sizes."""
    total = 0.0
    for path in own | other:
        one, two = own.get(path), other.get(path)
        if one != two:
            are_sizes = is_size(one) and is_size(two)
            gap = abs(math.log2(one or 1) - math.log2(two or 1)) if are_sizes else _FOR_OTHER_VALUES
            total += min(gap, _MOST_FOR_A_SIZE) ** 2 / 8 ** min(path.count("."), 2)
    return math.sqrt(total)
