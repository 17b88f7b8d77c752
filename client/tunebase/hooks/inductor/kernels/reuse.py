"""Narrows the configs of a `CachingAutotuner` by what the fleet knows.

A winner that is taken untimed stays out of Inductor's cache of best configs, so that the next process sees a
new winner or a ban.
"""

import copy
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tunebase._model.identity import canonical_json, config_hash
from tunebase._model.records import JsonObject
from tunebase._tuners.inductor import kernel_in_module
from tunebase._tuners.triton_text import parse_config
from tunebase.hooks.core.guard import guard
from tunebase.hooks.inductor.kernels.accepted import DESCENDING, accepted, is_same
from tunebase.hooks.inductor.kernels.problem import problem_of, problem_on
from tunebase.hooks.reuse.lookup import Offer, Reuse

# The configs that a worker set aside for the winner. They come back on the tuner.
_OFFERED = "_tunebase_offered"
# The hashes of the configs that the fleet bars. Once it is set, the fleet is neither asked nor counted again.
_BARRED = "_tunebase_barred"
_GENERATED = re.compile(r"^@triton_heuristics\.(pointwise|\w*reduction|split_scan)\(", re.MULTILINE)
_DEVICE_TYPE = re.compile(r"DeviceProperties\(type='(\w+)'")

Reload = Callable[[], Any] | None

# What the fleet said of the kernels that are with a worker, by problem.
_sent: dict[str, Offer] = {}


@dataclass
class CompiledWinner:
    """A winner that has compiled, and has yet to load."""

    offer: Offer
    untried: int
    tuner: Any
    offered: list[Any]
    reload: Reload

    def keep(self) -> None:
        self.offer.take(self.untried)

    def undo(self, error: Exception) -> None:
        _restore(self.tuner, self.offered, self.reload)
        self.offer.refuse(f"does not load ({type(error).__name__})")


def winner_of_source(reuse: Reuse, name: str, module: str) -> JsonObject | None:
    device_type = _DEVICE_TYPE.search(module)
    if not (device_type and _GENERATED.search(module)):
        return None
    problem = problem_on(device_type[1], kernel_in_module(name, module))
    offer = _sent[canonical_json(problem.identity())] = reuse.find(problem)
    return offer.winner.config if offer.winner else None


def load_in_worker(load: Callable[[], Any], winner: JsonObject) -> Any:
    tuner = load()
    with guard("inductor"):
        offered = _offered(tuner)
        if _would_search(tuner, offered) and (config := accepted(tuner, offered, winner)):
            with suppress(Exception):  # Inductor has logged it, and the job's own process will meet it again.
                tuner.compile_results, tuner.configs = [_compiled(tuner, config, None)], None
                setattr(tuner, _OFFERED, offered)
    return tuner


def take_before_loading(reuse: Reuse, tuner: Any, reload: Reload) -> CompiledWinner | None:
    set_aside = vars(tuner).pop(_OFFERED, None)
    offered = set_aside or _offered(tuner)
    if not _would_search(tuner, offered):
        return None
    problem = problem_of(tuner, (), {})
    # The first answer may name a config that only coordinate descent reaches, which then competes too.
    first = _sent.pop(canonical_json(problem.identity()), None) or reuse.find(problem)
    setattr(tuner, _BARRED, first.barred)
    results: list[Any] = []
    if first.winner is None:
        first.miss()
    else:
        reached = accepted(tuner, offered, first.winner.config)
        others = [each for each in offered if not is_same(each, first.winner.config)]
        left = reuse.shortlist(
            problem,
            [reached, *others] if reached else others,
            _spellings,
            lambda config: results.append(_compiled(tuner, config, reload)),
        )
    if first.winner is None or left.offer is None:
        if set_aside:
            _restore(tuner, offered, reload)
        return None
    for rival in left.candidates[1:]:
        with suppress(Exception):  # Its failure is recorded with the search.
            results.append(_compiled(tuner, rival, reload))
    untried = len(left.candidates) - 1 + _lacks_descent(tuner, left.offer)
    _mark(results[0].config, is_final=not untried)
    tuner.configs, tuner.compile_results = None, results
    return CompiledWinner(left.offer, untried, tuner, offered, reload)


def take_among_launchers(reuse: Reuse, tuner: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    """Whether the search is decided."""
    if hasattr(tuner, _BARRED):
        return False
    problem = problem_of(tuner, args, kwargs)
    left = reuse.shortlist(problem, tuner.launchers, lambda each: _spellings(each.config), id).take()
    tuner.launchers = left.candidates
    # Inductor makes all the launchers again if it has more results than launchers.
    tuner.compile_results = [
        each for each in tuner.compile_results if any(each.config is one.config for one in left.candidates)
    ]
    if left.is_decided:
        tuner.reset_to_zero_args(*args, **kwargs)  # as after a search
        _mark(left.candidates[0].config, is_final=True)
    return left.is_decided


def is_barred(tuner: Any, config: Any) -> bool:
    return config_hash(parse_config(str(config))) in getattr(tuner, _BARRED, ())


def _spellings(config: Any) -> list[JsonObject]:
    return [parse_config(str(config))]


def _lacks_descent(tuner: Any, offer: Offer) -> bool:
    """Whether this job would go on to coordinate descent, and the fleet has not. A bundle does not say."""
    known = offer.winner.algorithms if offer.winner and not offer.winner.pinned else []
    return bool(
        tuner.inductor_meta.get("coordinate_descent_tuning") and known and "coordinate_descent" not in known
    )


def _compiled(tuner: Any, config: Any, reload: Reload) -> Any:
    for result in tuner.compile_results:
        if is_same(result.config, parse_config(str(config))):
            return result
    _load_function(tuner, reload)
    return tuner._precompile_config(copy.deepcopy(config))


def _restore(tuner: Any, offered: list[Any], reload: Reload) -> None:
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


def _mark(config: Any, *, is_final: bool) -> None:
    """Inductor searches no further from a config that has these marks."""
    config.found_by_tunebase = config.found_by_coordesc = config.found_by_combo_autotune = is_final


def _load_function(tuner: Any, reload: Reload) -> None:
    """A tuner from a worker or from the graph cache has only the function's text."""
    if tuner.fn.fn is None:
        tuner.fn = (reload or tuner._reload_kernel)().fn
