"""Finds the tensors and arrays in arguments and outputs, and keeps old values out of new memory."""

import functools
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

from tunebase._tuning.measure.arrays import as_tensor, is_array, is_numpy, owner_of, storage_of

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
    """The storage behind each dense tensor, array or tensor descriptor, as flat integers, by its address."""
    found: dict[int, Any] = {}
    for leaf in leaves(value):
        array = leaf if is_array(leaf) else getattr(leaf, "base", None)
        if is_array(array) and (storage := storage_of(array)) is not None:
            where, size = storage.data_ptr(), storage.nbytes()
            dtype = torch.uint8 if size % 8 or where % 8 else torch.int64
            if size > (found[where].nbytes if where in found else 0):  # two libraries may share memory
                found[where] = torch.empty(0, dtype=dtype, device=storage.device).set_(storage)
    return found


def address(array: Any) -> int | None:
    """Where its storage starts. A scalar of NumPy has none."""
    storage = storage_of(array)
    return None if storage is None else int(storage.data_ptr())


def poison(array: Any) -> None:
    """Fill with what no kernel should produce."""
    if isinstance(array, torch.Tensor):
        _poison_tensor(array)
    elif is_numpy(array) and not array.flags.writeable:
        if (owner := owner_of(array)).flags.writeable:  # else writing to it may be a segmentation fault
            poison(owner)
    elif hasattr(array, "fill"):  # NumPy, or CuPy on its own stream
        array.fill(_INTEGER_POISON if array.dtype.kind == "b" or "int" in array.dtype.name else math.nan)
    else:
        _poison_tensor(tensor := as_tensor(array))
        if tensor.is_cuda:  # its library may use another stream
            torch.cuda.synchronize()


def _poison_tensor(tensor: Any) -> None:
    inexact = tensor.is_floating_point() or tensor.is_complex()
    try:
        tensor.detach().fill_(math.nan if inexact else _INTEGER_POISON)
    except RuntimeError:  # a packed dtype that torch cannot fill; all ones is NaN where there is one
        if tensor.layout == torch.strided:
            tensor.untyped_storage().fill_(0xFF)


class PoisonedAllocations(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Poisons what `empty` and its kin return, which is often the last config's right answer.

    That covers torch, NumPy and CuPy.
    """

    def __init__(self) -> None:
        super().__init__()
        self.addresses: set[int | None] = set()
        self._replaced: list[tuple[Any, str, Callable[..., Any]]] = []

    def __enter__(self) -> "PoisonedAllocations":
        super().__enter__()
        # Numba knows NumPy's functions by their identity, and could not compile a call of a wrapper.
        libraries = ["cupy"] if "numba" in sys.modules else ["cupy", "numpy"]
        for library in filter(None, map(sys.modules.get, libraries)):
            for name in ("empty", "empty_like"):
                self._replaced.append((library, name, allocate := getattr(library, name)))
                setattr(library, name, self._poisoning(allocate))
        return self

    def __exit__(self, *exception: object) -> None:
        while self._replaced:
            setattr(*self._replaced.pop())
        super().__exit__(*exception)

    def _poisoning(self, allocate: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(allocate)
        def allocate_and_poison(*args: Any, **kwargs: Any) -> Any:
            array = allocate(*args, **kwargs)
            # A module that is imported meanwhile may keep this wrapper, which must not slow a timed call.
            if self._replaced and is_array(array) and (is_numpy(array) or array.dtype.kind in "biufc"):
                poison(array)
                self.addresses.add(array.ctypes.data if is_numpy(array) else array.data.ptr)
            return array

        return allocate_and_poison

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        value = function(*args, **(kwargs or {}))
        allocates = getattr(function, "__name__", None) in _ALLOCATORS and not torch.compiler.is_compiling()
        if allocates and value.layout == torch.strided and not value.is_meta:
            poison(value)
            self.addresses.add(address(value))
        return value
