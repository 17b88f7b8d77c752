"""All that is exact about a launch but its config. A config checked on one launch fits any with the same
signature.

`kernel` is a `triton.jit` function or a tuner around one, and `args` and `kwargs` are those of its `run`.
"""

import functools
import inspect
from collections.abc import Hashable, Mapping, Sequence
from types import FunctionType
from typing import Any

from tunebase._model.identity import text_hash

_ALIGNMENT = 16  # the only one that Triton specialises on


def launch_signature(kernel: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
    """A digest that is the same in every process."""
    return text_hash(repr(launch_form(kernel, args, kwargs)))


def launch_form(kernel: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Hashable:
    """What the signature is a digest of. It is cheap enough to make at every launch, and holds no tensor."""
    names, defaults, constant = _columns(python_function(kernel), len(args))
    values = (*args, *map(kwargs.get, names, defaults))
    grid = kwargs.get("grid")
    return (
        # A grid that is no function does not follow the config, so it is part of what was checked.
        None if grid is None or callable(grid) else tuple(grid),
        *[value if type(value) is int else _form(value, constant[at]) for at, value in enumerate(values)],
    )


def python_function(kernel: Any) -> FunctionType:
    """The function under a kernel's decorators."""
    while not isinstance(kernel, FunctionType):
        kernel = kernel.fn
    return kernel


@functools.lru_cache(maxsize=4096)
def parameters_of(function: FunctionType) -> tuple[tuple[str, Any, bool], ...]:
    """Each one's name, its default or None, and whether it is a `tl.constexpr`."""
    return tuple(
        (name, None if each.default is each.empty else each.default, "constexpr" in str(each.annotation))
        for name, each in inspect.signature(function).parameters.items()
    )


@functools.lru_cache(maxsize=4096)
def _columns(function: FunctionType, positional: int) -> tuple[list[str], list[Any], list[bool]]:
    """The names and defaults of the parameters after the positional ones, and which of all are constants."""
    parameters = parameters_of(function)
    later = parameters[positional:]
    return [each[0] for each in later], [each[1] for each in later], [each[2] for each in parameters]


def _form(value: Any, is_constant: bool) -> Hashable:
    if hasattr(value, "storage_offset"):  # a torch tensor
        return value.dtype, value.shape, value.stride(), value.data_ptr() % _ALIGNMENT
    if value is None or isinstance(value, (int, str)):
        return value
    if hasattr(value, "data_ptr"):
        strides = tuple(value.stride()) if hasattr(value, "stride") else None
        return str(value.dtype), tuple(getattr(value, "shape", ())), strides, value.data_ptr() % _ALIGNMENT
    if isinstance(value, float):  # A scale or a rate does not change which elements are touched.
        return repr(value) if is_constant else "float"
    if isinstance(value, list | tuple):
        return tuple([_form(item, is_constant) for item in value])
    if hasattr(value, "block_shape"):  # A config's pre-hook sets a descriptor's block shape.
        return _form(value.base, False), tuple(value.shape), tuple(value.strides)
    if type(value).__name__ == "constexpr":
        return _form(value.value, True)
    text = getattr(value, "__name__", None) or str(value)
    return type(value).__name__ if " at 0x" in text else text
