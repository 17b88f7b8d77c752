"""The job's compile pool, as the hooks reach it under `--fast`."""

import functools
from typing import TYPE_CHECKING

from tunebase.hooks.core import session
from tunebase.hooks.core.guard import guard, warn_once

if TYPE_CHECKING:
    from tunebase._tuning.live.client import CompileClient


def current_compiler(tuner: str) -> "CompileClient | None":
    """None unless the current capture tunes fast. Outside a capture this imports nothing."""
    if capture := session.current():
        with guard(tuner):
            return _client_of(capture.job.group) if capture.job.options.fast else None
    return None


def warn_of_fallback(error: Exception) -> None:
    warn_once("fast", f"tuning goes on at its usual speed, after {type(error).__name__}: {error}")


@functools.cache
def _client_of(job: str) -> "CompileClient":
    from tunebase._tuning.live.client import CompileClient

    return CompileClient(job, warn_of_fallback)
