"""Compiles an op's Triton templates in the job's pool, in place of Inductor's.

Inductor's workers use the `ptxas` that comes with torch, while its own process may have begun with Triton's.
The two then differ in their cache keys, so that the process has to compile every template again.
Until those workers are ready, it compiles on threads, which mostly take turns. Our pool starts with the job,
and compiles under the very key that the process will look for.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from tunebase._tuning.live.client import CompileClient, compilation_in
from tunebase.hooks.inductor.templates.problem import selection

# Returns each choice's compile time, once all have compiled.
Wait = Callable[[], dict[Any, float]]


def precompile(
    compiler: CompileClient, given: Mapping[str, Any], as_usual: Callable[[list[Any]], Wait]
) -> Wait:
    """`given` holds the arguments of `make_precompile_fn`, and `as_usual` calls it for some choices."""
    choices = given["choices"]
    key = given.get("benchmark_inputs_key") or given["inputs_key"]
    if len(given["self"].lookup(choices, given["name"], key, benchmark=None)) == len(choices):
        return dict  # Inductor has their timings in its cache.
    ours = {}
    for choice in choices:
        is_template = isinstance(choice, selection().TritonTemplateCaller)
        if is_template and (compilation := compilation_in(choice.precompile)):
            ours[choice] = compilation
            compiler.submit(compilation)
    wait_for_others = as_usual([choice for choice in choices if choice not in ours])

    @functools.cache
    def wait() -> dict[Any, float]:
        compiler.wait(ours.values())
        results = {choice: each.result for choice, each in ours.items() if each.result and each.result.files}
        seconds = {choice: result.seconds for choice, result in results.items() if result.seconds}
        # Inductor must meet a failure for itself, to drop that choice.
        return seconds | (wait_for_others() or {}) | (as_usual([c for c in ours if c not in results])() or {})

    return wait
