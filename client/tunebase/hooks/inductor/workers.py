"""Brings Inductor's compile workers into the job, since only they see how a config's compilation went.

Inductor replaces their PYTHONPATH by `sys.path`, which lacks the folder that makes a process join.
"""

import os
from collections.abc import Callable
from types import ModuleType
from typing import Any

from tunebase.hooks.core import session
from tunebase.hooks.core.guard import guard
from tunebase.hooks.core.registry import wrap
from tunebase.hooks.inductor import kernel_reuse


def install(pool: ModuleType) -> None:
    wrap(pool, "python_subprocess_env", _variables)
    kernel_reuse.install_in_pool(pool)


def _variables(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    variables = original(*args, **kwargs)
    if session.current():
        with guard("inductor"):
            from tunebase.hooks.core.settings import STARTUP_FOLDER

            return variables | {"PYTHONPATH": os.pathsep.join([STARTUP_FOLDER, variables["PYTHONPATH"]])}
    return variables
