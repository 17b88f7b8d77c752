"""Saves launches of Inductor's generated kernels.

The tuner that launches may have lost its function to a compile worker or the graph cache, and all configs but
one to a cache or to reuse. So the kernel's module is run again, with Inductor's cache of best configs off.
"""

import threading
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from tunebase.hooks.core.registry import Original, wrap
from tunebase.hooks.core.saving import CannotSaveError, LaunchParts, NewLaunch, launch_and_save

if TYPE_CHECKING:
    from tunebase._model.records import JsonObject
    from tunebase._tuning.launches.call import InductorCall, KernelCall, OwnConfig

_OUTPUTS = ("out_ptr", "in_out_ptr")
_POWERS_OF_TWO = [2**power for power in range(21)]


class _CacheCheckState(threading.local):
    wants_all_configs = False


_thread = _CacheCheckState()


def install(heuristics: ModuleType) -> None:
    wrap(heuristics, "check_autotune_cache", _check_autotune_cache)
    wrap(heuristics.CachingAutotuner, "run", _run)


def _check_autotune_cache(original: Original, configs: Any, /, *args: Any, **kwargs: Any) -> Any:
    return (configs, None, {}) if _thread.wants_all_configs else original(configs, *args, **kwargs)


def _run(original: Original, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    return launch_and_save(
        partial(original, tuner, *args, **kwargs),
        partial(_form, tuner, kwargs),
        partial(_generated, tuner, args, kwargs),
    )


def _form(tuner: Any, kwargs: dict[str, Any]) -> Any:
    """While it compiles, Inductor times nameless kernels on random inputs. A template has one config only."""
    is_trial = kwargs.get("benchmark_run") or tuner.fn.__name__ == "triton_"
    is_fixed = tuner.heuristic_type.name in ("TEMPLATE", "FIXED")
    return None if is_trial or is_fixed else (tuner.filename, id(tuner))


def _generated(tuner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> NewLaunch:
    from tunebase.hooks.inductor.kernels.problem import problem_of

    keywords = {name: value for name, value in kwargs.items() if name not in ("stream", "benchmark_run")}
    return NewLaunch(problem_of(tuner, args, keywords), partial(_parts, tuner, args, keywords))


def _parts(tuner: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> LaunchParts:
    from tunebase._tuners.inductor import kernel_of_tuner
    from tunebase._tuning.launches.call import KernelCall
    from tunebase._tuning.launches.signature import launch_signature

    if tuner.heuristic_type.name == "USER_AUTOTUNE":
        raise CannotSaveError("torch.compile has fixed its grids. To save it, run it without torch.compile")
    source, fresh = _made_again(tuner)
    names = [each.name for each in fresh.fn.params if not each.is_constexpr]
    names += tuner.inductor_meta.get("extra_launcher_args", ())
    arguments = dict(zip(names, args, strict=False)) | keywords
    inductor = {
        "heuristic": tuner.heuristic_type.name.lower(),
        "size_hints": tuner.size_hints,
        "limits": _limits(fresh),
        "traits": kernel_of_tuner(tuner).traits,
    }
    members = {
        "kind": "inductor",
        "kernel_source": source,
        "kernel_path": tuner.filename,
        "signature": launch_signature(fresh.fn, (), arguments),
        "inductor": inductor,
    }

    def call() -> "tuple[KernelCall, list[JsonObject]]":
        choice = tuner.launchers[0].config
        # Inductor adds a config with a smaller block if one needs many registers.
        added = [each.config for each in tuner.compile_results if not _is_from_elsewhere(each.config)]
        own = {str(config): _own(config) for config in (*fresh.configs, *added)}.values()
        stated = _stated(fresh, choice, arguments)
        return KernelCall(list(arguments), [_own(choice), *own], inductor=stated), [
            each.stored for each in own
        ]

    return LaunchParts(fresh.fn, arguments, members, call)


def _made_again(tuner: Any) -> tuple[str, Any]:
    """The text of the kernel's module, and a tuner that has compiled nothing."""
    path = tuner.filename
    if not (path and Path(path).exists()):  # The graph cache may come from another host.
        path = tuner._reload_kernel().filename
    source = Path(path).read_text(encoding="utf-8")
    scope: dict[str, Any] = {"__name__": f"inductor_{Path(path).stem}", "__file__": path}
    _thread.wants_all_configs = True
    try:
        exec(compile(source, path, "exec"), scope)
    finally:
        _thread.wants_all_configs = False
    return source, scope[tuner.fn.__name__]


def _is_from_elsewhere(config: Any) -> bool:
    return any(getattr(config, f"found_by_{finder}", False) for finder in ("coordesc", "tunebase"))


def _own(config: Any) -> "OwnConfig":
    from tunebase._tuners.triton_text import parse_config
    from tunebase._tuning.launches.call import OwnConfig

    stored = parse_config(str(config))
    return OwnConfig(stored, stored)


def _stated(tuner: Any, config: Any, arguments: dict[str, Any]) -> "InductorCall":
    from tunebase._tuning.launches.call import InductorCall

    meta = tuner._create_compile_meta(config)
    tunables = {"num_warps", "num_stages", *config.kwargs}
    options = tuner._create_compile_options(config, meta)
    options = {name: value for name, value in options.items() if name not in tunables}
    # A workspace is scratch memory, except that a mix-order reduction leaves its partial sums there.
    written = (*_OUTPUTS, "ws_ptr") if tuner.inductor_meta.get("RSPLIT_SIZE") else _OUTPUTS
    mutated = [name for name in tuner.mutated_arg_names if name.startswith("in_ptr")]
    outputs = [name for name in arguments if name.startswith(written) or name in mutated]
    return InductorCall(meta["signature"], meta["configs"][0], options, tuner.inductor_meta, outputs)


def _limits(tuner: Any) -> dict[str, list[int]]:
    """The least and the greatest value of each tunable that reuse would accept."""
    from tunebase.hooks.inductor.kernels.accepted import accepted

    allowed: dict[str, set[int]] = {}
    for config in tuner.configs:
        values = _own(config).stored
        for name in [name for name, value in values.items() if type(value) is int]:
            others = (value for value in _POWERS_OF_TWO if accepted(tuner, [config], values | {name: value}))
            allowed.setdefault(name, set()).update([values[name], *others])
    return {name: [min(values), max(values)] for name, values in allowed.items()}
