"""Finds the tensors in arguments and outputs, and keeps old values out of new memory."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

_ALLOCATORS = frozenset(
    {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"}
)
_INTEGER_POISON = 0x5A


def leaves(value: Any) -> Iterator[Any]:
    """The members of nested tuples, lists and dicts."""
    if isinstance(value, Mapping):
        value = [value[name] for name in sorted(value, key=str)]
    if isinstance(value, tuple | list):
        for item in value:
            yield from leaves(item)
    elif value is not None:
        yield value


def memory_of(value: Any) -> dict[int, Any]:
    """The storage behind each dense tensor or tensor descriptor, as flat integers, by its address."""
    found = {}
    for leaf in leaves(value):
        tensor = leaf if isinstance(leaf, torch.Tensor) else getattr(leaf, "base", None)
        if isinstance(tensor, torch.Tensor) and tensor.layout == torch.strided:
            storage = tensor.untyped_storage()
            dtype = torch.uint8 if storage.nbytes() % 8 else torch.int64
            if storage.nbytes():
                found[storage.data_ptr()] = torch.empty(0, dtype=dtype, device=tensor.device).set_(storage)
    return found


def address(tensor: Any) -> int:
    return int(tensor.untyped_storage().data_ptr())


def poison(tensor: Any) -> None:
    """Fill with what no kernel should produce."""
    inexact = tensor.is_floating_point() or tensor.is_complex()
    try:
        tensor.detach().fill_(math.nan if inexact else _INTEGER_POISON)
    except RuntimeError:  # a packed dtype that torch cannot fill; all ones is NaN where there is one
        if tensor.layout == torch.strided:
            tensor.untyped_storage().fill_(0xFF)


class PoisonedAllocations(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Poisons what `torch.empty` and its kin return, which is often the last config's right answer."""

    def __init__(self) -> None:
        super().__init__()
        self.addresses: set[int] = set()

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        value = function(*args, **(kwargs or {}))
        allocates = getattr(function, "__name__", None) in _ALLOCATORS and not torch.compiler.is_compiling()
        if allocates and value.layout == torch.strided and not value.is_meta:
            poison(value)
            self.addresses.add(address(value))
        return value
