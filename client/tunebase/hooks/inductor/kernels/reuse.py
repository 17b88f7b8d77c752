"""Narrows the configs of a `CachingAutotuner` by what the fleet knows.

A winner that is taken untimed stays out of Inductor's cache of best configs, so that the next process sees a
new winner or a ban.
"""

import copy
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import msgspec

from tunebase._model.identity import canonical_json, config_hash
from tunebase._model.records import JsonObject
from tunebase._tuners.inductor import kernel_in_module
from tunebase._tuners.triton_text import parse_config
from tunebase.hooks.core.compiler import current_compiler
from tunebase.hooks.core.guard import guard
from tunebase.hooks.inductor.kernels.accepted import DESCENDING, accepted, is_same
from tunebase.hooks.inductor.kernels.fitted import BASIS, fitted_rules, with_pick
from tunebase.hooks.inductor.kernels.problem import load_function, problem_of, problem_on, traits_of
from tunebase.hooks.reuse.lookup import Reuse
from tunebase.hooks.reuse.offer import Offer, Shortlist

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
class CompiledShortlist:
    """Configs that have compiled, and have yet to load."""

    shortlist: Shortlist[Any]
    tuner: Any
    offered: list[Any]
    reload: Reload

    def keep(self) -> None:
        self.shortlist.take()

    def undo(self, error: Exception) -> None:
        _restore(self.tuner, self.offered, self.reload)
        if self.shortlist.offer:
            self.shortlist.offer.refuse(f"does not load ({type(error).__name__})")


def offer_for_source(reuse: Reuse, name: str, module: str) -> Offer | None:
    device_type = _DEVICE_TYPE.search(module)
    if not (device_type and _GENERATED.search(module)):
        return None
    kernel = kernel_in_module(name, module)
    problem = problem_on(device_type[1], kernel)
    offer = _sent[canonical_json(problem.identity())] = with_pick(reuse, reuse.find(problem), kernel.traits)
    return offer


def replaces_default(offer: Offer) -> bool:
    """Whether the offer is also for a kernel that has one config, as most reductions do."""
    return offer.is_wider or offer.answer.basis == BASIS


def load_in_worker(load: Callable[[], Any], configs: list[JsonObject], count: int, is_for_any: bool) -> Any:
    """Compiles the first `count` of the fleet's configs that the kernel accepts, in place of its own."""
    tuner = load()
    with guard("inductor"):
        offered = _offered(tuner)
        if _is_tunable(tuner, offered) and (is_for_any or _would_search(tuner, offered)):
            wanted = _accepted_among(tuner, offered, configs)[:count]
            _start_in_pool(tuner, None, wanted)
            if results := _all_compiled(tuner, wanted, None):
                tuner.compile_results, tuner.configs = results, None
                setattr(tuner, _OFFERED, offered)
    return tuner


def take_before_loading(reuse: Reuse, tuner: Any, reload: Reload) -> CompiledShortlist | None:
    set_aside = vars(tuner).pop(_OFFERED, None)
    offered = set_aside or _offered(tuner)
    if not _is_tunable(tuner, offered):
        return None
    would_search = _would_search(tuner, offered)
    if not (would_search or reuse.takes_wider or fitted_rules(reuse)):
        return None
    problem = problem_of(tuner, (), {})
    offer = _sent.pop(canonical_json(problem.identity()), None)
    offer = offer or with_pick(reuse, reuse.find(problem), traits_of(tuner))
    if not (would_search or replaces_default(offer)):
        if set_aside:
            _restore(tuner, offered, reload)
        return None
    if offer.answer.basis == BASIS and len(offer.configs) < offer.count:
        # What is left of the budget goes to Inductor's own configs.
        own = [parse_config(str(each)) for each in offered]
        offer = replace(offer, answer=msgspec.structs.replace(offer.answer, predicted=offer.configs + own))
    setattr(tuner, _BARRED, offer.barred)
    # The fleet may name configs that only coordinate descent reaches, which then compete too.
    candidates = _accepted_among(tuner, offered, offer.configs)
    candidates += [each for each in offered if not any(is_same(each, config) for config in offer.configs)]
    results: list[Any] = []
    shortlist = partial(reuse.shortlist, problem) if offer.may_be_extended else offer.shortlist
    left = shortlist(
        candidates,
        _spellings,
        lambda config: results.append(_compiled(tuner, config, reload)),
        partial(_start_in_pool, tuner, reload),
    )
    if left.offer is None:
        if set_aside:
            _restore(tuner, offered, reload)
        return None
    results += _all_compiled(tuner, left.candidates[1:], reload)
    if _lacks_descent(tuner, left.offer):
        left = replace(left, is_decided=False)
    for result in results:
        _mark(result.config, is_final=left.is_decided or offer.winner is None)
    if offer.winner is None:
        tuner.save_cache_hook = None  # Or Inductor's cache would keep a later job from completing the search.
    tuner.configs, tuner.compile_results = None, results
    return CompiledShortlist(left, tuner, offered, reload)


