"""Makes the fleet's winner the only config of a `CachingAutotuner`.

Nothing goes into Inductor's cache of best configs, so that the next process sees a new winner or a ban.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tunebase._model.identity import canonical_json
from tunebase._model.records import JsonObject
from tunebase._tuners.inductor import GeneratedKernel, kernel_in_module
from tunebase.hooks.core.guard import guard
from tunebase.hooks.inductor.kernels.accepted import DESCENDING, accepted, is_same
from tunebase.hooks.inductor.kernels.problem import environment_of, environment_on, problem_of
from tunebase.hooks.reuse.lookup import Offer, Reuse

# The configs that a worker set aside for the winner. They come back on the tuner.
_OFFERED = "_tunebase_offered"
# Set once the fleet has had no winner for it, so that it is neither asked nor counted again.
_WAS_ASKED = "_tunebase_was_asked"
_GENERATED = re.compile(r"^@triton_heuristics\.(pointwise|\w*reduction|split_scan)\(", re.MULTILINE)
_DEVICE_TYPE = re.compile(r"DeviceProperties\(type='(\w+)'")


# The offers that are with a worker, by problem.
_sent: dict[str, Offer] = {}


@dataclass
class CompiledWinner:
    """A winner that has compiled, and has yet to load."""

    offer: Offer
    tuner: Any
    offered: list[Any]
    reload: Callable[[], Any] | None

    def undo(self, error: Exception) -> None:
        _restore(self.tuner, self.offered, self.reload)
        setattr(self.tuner, _WAS_ASKED, True)
        self.offer.refuse(f"does not load ({type(error).__name__})")


def winner_of_source(reuse: Reuse, name: str, module: str) -> JsonObject | None:
    device_type = _DEVICE_TYPE.search(module)
    if not (device_type and _GENERATED.search(module)):
        return None
    kernel = kernel_in_module(name, module)
    offer = reuse.find(kernel.name, kernel.hash, kernel.key, environment_on(device_type[1]), is_early=True)
    if offer is None:
        return None
    _sent[_identity(kernel)] = offer
    return offer.config


def load_in_worker(load: Callable[[], Any], winner: JsonObject) -> Any:
    tuner = load()
    with guard("inductor"):
        offered = _offered(tuner)
        if _would_search(tuner, offered) and _narrow(tuner, offered, winner, None) is None:
            setattr(tuner, _OFFERED, offered)
    return tuner


def take_before_loading(reuse: Reuse, tuner: Any, reload: Callable[[], Any] | None) -> CompiledWinner | None:
    set_aside = vars(tuner).pop(_OFFERED, None)
    offered = set_aside or _offered(tuner)
    if not _would_search(tuner, offered):
        return None
    kernel = problem_of(tuner, (), {})
    offer = _sent.pop(_identity(kernel), None)
    if offer := offer or reuse.find(kernel.name, kernel.hash, kernel.key, environment_of(tuner)):
        fault = _narrow(tuner, offered, offer.config, reload)
        if fault is None:
            return CompiledWinner(offer, tuner, offered, reload)
        offer.refuse(fault)
    if set_aside:
        _restore(tuner, offered, reload)
    setattr(tuner, _WAS_ASKED, True)
    return None


def take_among_launchers(reuse: Reuse, tuner: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    if getattr(tuner, _WAS_ASKED, False):
        return False
    kernel = problem_of(tuner, args, kwargs)
    offer = reuse.find(kernel.name, kernel.hash, kernel.key, environment_of(tuner))
    if offer is None:
        return False
    launcher = next((each for each in tuner.launchers if is_same(each.config, offer.config)), None)
    if launcher is None:
        offer.refuse("is not among its usable configs")
        return False
    tuner.reset_to_zero_args(*args, **kwargs)  # as after a search
    _end_searches(launcher.config)
    tuner.launchers = [launcher]
    # Inductor makes all the launchers again if it has more results than launchers.
    tuner.compile_results = [each for each in tuner.compile_results if each.config is launcher.config]
    offer.take()
    return True


def _identity(kernel: GeneratedKernel) -> str:
    return canonical_json([kernel.name, kernel.hash, kernel.key])


def _restore(tuner: Any, offered: list[Any], reload: Callable[[], Any] | None) -> None:
    tuner.configs, tuner.compile_results, tuner.launchers = offered, [], []
    _load_function(tuner, reload)


def _offered(tuner: Any) -> list[Any]:
    return list(tuner.configs or [result.config for result in tuner.compile_results])


def _would_search(tuner: Any, offered: Sequence[Any]) -> bool:
    """Whether Inductor would search, or did so in an earlier process. A kernel with one config keeps it."""
    meta, kind = tuner.inductor_meta, tuner.heuristic_type.name
    if kind not in DESCENDING or not offered or (tuner.deterministic_mode and kind != "POINTWISE"):
        return False
    return bool(
        len(offered) > 1
        or meta.get("coordinate_descent_tuning")
        or meta.get("combo_tuning_groups")
        or (tuner.autotune_cache_info or {}).get("autotune_cache_state") == "hit"
        or getattr(offered[0], "found_by_tunebase", False)
    )


def _narrow(
    tuner: Any, offered: list[Any], winner: JsonObject, reload: Callable[[], Any] | None
) -> str | None:
    """Leaves the tuner only the winner, compiled. Otherwise it changes nothing, and returns what is wrong."""
    config = accepted(tuner, offered, winner)
    if config is None:
        return "is not a config that it accepts"
    result = next((each for each in tuner.compile_results if is_same(each.config, winner)), None)
    if result is None:
        _load_function(tuner, reload)
        try:
            result = tuner._precompile_config(config)
        except Exception:  # Inductor has logged it.
            return "does not compile"
    _end_searches(result.config)
    tuner.configs, tuner.compile_results = None, [result]
    return None


def _end_searches(config: Any) -> None:
    config.found_by_tunebase = config.found_by_coordesc = config.found_by_combo_autotune = True


def _load_function(tuner: Any, reload: Callable[[], Any] | None) -> None:
    """A tuner from a worker or from the graph cache has only the function's text."""
    if tuner.fn.fn is None:
        tuner.fn = (reload or tuner._reload_kernel)().fn
