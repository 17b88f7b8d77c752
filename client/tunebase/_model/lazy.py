"""Imports that a fork waits for. A child would hang on any module that another thread had half loaded."""

import os
from _thread import RLock
from contextlib import AbstractContextManager, suppress
from functools import cache

_LONGEST_WAIT_S = 30
_importing = RLock()


def import_lock() -> AbstractContextManager[object]:
    """Hold this around a call that imports, but never while waiting for the network."""
    make_forks_wait()
    return _importing


@cache
def make_forks_wait() -> None:
    # These modules' fork handlers take locks that an import may need, so ours must run first. Handlers run
    # in reverse order of registration. The modules are too slow to import with the package.
    import concurrent.futures.thread  # noqa: F401
    import logging  # noqa: F401

    os.register_at_fork(
        before=lambda: _importing.acquire(timeout=_LONGEST_WAIT_S),
        after_in_parent=_resume,
        after_in_child=_replace_lock,
    )


def _resume() -> None:
    with suppress(RuntimeError):  # The wait had timed out.
        _importing.release()


def _replace_lock() -> None:
    global _importing
    _importing = RLock()
