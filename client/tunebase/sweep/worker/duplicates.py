"""Finds configs that do the very same work on the GPU, so that one timing serves for all of them.

Equal binaries only raise the suspicion, at no cost. It is settled by a rehearsal of both calls, in which no
kernel is launched: they must run the same lines of Python, make the same tensors, and launch with the same
grids, arguments and options. A call that does anything else is never taken for another's twin.
"""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch
import triton

from tunebase._tuning.measure.tensors import address

_MAX_STEPS = 10_000
# They compute nothing from a tensor's contents, which in a rehearsal no kernel has written.
_PLAIN_TORCH = frozenset(
    {"empty", "empty_like", "empty_strided", "new_empty", "zeros", "zeros_like", "new_zeros", "zero_"}
    | {"__get__", "size", "stride", "numel", "dim", "element_size", "is_contiguous", "__len__"}
    | {"view", "reshape", "flatten", "contiguous", "t", "transpose", "permute", "squeeze", "unsqueeze"}
)
_PLAIN_MODULES = ("builtins", "math", "_operator")
_PLAIN_OWNERS = (dict, list, tuple, set, str, int, float)
_PLAIN_VALUES = (type(None), bool, int, float, str, torch.dtype, torch.device, torch.layout)
# What a binary was compiled with, as against how it is launched.
_COMPILE_ONLY = ("hash", "num_stages")


class Twins:
    """The timed configs of one key, in one process."""

    def __init__(self) -> None:
        self._timed: dict[tuple[bytes, ...], list[tuple[int, Callable[[], Any]]]] = {}
        self._scripts: dict[int, list[Any] | None] = {}

    def add(self, candidate: int, binaries: list[Any], run: Callable[[], Any]) -> None:
        if binaries:
            self._timed.setdefault(_machine_code(binaries), []).append((candidate, run))

    def original_of(self, candidate: int, binaries: list[Any], run: Callable[[], Any]) -> int | None:
        for other, other_run in self._timed.get(_machine_code(binaries), []):
            theirs = self._script(other, other_run)
            if other != candidate and theirs is not None and theirs == self._script(candidate, run):
                return other
        return None

    def _script(self, candidate: int, run: Callable[[], Any]) -> list[Any] | None:
        if candidate not in self._scripts:
            self._scripts[candidate] = _Rehearsal().script_of(run)
        return self._scripts[candidate]


def _machine_code(binaries: list[Any]) -> tuple[bytes, ...]:
    return tuple(binary.kernel for binary in binaries)


class _OtherWork(BaseException):
    """Not an Exception, so that it passes the handlers of the code under test."""


class _Rehearsal(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self._steps: list[Any] = []
        self._is_watching = False
        self._is_spoilt = False
        self._launch = triton.JITFunction.run
        self._memory: dict[int, int | str] = {}
        self._kept: list[Any] = []  # so that no address is used twice

    def script_of(self, run: Callable[[], Any]) -> list[Any] | None:
        """All that the call does, or None if that cannot be told."""
        tracer, profiler = sys.gettrace(), sys.getprofile()
        triton.JITFunction.run = lambda kernel, *args, **kwargs: self._aside(
            self._note_launch, kernel, args, kwargs
        )
        try:
            with self:
                sys.settrace(self._note_line)
                sys.setprofile(self._screen_native_call)
                self._is_watching = True
                try:
                    run()
                finally:
                    self._is_watching = False
                    sys.setprofile(profiler)
                    sys.settrace(tracer)
        except (Exception, _OtherWork):
            return None
        finally:
            triton.JITFunction.run = self._launch
            self._kept.clear()
        return None if self._is_spoilt else self._steps

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if not self._is_watching:
            return function(*args, **(kwargs or {}))
        return self._aside(self._note_torch_call, function, args, kwargs or {})

    def _aside(self, note: Callable[..., Any], *arguments: Any) -> Any:
        self._is_watching = False
        try:
            return note(*arguments)
        except BaseException:
            self._is_spoilt = True
            raise
        finally:
            self._is_watching = True

    def _note_line(self, frame: FrameType, event: str, value: Any) -> Any:
        if not self._is_watching or frame.f_globals is globals():
            return None
        self._steps.append((frame.f_code, frame.f_lineno))
        if len(self._steps) > _MAX_STEPS:
            self._is_spoilt = True
            raise _OtherWork
        return self._note_line

    def _screen_native_call(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call" and self._is_watching and not _is_plain(function):
            self._is_spoilt = True
            raise _OtherWork

    def _note_torch_call(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        if getattr(function, "__name__", None) not in _PLAIN_TORCH:
            raise _OtherWork
        self._steps.append((function.__name__, self._described([args, list(kwargs.items())])))
        value = function(*args, **kwargs)
        if isinstance(value, dict):  # an array interface, through which another library gets at the memory
            raise _OtherWork
        if isinstance(value, torch.Tensor):
            self._kept.append(value)
            self._memory.setdefault(address(value), f"allocation {len(self._memory)}")
        return value

    def _note_launch(self, kernel: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if kernel.pre_run_hooks or kwargs["warmup"]:
            raise _OtherWork
        binary = self._launch(kernel, *args, **kwargs | {"warmup": True})
        given = {name: value for name, value in kwargs.items() if name in kernel.arg_names}
        bound = kernel.signature.bind(*args, **given)
        bound.apply_defaults()
        grid = kwargs["grid"](dict(bound.arguments)) if callable(kwargs["grid"]) else kwargs["grid"]
        # A constexpr is in the binary, if it has any effect.
        passed = [bound.arguments[each.name] for each in kernel.params if not each.is_constexpr]
        options = {
            name: value for name, value in binary.metadata._asdict().items() if name not in _COMPILE_ONLY
        }
        self._steps.append((binary.kernel, options, self._described([grid, passed])))
        return binary

    def _described(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            memory = self._memory.setdefault(address(value), address(value))
            return memory, value.storage_offset(), value.dtype, tuple(value.shape), value.stride()
        if isinstance(value, tuple | list):
            return [self._described(item) for item in value]
        if isinstance(value, _PLAIN_VALUES):
            return repr(value)
        raise _OtherWork


def _is_plain(function: Any) -> bool:
    """Whether this compiled function is known to give the GPU no work that the rehearsal would miss."""
    owner, module = getattr(function, "__self__", None), getattr(function, "__module__", None)
    if isinstance(owner, torch.Tensor) or module == "torch":
        return function.__name__ in _PLAIN_TORCH
    return module in _PLAIN_MODULES or isinstance(owner, _PLAIN_OWNERS)
