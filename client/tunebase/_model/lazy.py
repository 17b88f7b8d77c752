"""Imports that a fork waits for. A child would hang on any module that another thread had half loaded."""

import os
from _thread import RLock
from contextlib import suppress
from functools import cache
from importlib import import_module
from types import ModuleType

_LONGEST_WAIT_S = 30
_importing = RLock()


def load(name: str) -> ModuleType:
    _make_forks_wait()
    with _importing:
        return import_module(name)


@cache
def _make_forks_wait() -> None:
    # As a fork begins, these take locks that an import may need. Handlers that were registered earlier run
    # later, so both come before ours. They are too slow to import with the package.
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
