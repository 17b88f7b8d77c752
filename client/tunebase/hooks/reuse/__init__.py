"""Finds the fleet's winners for the hooks."""

from typing import TYPE_CHECKING

from tunebase.hooks.core import session
from tunebase.hooks.core.guard import guard

if TYPE_CHECKING:
    from tunebase.hooks.reuse.lookup import Reuse


def current_reuse(tuner: str) -> "Reuse | None":
    """None unless the current capture reuses winners. Outside a capture this imports nothing."""
    if capture := session.current():
        with guard(tuner):
            from tunebase.hooks.reuse.lookup import reuse_of

            return reuse_of(capture, tuner)
    return None
