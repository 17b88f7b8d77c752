"""Under `--wider`, hooks every launch of a Triton kernel, with or without a tuner.

A wider config was checked on one launch, while a tuner's key covers many. So it never enters the tuner's
caches: each launch is matched by its signature, and any other goes to Triton unchanged.
"""

import functools
import weakref
from typing import TYPE_CHECKING, Any

from tunebase.hooks.core import session
from tunebase.hooks.core.guard import guard, hide_our_frames
from tunebase.hooks.reuse import current_reuse

if TYPE_CHECKING:
    from tunebase.hooks.triton.checked import CheckedLaunches

# By a kernel's id, since hashing one reads its source: the capture that asked about it, and what it found.
_known: dict[int, tuple[session.Session | None, "CheckedLaunches | None"]] = {}
# The ids of the kernels inside a tuner. Their launches already have a config, and may be timings.
_inner: set[int] = set()
_UNKNOWN = object(), None


def hook_run(kernel_class: Any) -> None:
    """It does without `wrap`, whose second call would double the cost to every kernel's launch."""
    original = kernel_class.run

    @functools.wraps(original)
    def run(kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
        capture = session.current()
        asked_by, checked = _known.get(id(kernel), _UNKNOWN)
        if asked_by is not capture:
            checked = _ask(capture, kernel)
        try:
            if checked is None or kwargs.get("warmup"):
                return original(kernel, *args, **kwargs)
            return checked.launch(original, kernel, args, kwargs)
        except BaseException as error:
            hide_our_frames(error)
            raise

    kernel_class.run = run


def _ask(capture: session.Session | None, kernel: Any) -> "CheckedLaunches | None":
    checked = None
    with guard("triton"):
        _remember(kernel, capture, None)
        inner = kernel.fn
        while hasattr(inner, "run"):
            _remember(inner, capture, None)
            _inner.add(id(inner))
            inner = inner.fn
        if id(kernel) not in _inner and (reuse := current_reuse("triton")) and reuse.takes_wider:
            from tunebase.hooks.triton.checked import CheckedLaunches

            checked = CheckedLaunches(
                reuse, functools.partial(_known.__setitem__, id(kernel), (capture, None))
            )
            _remember(kernel, capture, checked)
    return checked


def _remember(kernel: Any, capture: session.Session | None, checked: "CheckedLaunches | None") -> None:
    if id(kernel) not in _known:
        weakref.finalize(kernel, _forget, id(kernel)).atexit = False
    _known[id(kernel)] = capture, checked


def _forget(kernel_id: int) -> None:
    _known.pop(kernel_id, None)
    _inner.discard(kernel_id)
