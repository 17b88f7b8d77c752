"""What a search of a `CachingAutotuner` is about. All of it is known before any timing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from tunebase._model.records import JsonObject
from tunebase._tuners.inductor import GeneratedKernel, kernel_of_tuner
from tunebase.hooks.core.environment import environment
from tunebase.hooks.core.problem import TunerProblem
from tunebase.hooks.inductor.outcome import plain, timing_on


def problem_of(tuner: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> TunerProblem:
    """A generated kernel is tuned once for its size hints. A user's has none, so its arguments count."""
    kernel = kernel_of_tuner(tuner)
    if tuner.heuristic_type.name == "USER_AUTOTUNE":
        constants = plain(tuner.triton_meta.get("constants", {}).items())
        kernel = replace(kernel, key=constants | described_arguments(tuner, arguments, keywords) | kernel.key)
    return problem_on(tuner.device_props.type, kernel)


def traits_of(tuner: Any) -> JsonObject:
    return kernel_of_tuner(tuner).traits


def problem_on(device_type: str, kernel: GeneratedKernel) -> TunerProblem:
    """It needs no specialisation: the source holds the constants, and the key the sizes and dtypes."""
    # With no index, as Inductor times on the current device.
    device = torch.device(device_type.replace("hip", "cuda"))
    return TunerProblem(kernel.name, kernel.hash, kernel.key, None, environment(device, timing_on(device)))


def described_arguments(tuner: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> JsonObject:
    """Whole numbers by name, and the tensors' layouts. Inductor does not pass what is constant."""
    constants = {parameter.name for parameter in tuner.fn.params if parameter.is_constexpr}
    names = [name for name in tuner.fn.arg_names if name not in constants]
    named = dict(zip(names, arguments, strict=False)) | dict(keywords)
    tensors = [value for value in named.values() if isinstance(value, torch.Tensor)]
    return {name: value for name, value in named.items() if isinstance(value, int)} | {
        "sizes": [list(tensor.size()) for tensor in tensors],
        "strides": [list(tensor.stride()) for tensor in tensors],
    }


def load_function(tuner: Any, reload: Callable[[], Any] | None = None) -> None:
    """A tuner from a worker or from the graph cache has only the function's text."""
    if tuner.fn.fn is None:
        tuner.fn = (reload or tuner._reload_kernel)().fn
