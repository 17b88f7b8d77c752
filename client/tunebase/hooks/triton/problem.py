"""What a `triton.autotune` search, or a launch of a kernel with no tuner, is about."""

import inspect
import os
import sys
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tunebase._host.revision import Revision, RevisionFinder
from tunebase._model.identity import text_hash
from tunebase._model.records import JsonObject
from tunebase._model.storable import storable
from tunebase._tuners.specialization import of_arguments
from tunebase._tuners.triton_text import without_defaults
from tunebase._tuning.launches.signature import parameters_of, python_function
from tunebase.hooks.core.environment import FLUSHED_MEDIAN, TunerEnvironment, environment
from tunebase.hooks.core.problem import TunerProblem

LAUNCH_OPTIONS = (
    "num_warps",
    "num_stages",
    "num_ctas",
    "maxnreg",
    "waves_per_eu",
    "matrix_instr_nonkdim",
    "kpack",
)

_revisions: "weakref.WeakKeyDictionary[Any, Revision]" = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class TritonProblem(TunerProblem):
    revision: Revision
    arguments: JsonObject  # every argument as plain data, for the run's facts


def problem_of(tuner: Any, keywords: Mapping[str, Any]) -> TritonProblem:
    arguments = arguments_of(tuner, keywords)
    return _problem(tuner, arguments, key_of(tuner, arguments), {})


