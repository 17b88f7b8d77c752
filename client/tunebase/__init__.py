"""Collect GPU-kernel autotuning results in one place.

The names in `__all__` are the public Python interface; every submodule is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tunebase._model.errors import TunebaseError
from tunebase._model.lazy import import_lock
from tunebase._model.version import __version__

if TYPE_CHECKING:
    from tunebase._api.client import Client
    from tunebase._api.recorder import Recorder
    from tunebase.hooks.launch.capture import capture
    from tunebase.sweep.spec.spec import Sweep

__all__ = ["Client", "Recorder", "Sweep", "TunebaseError", "__version__", "capture"]

# Loaded on first use, so that importing tunebase costs a training job next to nothing.
_HOMES = {
    "Client": "tunebase._api.client",
    "Recorder": "tunebase._api.recorder",
    "Sweep": "tunebase.sweep.spec.spec",
    "capture": "tunebase.hooks.launch.capture",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tunebase' has no attribute {name!r}")
    with import_lock():
        value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
