"""Brings Inductor's compile workers into the job, since only they see how a config's compilation went.

Inductor replaces their PYTHONPATH by `sys.path`, which lacks the folder that makes a process join.
"""

import os
from functools import partial
from types import ModuleType
from typing import Any

from tunebase.hooks.core import session
from tunebase.hooks.core.guard import guard
from tunebase.hooks.core.registry import Original, wrap
from tunebase.hooks.reuse import current_reuse


def install(pool: ModuleType) -> None:
    wrap(pool, "python_subprocess_env", _variables)
    wrap(pool.SubprocPool, "submit", _submit)


def _variables(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    variables = original(*args, **kwargs)
    if session.current():
        with guard("inductor"):
            from tunebase.hooks.core.settings import STARTUP_FOLDER

            return variables | {"PYTHONPATH": os.pathsep.join([STARTUP_FOLDER, variables["PYTHONPATH"]])}
    return variables


def _submit(original: Original, pool: Any, job: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A worker has no GPU and so does not know the environment. Its job brings the fleet's configs along."""
    if getattr(job, "__name__", None) == "_worker_compile_triton" and (reuse := current_reuse("inductor")):
        with guard("inductor"):
            from tunebase.hooks.inductor.kernels.reuse import (
                load_in_worker,
                offer_for_source,
                replaces_default,
            )

            load, *rest = args
            if (offer := offer_for_source(reuse, *load.args)) and offer.configs:
                args = (
                    partial(load_in_worker, load, offer.configs, offer.count, replaces_default(offer)),
                    *rest,
                )
    return original(pool, job, *args, **kwargs)
