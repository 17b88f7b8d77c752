"""Whether this process is recording, and for whom."""

import functools
import os
from _thread import RLock
from collections.abc import Callable
from typing import TYPE_CHECKING

from tunebase.hooks.core import VARIABLE
from tunebase.hooks.core.guard import guard

if TYPE_CHECKING:
    from tunebase.hooks.core.runs import Runs
    from tunebase.hooks.core.settings import JobSettings

_sessions: list["Session"] = []
_optional_hooks: list[tuple[str, Callable[[], None]]] = []


class Session:
    """One `capture()`, or this process's share of a job. It costs nothing until something is tuned."""

    def __init__(self, settings: str) -> None:
        self.settings = settings
        self._lock = RLock()
        self._runs: Runs | None = None

    @functools.cached_property
    def job(self) -> "JobSettings":
        """The settings, decoded."""
        from tunebase.hooks.core.settings import JobSettings

        return JobSettings.decode(self.settings)

    @property
    def runs(self) -> "Runs":
        """Where a hook gets its recorders. Use it inside `guard`, and outside any timed region."""
        from tunebase.hooks.core.runs import Runs

        with self._lock:
            if self._runs is None:
                self._runs = Runs(self.job)
            return self._runs

    @property
    def used_runs(self) -> "Runs | None":
        return self._runs

    def _reset(self) -> None:
        self._lock, self._runs = RLock(), None


def current() -> Session | None:
    """The innermost capture, for every thread."""
    return next(reversed(_sessions), None)


def begin(settings: str) -> Session:
    from tunebase.hooks.core.registry import install_hooks

    session = Session(settings)
    _sessions.append(session)
    _install_optional_hooks()
    install_hooks()
    return session


def install_if_asked(option: str, install: Callable[[], None]) -> None:
    """For a hook in the path of every launch: it is installed only once a capture has this option."""
    _optional_hooks.append((option, install))
    _install_optional_hooks()


def _install_optional_hooks() -> None:
    if _optional_hooks and (session := current()):
        import json  # Decoding the settings in full would import much more.

        options = json.loads(session.settings).get("options", {})
        for hook in [hook for hook in _optional_hooks if options.get(hook[0])]:
            with guard("captured"):
                _optional_hooks.remove(hook)
                hook[1]()


def end(session: Session) -> None:
    _sessions.remove(session)


def join_job() -> None:
    """Called as Python starts, in a process that descends from `tunebase run` or `capture()`."""
    if os.environ.get(VARIABLE) and not _sessions:
        begin(os.environ[VARIABLE])


def _forget_parents_runs() -> None:
    for session in _sessions:
        session._reset()


os.register_at_fork(after_in_child=_forget_parents_runs)
