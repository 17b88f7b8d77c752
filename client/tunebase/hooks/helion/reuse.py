"""Narrows a Helion search by what the fleet knows."""

from contextlib import ExitStack
from functools import partial
from importlib import import_module
from typing import Any

from helion import Config
from helion.autotuner import FiniteSearch

from tunebase._model.identity import config_hash
from tunebase._model.records import JsonObject
from tunebase._tuners import helion
from tunebase.hooks.core.problem import TunerProblem
from tunebase.hooks.helion.accepted import accepted_config
from tunebase.hooks.helion.problem import problem_before_search
from tunebase.hooks.reuse.lookup import Reuse
from tunebase.hooks.reuse.offer import Offer


def winner_for(reuse: Reuse, search: Any, during_search: ExitStack) -> Any:
    """The winner as a `helion.Config` that has launched here. Without one, the search may be narrowed."""
    # Ranks that search together would wait for ever for one to which the server gave another answer.
    may_split_ranks = search.kernel.env.process_group_name is not None and not reuse.settings.options.bundle
    if may_split_ranks or (problem := problem_before_search(search)) is None:
        if summary := reuse.settings.summary:
            summary.count("missed")
        return None
    if isinstance(search, FiniteSearch):
        return _among_given_configs(reuse, problem, search)
    offer = reuse.find(problem)
    known = [config for values in offer.configs if (config := accepted_config(search, values)) is not None]
    left = offer.shortlist(
        known, lambda config: [helion.config(config.config)], partial(_try_out, search, offer)
    )
    if left.take().is_decided:
        return left.candidates[0]
    changes: dict[str, Any] = {}
    if left.offer:  # Predictions are only where the search starts.
        changes["autotune_seed_configs"] = [*left.candidates, *search._autotune_seed_configs()]
    if offer.barred:
        changes["autotune_config_filter"] = partial(
            _unless_barred, offer.barred, search.settings.autotune_config_filter
        )
    for name, value in changes.items():
        during_search.callback(setattr, search.settings, name, getattr(search.settings, name))
        setattr(search.settings, name, value)
    return None


def _among_given_configs(reuse: Reuse, problem: TunerProblem, search: Any) -> Any:
    keep = search.settings.autotune_config_filter or (lambda config: config)
    if any(keep(config) not in (config, None) for config in search.configs):
        return None  # The filter rewrites configs, so the candidates are not those that were given.
    candidates = [config for config in search.configs if keep(config)]
    spellings = partial(_spellings, search)
    offer = reuse.find_among(problem, candidates, spellings)
    left = offer.shortlist(candidates, spellings, partial(_try_out, search, offer))
    if left.take().is_decided:
        return left.candidates[0]
    search.configs = left.candidates or search.configs
    return None


def _spellings(search: Any, config: Any) -> list[JsonObject]:
    """A given config may have been recorded with its defaults filled in."""
    filled = Config.from_json(config.to_json())
    search.config_spec.normalize(filled, _fix_invalid=True)
    return [helion.config(config.config), helion.config(filled.config)]


def _unless_barred(barred: frozenset[str], own_filter: Any, config: Any) -> Any:
    config = own_filter(config) if own_filter else config
    return None if config is None or config_hash(helion.config(config.config)) in barred else config


def _try_out(search: Any, offer: Offer, config: Any) -> None:
    """Triton compiles only at the first launch, and the kernel may write to its arguments."""
    clone = import_module("helion.autotuner.benchmark_provider")._clone_args
    launch = search.kernel.compile_config(config, allow_print=False)
    copies = clone(search.args, search.kernel.env.process_group_name)
    output = launch(*copies)
    # No search will check this prediction, and it was right only for another problem.
    if (
        offer.winner is None
        and offer.settings.options.budget == 0
        and search.settings.autotune_accuracy_check
    ):
        search._prepare()
        if not search.benchmark_provider._validate_against_baseline(config, output, copies):
            raise ValueError("The output differs from the baseline's.")
