"""Pickles the Python code around a launch: its grid function, heuristics and pre-hooks.

Such a closure may hold a whole model. Of an object it keeps the attributes that the code mentions, and of a
large tensor only the layout. A tensor that is also an argument of the kernel is saved as that argument.
"""

import enum
import functools
import io
import numbers
import pickle
import sys
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import torch

from tunebase._tuning.compile import by_value

_SMALL_TENSOR = 4096  # elements, such as the lengths of a batch's sequences
# An object that has one of these is used through more than its attributes.
_PROTOCOLS = ("__call__", "__getitem__", "__len__", "__index__", "__add__", "__fspath__")
_NEVER_CUT = (type, ModuleType, FunctionType, enum.Enum, numbers.Number)


def dumps(value: Any, arguments: Sequence[Any]) -> bytes:
    places = {id(each): place for place, each in enumerate(arguments) if isinstance(each, torch.Tensor)}
    return by_value.dumps(value, functools.partial(_HostPickler, places))


class HostCode:
    """The loaded code. It does not keep the arguments alive, and is loaded again for others."""

    def __init__(self, pickled: bytes) -> None:
        self._pickled = pickled
        self._value: Any = None
        self._used: list[tuple[int, weakref.ref[Any]]] = []

    def for_arguments(self, arguments: Sequence[Any]) -> Any:
        def argument(place: int) -> Any:
            self._used.append((place, weakref.ref(arguments[place])))
            return weakref.proxy(arguments[place])

        if self._value is None or any(used() is not arguments[place] for place, used in self._used):
            self._used = []
            self._value = TensorUnpickler(self._pickled, argument).load()
        return self._value


class TensorUnpickler(pickle.Unpickler):
    """For a pickle that refers to its tensors by number."""

    def __init__(self, pickled: bytes, tensor_at: Callable[[int], Any]) -> None:
        super().__init__(io.BytesIO(pickled))
        self._tensor_at = tensor_at

    def persistent_load(self, number: int) -> Any:
        return self._tensor_at(number)


class _HostPickler(by_value.KernelPickler):
    def __init__(self, places: dict[int, int], file: io.BytesIO, names: set[str]) -> None:
        super().__init__(file, names)
        self._places = places

    def persistent_id(self, value: Any) -> int | None:
        return self._places.get(id(value))

    def is_importable(self, module: str) -> bool:
        is_installed = getattr(sys.modules.get(module), "__spec__", True)
        is_common = module.partition(".")[0] in ("torch", "numpy") and bool(is_installed)
        return is_common or super().is_importable(module)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            values = value.tolist() if value.numel() <= _SMALL_TENSOR and not value.is_meta else None
            return _tensor, (tuple(value.shape), value.stride(), value.dtype, values)
        if isinstance(value, functools._lru_cache_wrapper):  # Pickle would import it by name.
            return functools.cache, (value.__wrapped__,)
        if isinstance(value, torch.nn.ModuleList | torch.nn.Sequential | torch.nn.ParameterList):
            return list, (), None, iter(list(value))
        if isinstance(value, torch.nn.ModuleDict | torch.nn.ParameterDict):
            return dict, (), None, None, iter(list(value.items()))
        if self._is_cut_down(value):
            return SimpleNamespace, (), self._mentioned(value)
        return super().reducer_override(value)

    def _is_cut_down(self, value: Any) -> bool:
        if isinstance(value, torch.nn.Module | torch.autograd.function.FunctionCtx | SimpleNamespace):
            return True
        if isinstance(value, _NEVER_CUT) or self.is_importable(type(value).__module__):
            return False
        return not any(hasattr(type(value), name) for name in _PROTOCOLS)

    def _mentioned(self, value: Any) -> dict[str, Any]:
        members = {}
        for name in sorted(self.cut()):
            with suppress(Exception):  # It has no such attribute, or a property fails.
                if not name.startswith("__"):
                    members[name] = getattr(value, name)
        return members


def _tensor(shape: tuple[int, ...], strides: tuple[int, ...], dtype: Any, values: Any) -> Any:
    if values is None:
        return torch.empty_strided(shape, strides, dtype=dtype, device="meta")
    return torch.tensor(values, dtype=dtype, device="cpu").reshape(shape)