def plain_problem(kernel: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> TritonProblem:
    """For a `triton.jit` function with no tuner, from what its `run` is given. Its key is only the dtypes."""
    given = dict(zip(kernel.arg_names, args, strict=False)) | dict(kwargs)
    arguments = {name: given[name] for name in kernel.arg_names if name in given}
    passed = {f"passed {name}": value for name, value in plain_choice(kernel, args, kwargs).items()}
    return _problem(kernel, arguments, _with_dtypes({}, arguments), passed)


def plain_choice(kernel: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> JsonObject:
    """The config of such a launch: the options that the caller passed, and Triton's defaults."""
    is_rocm = getattr(getattr(sys.modules.get("torch"), "version", None), "hip", None)
    passed = without_defaults({name: described(kwargs.get(name)) for name in LAUNCH_OPTIONS})
    defaults = {"num_warps": 4, "num_stages": 2 if is_rocm else 3}
    # Triton takes a parameter of such a name as an argument, and as the option only if it is a keyword.
    return {name: value for name, value in defaults.items() if name not in kernel.arg_names} | passed


def plain_constants(kernel: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> JsonObject:
    """Its `tl.constexpr` arguments, which a wider config may override."""
    given = dict(zip(kernel.arg_names, args, strict=False)) | dict(kwargs)
    parameters = parameters_of(python_function(kernel))
    return {
        name: described(given.get(name, default)) for name, default, is_constant in parameters if is_constant
    }


def _problem(tuner: Any, arguments: Mapping[str, Any], key: JsonObject, more: JsonObject) -> TritonProblem:
    revision = revision_of(tuner)
    plain = {name: described(value) for name, value in arguments.items()}
    specialization = of_arguments(key, storable(plain)) | _compiled_in(tuner, arguments, key) | more
    where = _environment_of(tuner, arguments)
    return TritonProblem(
        python_function(tuner).__name__, revision.hash, key, specialization or None, where, revision, plain
    )


def values_of(config: Any) -> JsonObject:
    return without_defaults({name: described(value) for name, value in config.all_kwargs().items()})


def revision_of(tuner: Any) -> Revision:
    """A sweep that launches this kernel finds the same revision."""
    function = python_function(tuner)
    if function not in _revisions:
        revision = RevisionFinder(jit_function(tuner), None).revision()
        if revision.hash is None or str(function.__module__).partition(".")[0] in ("torch", "triton"):
            revision = _revision_of_text(tuner)
        _revisions[function] = revision
    return _revisions[function]


def arguments_of(tuner: Any, keywords: Mapping[str, Any]) -> dict[str, Any]:
    given = {**tuner.nargs, **keywords}
    return {name: given[name] for name in tuner.arg_names if name in given}


def key_of(tuner: Any, arguments: Mapping[str, Any]) -> JsonObject:
    """Triton's own key, with names: the arguments that `key=` lists, and the dtype of each tensor."""
    return _with_dtypes(
        {name: described(arguments[name]) for name in tuner.keys if name in arguments}, arguments
    )


def _with_dtypes(key: JsonObject, arguments: Mapping[str, Any]) -> JsonObject:
    dtypes = [str(value.dtype) for value in arguments.values() if hasattr(value, "dtype")]
    return key | {"tensor dtypes" if "dtypes" in key else "dtypes": dtypes} if dtypes else key


def _compiled_in(tuner: Any, arguments: Mapping[str, Any], key: JsonObject) -> JsonObject:
    """What the kernel is compiled for, and neither the key nor the rounded arguments tell.

    A space keeps these names apart from those of arguments.
    """
    parameters = inspect.signature(python_function(tuner)).parameters
    members: JsonObject = {}
    for name, value in arguments.items():
        is_constant = "constexpr" in f"{parameters[name].annotation} {type(value).__name__}"
        if is_constant and name not in key and _has_numbers(plain := described(value)):
            members[f"exact {name}"] = plain
        elif types := _inner_dtypes(value, is_top=True):
            members[f"dtype of {name}"] = types
    if precision := os.environ.get("TRITON_F32_DEFAULT"):
        members["fp32 precision"] = precision
    return members


def _has_numbers(value: Any) -> bool:
    """Whether rounding may hide a difference."""
    return any(map(_has_numbers, value)) if isinstance(value, list) else type(value) in (int, float)


def _inner_dtypes(value: Any, *, is_top: bool = False) -> Any:
    """The dtypes that Triton's key misses: those of tensor descriptors, and of tensors in tuples."""
    if isinstance(value, list | tuple):
        return [types for item in value if (types := _inner_dtypes(item))]
    if hasattr(value, "block_shape"):
        return str(value.base.dtype)
    return str(value.dtype) if hasattr(value, "data_ptr") and not is_top else None


def _environment_of(tuner: Any, arguments: Mapping[str, Any]) -> TunerEnvironment:
    """The timing method is unknown if the kernel brings its own benchmarker."""
    timing = FLUSHED_MEDIAN if getattr(tuner, "_do_bench", None) is None else None
    is_interpreted = type(jit_function(tuner)).__name__ == "InterpretedFunction"
    kinds = [getattr(getattr(value, "device", None), "type", None) for value in arguments.values()]
    # Triton launches on the current device, wherever the tensors are, and can read pinned host memory.
    kind = next((kind for kind in kinds if kind not in (None, "cpu")), "cpu" if "cpu" in kinds else None)
    return environment(kind, timing, is_interpreted=is_interpreted)


def described(value: Any) -> Any:
    """An argument as it reads in any process: no addresses, and nothing that is on the GPU."""
    if type(value).__name__ == "constexpr":
        return described(value.value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return [described(item) for item in value]
    if hasattr(value, "shape") and (hasattr(value, "data_ptr") or hasattr(value, "block_shape")):
        return list(value.shape)
    if callable(value) and hasattr(value, "__name__"):
        return value.__name__
    return type(value).__name__ if " at 0x" in str(value) else value


def jit_function(tuner: Any) -> Any:
    function = tuner
    while not inspect.isfunction(function.fn):
        function = function.fn
    return function


def _revision_of_text(tuner: Any) -> Revision:
    """For a kernel of the toolchain, which the finder passes over, or one whose file is gone."""
    source = getattr(jit_function(tuner), "src", None)
    return Revision(source and text_hash(source), source, python_function(tuner).__code__.co_filename)
