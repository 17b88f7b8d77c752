"""Reads other libraries' arrays as tensors: NumPy's, and those that offer DLPack, as CuPy's and JAX's do."""

import ctypes
import sys
from typing import Any

import torch


def is_numpy(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.ndarray | numpy.generic)


def is_array(value: Any) -> bool:
    """Whether it is a tensor, or another library's array or scalar of numbers."""
    if is_numpy(value):  # ml_dtypes adds bfloat16 and the 8-bit floats, under torch's names
        return value.dtype.kind in "biufc" or hasattr(torch, value.dtype.name)
    return hasattr(type(value), "__dlpack__")


def as_tensor(value: Any) -> Any:
    """The values of an array or a number. The tensor may share the array's memory."""
    if isinstance(value, torch.Tensor):
        return value
    if is_numpy(value):
        return _from_numpy(value)
    if not is_array(value):
        return torch.as_tensor(value)
    return torch.from_dlpack(value.copy() if _is_reversed(value) else value)


def storage_of(array: Any) -> Any:
    """The memory behind an array, which for a view is all that its owner has. None if it is not dense."""
    if isinstance(array, torch.Tensor):
        return array.untyped_storage() if array.layout == torch.strided else None
    array = owner_of(array)
    if not is_numpy(array):
        return as_tensor(array).untyped_storage()
    if not array.size or not isinstance(array, sys.modules["numpy"].ndarray):
        return None
    # By address, since torch takes no array that is read-only, reversed or of bfloat16.
    reaches = [(size - 1) * stride for size, stride in zip(array.shape, array.strides, strict=True)]
    start = array.ctypes.data + sum(reach for reach in reaches if reach < 0)
    memory: Any = (ctypes.c_uint8 * (sum(map(abs, reaches)) + array.itemsize)).from_address(start)
    memory.owner = array  # keeps it allocated
    return torch.frombuffer(memory, dtype=torch.uint8).untyped_storage()


def owner_of(array: Any) -> Any:
    """The array that a view of NumPy or CuPy was taken from."""
    while is_array(base := getattr(array, "base", None)):
        array = base
    return array


def _is_reversed(array: Any) -> bool:
    """torch has no negative strides."""
    return any(stride < 0 for stride in getattr(array, "strides", None) or ())


def _from_numpy(value: Any) -> Any:
    numpy = sys.modules["numpy"]
    dtype = value.dtype.newbyteorder("=") if not value.dtype.isnative else value.dtype
    if dtype.kind in "fc" and not hasattr(torch, dtype.name):  # long double
        dtype = numpy.dtype("float64" if dtype.kind == "f" else "complex128")
    copy = numpy.array(value, dtype, order="C")
    if dtype.type.__module__ == "numpy":
        return torch.from_numpy(copy.view(dtype.name))
    return torch.from_numpy(copy.view(f"i{dtype.itemsize}")).view(getattr(torch, dtype.name))
