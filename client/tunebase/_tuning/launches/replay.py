"""Repeats a saved launch with any config, in a process that knows nothing of the program.

Every kind of kernel is launched through `triton.jit`, where a sweep's compile pool can intercept it.
"""

import functools
import os
import pickle
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
import triton

from tunebase._model.errors import TunebaseError
from tunebase._tuning.launches.call import InductorCall, KernelCall
from tunebase._tuning.launches.folder import SavedLaunch
from tunebase._tuning.launches.host_code import HostCode, TensorUnpickler
from tunebase._tuning.launches.writing import python_version
from tunebase._tuning.measure.tensors import leaves


class Replay:
    """Making one runs code from the folder. It holds no tensor."""

    def __init__(self, saved: SavedLaunch) -> None:
        if saved.python != python_version():
            raise TunebaseError(
                f"{saved.path} was saved by Python {saved.python}, whose code {python_version()} cannot run. "
                f"Sweep it with Python {saved.python}."
            )
        self.saved = saved
        with self._loading():
            self.kernel = pickle.loads(saved.read("kernel"))
        self._host_code = HostCode(bytes(saved.read("call")))
        self._tensor_places: list[int] | None = None
        self._grids: dict[str, tuple[int, ...]] = {}

    def inputs(self, device: Any) -> tuple[Any, ...]:
        """The kernel's arguments, in new memory, with the values that they had before the launch."""
        with self._loading():
            layout = pickle.loads(self.saved.read("layout"))
        tensors = layout.tensors(self.saved.read("memory"), device)
        with self._loading():
            inputs = tuple(TensorUnpickler(bytes(self.saved.read("arguments")), tensors.__getitem__).load())
            call: KernelCall = self._host_code.for_arguments(inputs)
        if call.inductor and isinstance(self.kernel, triton.JITFunction):
            self.kernel._pack_args = functools.partial(_as_inductor_states, call.inductor)
        # For the descriptors that a kernel makes itself.
        triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device=device))
        if self.saved.kind != "inductor":
            _set_precision((self.saved.specialization or {}).get("fp32 precision"))
        return inputs

    def run(self, config: Mapping[str, Any], *inputs: Any) -> list[Any]:
        """Launches once, and returns the tensors that the kernel may write."""
        call: KernelCall = self._host_code.for_arguments(inputs)
        own = call.config_for(config)
        given = dict(zip(call.names, inputs, strict=True))
        if call.inductor:
            return self._run_generated(call.inductor, own.values, given)
        arguments = given | own.values
        if own.pre_hook:
            own.pre_hook(dict(arguments))
        for name, heuristic in call.heuristics:
            arguments[name] = heuristic(arguments | {"grid": call.grid, "warmup": False})
        self.kernel.run(grid=call.grid, warmup=False, **arguments)
        if self._tensor_places is None:  # This call is timed, so the other arguments are looked at only once.
            self._tensor_places = [place for place, each in enumerate(inputs) if _tensors_in([each])]
        return _tensors_in([inputs[place] for place in self._tensor_places])

    def _run_generated(self, call: InductorCall, config: dict[str, Any], given: dict[str, Any]) -> list[Any]:
        if (label := repr(config)) not in self._grids:
            from torch._inductor.runtime.triton_heuristics import GridExpr

            self._grids[label] = GridExpr.from_meta(call.meta, config).eval_slow(given)
        # Some of the given values only size the grid.
        arguments = {name: value for name, value in given.items() if name in self.kernel.arg_names}
        self.kernel.run(grid=self._grids[label], warmup=False, **arguments | config)
        return [given[name] for name in call.outputs]

    @contextmanager
    def _loading(self) -> Iterator[None]:
        try:
            yield
        except TunebaseError:
            raise
        except Exception as error:
            raise TunebaseError(
                f"Cannot load {self.saved.path} ({type(error).__name__}: {error}). "
                "Sweep it with the versions of torch and Triton that saved it."
            ) from error


def _as_inductor_states(
    call: InductorCall, backend: Any, kwargs: dict[str, Any], arguments: dict[str, Any], *_: Any, **__: Any
) -> tuple[Any, ...]:
    """In place of `JITFunction._pack_args`, so that what is timed is the code that Inductor would compile."""
    signature = {name: call.signature.get(name, "constexpr") for name in arguments}
    constants = {
        (place,): value
        for place, (name, value) in enumerate(arguments.items())
        if signature[name] == "constexpr"
    }
    return backend.parse_options(kwargs | call.options), signature, constants, call.attributes


def _set_precision(precision: str | None) -> None:
    if precision:
        os.environ["TRITON_F32_DEFAULT"] = precision
    else:
        os.environ.pop("TRITON_F32_DEFAULT", None)


def _tensors_in(inputs: Sequence[Any]) -> list[Any]:
    found = (
        leaf if isinstance(leaf, torch.Tensor) else getattr(leaf, "base", None) for leaf in leaves(inputs)
    )
    return list({id(each): each for each in found if isinstance(each, torch.Tensor)}.values())
