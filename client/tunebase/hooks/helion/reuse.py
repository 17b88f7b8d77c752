"""Finds the fleet's winner for a Helion search, and checks that it runs."""

from importlib import import_module
from typing import Any

from tunebase.hooks.helion.accepted import accepted_config
from tunebase.hooks.helion.problem import environment_on
from tunebase.hooks.helion.specialization import question_of
from tunebase.hooks.reuse.lookup import Reuse


def winner_for(reuse: Reuse, search: Any) -> Any:
    """The winner as a `helion.Config` that has launched here, or None."""
    # Ranks that search together would wait for ever for one to which the server gave another answer.
    may_split_ranks = search.kernel.env.process_group_name is not None and not reuse.is_from_a_bundle
    question = None if may_split_ranks else question_of(search)
    if question is None:
        reuse.count("missed")
        return None
    if (offer := reuse.find(**question, environment=environment_on(search.kernel.env.device))) is None:
        return None
    if (config := accepted_config(search, offer.config)) is None:
        offer.refuse("is not among its configs")
        return None
    try:
        _launch_on_copies(search, config)
    except Exception as error:
        offer.refuse(f"fails here with {type(error).__name__}")
        return None
    offer.take()
    return config


def _launch_on_copies(search: Any, config: Any) -> None:
    """Triton compiles only at the first launch, and the kernel may write to its arguments."""
    clone = import_module("helion.autotuner.benchmark_provider")._clone_args
    launch = search.kernel.compile_config(config, allow_print=False)
    launch(*clone(search.args, search.kernel.env.process_group_name))
