"""Hooks `CachingAutotuner`, and decides what each search does: reuse a winner, tune fast, or just record.

A generated kernel's key is known from its source, so only its winner is compiled. A user's kernel needs its
arguments, so it takes its winner at the first launch. This module also loads in compile workers.
"""

import math
from functools import partial
from types import ModuleType
from typing import Any

from tunebase.hooks.core import session
from tunebase.hooks.core.compiler import current_compiler
from tunebase.hooks.core.guard import guard
from tunebase.hooks.core.registry import Original, named_arguments, require, wrap, wrap_unbound
from tunebase.hooks.inductor.kernels import watching
from tunebase.hooks.reuse import current_reuse


def install(heuristics: ModuleType) -> None:
    require(heuristics, "CachingAutotuner")
    tuner = heuristics.CachingAutotuner
    require(tuner, "precompile", "autotune_to_one_config", "_dynamic_scale_rblock")
    watching.install(heuristics)
    wrap(tuner, "precompile", _precompile)
    wrap(tuner, "_precompile_config", _compile)
    wrap(tuner, "_coordinate_descent_tuning", _descend)
    wrap(tuner, "bench", _bench)
    wrap(tuner, "autotune_to_one_config", _choose)
    wrap(tuner, "_dynamic_scale_rblock", _add_smaller_blocks)
    if hasattr(heuristics.CoordescTuner, "autotune_single_field"):
        wrap_unbound(heuristics.CoordescTuner, "autotune_single_field", _choose_split_size)
    session.install_if_asked("save_launches", partial(_save_launches, heuristics))


def _save_launches(heuristics: ModuleType) -> None:
    from tunebase.hooks.inductor.kernels import saving

    saving.install(heuristics)


def _precompile(original: Original, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not session.current() or tuner.launchers:
        return original(tuner, *args, **kwargs)
    narrowed = None
    with guard("inductor"):
        given = named_arguments(original, (tuner, *args), kwargs)
        if not given.get("warm_cache_only") and (reuse := current_reuse("inductor")):
            from tunebase.hooks.inductor.kernels.reuse import take_before_loading

            narrowed = take_before_loading(reuse, tuner, given.get("reload_kernel"))
        if len(tuner.configs or ()) > 1 and not tuner.compile_results and (ahead := _compiled_ahead(tuner)):
            ahead.start(tuner, tuner.configs)
    try:
        answer = original(tuner, *args, **kwargs)
    except Exception as error:  # A kernel that is too large for the GPU fails only as it is loaded.
        if narrowed is None:
            raise
        with guard("inductor"):
            narrowed.undo(error)
        return original(tuner, *args, **kwargs)
    with guard("inductor"):
        if narrowed:
            narrowed.keep()
        if ahead := _compiled_ahead(tuner):
            ahead.expect_descent(tuner)
    return answer


def _compile(original: Original, tuner: Any, /, cfg: Any, *args: Any, **kwargs: Any) -> Any:
    # From torch 2.14 on, `cc_override` compiles for another GPU than the one that will be timed.
    if not session.current() or kwargs.get("cc_override") is not None:
        return original(tuner, cfg, *args, **kwargs)
    seconds = None
    with guard("inductor"):
        if ahead := _compiled_ahead(tuner):
            seconds = ahead.wait_for(cfg)
    return watching.compile_and_record(partial(original, tuner, cfg, *args, **kwargs), tuner, cfg, seconds)


def _descend(original: Original, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Inductor compares each neighbour with the config that leads, which tells where the descent is."""
    ahead = None
    with guard("inductor"):
        if ahead := _compiled_ahead(tuner):
            descent, compare = tuner.coordesc_tuner, tuner.coordesc_tuner.compare_config

            def compare_ahead(func: Any, candidate: Any, leader: Any, /, *args: Any, **kwargs: Any) -> Any:
                with guard("inductor"):
                    ahead.descend_from(tuner, leader)
                return compare(func, candidate, leader, *args, **kwargs)

            descent.compare_config = compare_ahead
    try:
        return watching.search_and_record("coordinate_descent", original, tuner, *args, **kwargs)
    finally:
        if ahead:
            with guard("inductor"):
                vars(tuner.coordesc_tuner).pop("compare_config", None)
                ahead.drop_guesses()


def _compiled_ahead(tuner: Any) -> Any:
    """The kernel's compilations in the job's pool, under `--fast`."""
    if compiler := current_compiler("inductor"):
        from tunebase.hooks.inductor.kernels.fast import compilations_of

        return compilations_of(compiler, tuner)
    return None


def _choose(original: Original, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    if reuse := current_reuse("inductor"):
        with guard("inductor"):
            from tunebase.hooks.inductor.kernels.reuse import take_among_launchers

            if take_among_launchers(reuse, tuner, args, kwargs):
                return None
    return original(tuner, *args, **kwargs)


def _bench(original: Original, tuner: Any, launcher: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Coordinate descent may come upon a config that the fleet bars, which must not win."""
    if current_reuse("inductor"):
        with guard("inductor"):
            from tunebase.hooks.inductor.kernels.reuse import is_barred

            if is_barred(tuner, launcher.config):
                return math.inf
    return watching.time_and_record(original, tuner, launcher, *args, **kwargs)


def _choose_split_size(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    """Inductor tunes a whole kernel for each split size of a mix-order reduction, which no budget allows."""
    if (reuse := current_reuse("inductor")) and reuse.settings.options.budget is not None:
        with guard("inductor"):
            return named_arguments(original, args, kwargs)["init_val"]
    return original(*args, **kwargs)


def _add_smaller_blocks(original: Original, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A rival to the winner would have to be timed against it."""
    if any(getattr(result.config, "found_by_tunebase", False) for result in tuner.compile_results):
        return None
    return original(tuner, *args, **kwargs)