def take_among_launchers(reuse: Reuse, tuner: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    """Whether the search is decided."""
    if hasattr(tuner, _BARRED):
        return False
    problem = problem_of(tuner, args, kwargs)
    left = reuse.shortlist(problem, tuner.launchers, lambda each: _spellings(each.config), None).take()
    tuner.launchers = left.candidates
    # Inductor makes all the launchers again if it has more results than launchers.
    tuner.compile_results = [
        each for each in tuner.compile_results if any(each.config is one.config for one in left.candidates)
    ]
    if left.offer and left.offer.winner is None:
        tuner.save_cache_hook = None  # as for a generated kernel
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
    known = offer.winner.algorithms if offer.winner and offer.may_be_extended else []
    return bool(
        tuner.inductor_meta.get("coordinate_descent_tuning") and known and "coordinate_descent" not in known
    )


def _accepted_among(tuner: Any, offered: list[Any], configs: list[JsonObject]) -> list[Any]:
    return [found for config in configs if (found := accepted(tuner, offered, config))]


def _start_in_pool(tuner: Any, reload: Reload, configs: list[Any]) -> None:
    """Under `--fast`, the configs compile side by side."""
    done = {str(result.config) for result in tuner.compile_results}
    missing = [config for config in configs if str(config) not in done]
    if len(missing) > 1 and (compiler := current_compiler("inductor")):
        from tunebase.hooks.inductor.kernels.fast import compilations_of

        load_function(tuner, reload)
        compilations_of(compiler, tuner).start(tuner, copy.deepcopy(missing))


def _all_compiled(tuner: Any, configs: list[Any], reload: Reload) -> list[Any]:
    results = []
    for config in configs:
        with suppress(Exception):  # Inductor has logged it, and it is recorded with the search.
            results.append(_compiled(tuner, config, reload))
    return results


def _compiled(tuner: Any, config: Any, reload: Reload) -> Any:
    for result in tuner.compile_results:
        if is_same(result.config, parse_config(str(config))):
            return result
    load_function(tuner, reload)
    return tuner._precompile_config(copy.deepcopy(config))


def _restore(tuner: Any, offered: list[Any], reload: Reload) -> None:
    tuner.configs, tuner.compile_results, tuner.launchers = offered, [], []
    load_function(tuner, reload)


def _offered(tuner: Any) -> list[Any]:
    return list(tuner.configs or [result.config for result in tuner.compile_results])


def _is_tunable(tuner: Any, offered: Sequence[Any]) -> bool:
    kind = tuner.heuristic_type.name
    return kind in DESCENDING and bool(offered) and (kind == "POINTWISE" or not tuner.deterministic_mode)


def _would_search(tuner: Any, offered: Sequence[Any]) -> bool:
    """Whether Inductor would search, or did so in an earlier process."""
    meta = tuner.inductor_meta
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
