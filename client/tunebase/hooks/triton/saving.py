"""Saves launches of autotuned kernels, and of the kernels with no tuner that the job names."""

import copy
import functools
from fnmatch import fnmatchcase
from functools import partial
from typing import TYPE_CHECKING, Any

from tunebase._model.records import JsonObject
from tunebase._model.storable import storable
from tunebase._tuning.launches.signature import launch_form, launch_signature
from tunebase.hooks.core import session
from tunebase.hooks.core.registry import Original
from tunebase.hooks.core.saving import CannotSaveError, LaunchParts, NewLaunch, launch_and_save
from tunebase.hooks.triton import problem as problems

if TYPE_CHECKING:
    from tunebase._tuning.launches.call import KernelCall, OwnConfig

_Arguments = tuple[Any, ...]
_Keywords = dict[str, Any]


def run_autotuned(original: Original, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    return launch_and_save(
        partial(original, tuner, *args, **kwargs),
        partial(_form, tuner, args, kwargs),
        partial(_autotuned, tuner, args, kwargs),
    )


def run_plain(original: Original, kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
    capture = session.current()
    if not (capture and _is_named(kernel.fn.__name__, capture.job.options.save_plain)):
        return original(kernel, *args, **kwargs)
    return launch_and_save(
        partial(original, kernel, *args, **kwargs),
        partial(_form, kernel, args, kwargs),
        partial(_plain, kernel, args, kwargs),
    )


@functools.lru_cache(maxsize=4096)
def _is_named(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _form(kernel: Any, args: _Arguments, kwargs: _Keywords) -> Any:
    if kwargs.get("warmup"):
        return None
    # A tuner's key may name a float, which the signature leaves out.
    given = dict(zip(kernel.arg_names, args, strict=False)) | kwargs
    floats = [value for name in getattr(kernel, "keys", ()) if isinstance(value := given.get(name), float)]
    options = map(kwargs.get, problems.LAUNCH_OPTIONS)
    return problems.jit_function(kernel).fn, id(kernel), launch_form(kernel, args, kwargs), *floats, *options


def _autotuned(tuner: Any, args: _Arguments, kwargs: _Keywords) -> NewLaunch:
    double = copy.copy(tuner)  # Pruning it begins no search, and another thread may be using the tuner.
    double.nargs = dict(zip(tuner.arg_names, args, strict=False))
    problem = problems.problem_of(double, kwargs)

    def parts() -> LaunchParts:
        from tunebase._tuning.launches.call import KernelCall

        heuristics = _heuristics_inside(tuner)
        # Triton does not prune a single config.
        configs = list(double.prune_configs(dict(kwargs)) if len(tuner.configs) > 1 else tuner.configs)
        arguments = _arguments(tuner, args, kwargs)

        def call() -> "tuple[KernelCall, list[JsonObject]]":
            own = [_own(config) for config in (tuner.best_config, *configs)]
            return KernelCall(list(arguments), own, kwargs["grid"], heuristics), [
                each.stored for each in own[1:]
            ]

        members = _members("autotuned", problem, launch_signature(tuner, args, kwargs))
        return LaunchParts(problems.jit_function(tuner), arguments, members, call)

    return NewLaunch(problem, parts)


def _plain(kernel: Any, args: _Arguments, kwargs: _Keywords) -> NewLaunch:
    problem = problems.plain_problem(kernel, args, kwargs)

    def parts() -> LaunchParts:
        from tunebase._tuning.launches.call import KernelCall, OwnConfig

        choice = problems.plain_choice(kernel, args, kwargs)
        arguments = _arguments(kernel, args, kwargs)
        for name in choice.keys() - set(kernel.arg_names):
            arguments.pop(name, None)
        members = _members("plain", problem, launch_signature(kernel, args, kwargs))
        members["constants"] = problems.plain_constants(kernel, args, kwargs)
        call = KernelCall(list(arguments), [OwnConfig(choice, choice)], kwargs["grid"])
        return LaunchParts(kernel, arguments, members, lambda: (call, [choice]))

    return NewLaunch(problem, parts)


def _arguments(kernel: Any, args: _Arguments, kwargs: _Keywords) -> dict[str, Any]:
    """The kernel's own in its order, then any options for the compiler."""
    given = dict(zip(kernel.arg_names, args, strict=False)) | kwargs
    names = [name for name in kernel.arg_names if name in given] + list(kwargs)
    return {name: given[name] for name in names if name not in ("grid", "warmup")}


def _members(kind: str, problem: problems.TritonProblem, signature: str) -> dict[str, Any]:
    source, path = problem.revision.source, problem.revision.path
    return {"kind": kind, "kernel_source": source, "kernel_path": path, "signature": signature}


def _own(config: Any) -> "OwnConfig":
    from tunebase._tuning.launches.call import OwnConfig

    return OwnConfig(storable(problems.values_of(config)), config.all_kwargs(), config.pre_hook)


def _heuristics_inside(tuner: Any) -> list[tuple[str, Any]]:
    from triton.runtime.autotuner import Heuristics

    heuristics: list[tuple[str, Any]] = []
    inner, kernel = tuner.fn, problems.jit_function(tuner)
    while inner is not kernel:
        if not isinstance(inner, Heuristics):
            raise CannotSaveError(f"there is a {type(inner).__name__} between its tuner and the kernel")
        heuristics += inner.values.items()
        inner = inner.fn
    return heuristics
