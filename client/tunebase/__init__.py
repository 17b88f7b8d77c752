"""Collect GPU-kernel autotuning results in one place.

The names in `__all__` are the public Python interface; every submodule is private.
"""

from typing import TYPE_CHECKING, Any

from tunebase import _lazy
from tunebase._errors import TunebaseError
from tunebase._version import __version__

if TYPE_CHECKING:
    from tunebase._client import Client
    from tunebase._recorder import Recorder
    from tunebase.hooks._capture import capture
    from tunebase.sweep._spec import Sweep

__all__ = ["Client", "Recorder", "Sweep", "TunebaseError", "__version__", "capture"]

# Loaded on first use, so that importing tunebase costs a training job next to nothing.
_HOMES = {
    "Client": "tunebase._client",
    "Recorder": "tunebase._recorder",
    "Sweep": "tunebase.sweep._spec",
    "capture": "tunebase.hooks._capture",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tunebase' has no attribute {name!r}")
    value = globals()[name] = getattr(_lazy.load(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
