"""Times a search, shows its progress, and reports it at its end."""

import os
import sys
import time
from contextlib import suppress

from tunebase._model.records import JsonObject
from tunebase.hooks.core.environment import TunerEnvironment
from tunebase.hooks.core.guard import guard
from tunebase.hooks.core.session import Session
from tunebase.hooks.core.summary import write_to_user

_PROGRESS_AFTER_S = 3


class SearchClock:
    """Counts the time of one search, and shows it on a terminal. A job that only records has no summary."""

    def __init__(self, session: Session, tuner: str, kernel: str, configs: int | None = None) -> None:
        self._session = session
        self._tuner = tuner
        self._summary = session.job.summary
        self._label = f"tunebase: tuning {kernel[:40]}"
        self._of = f" of {configs}" if configs else ""
        self._started = time.monotonic()
        self._seconds = 0.0
        self._done = 0
        self._is_shown = False

    def tick(self, configs: int = 1) -> None:
        self._done += configs
        self._seconds = time.monotonic() - self._started
        total_s = self._summary.tuning_s + self._seconds if self._summary else 0
        if total_s > _PROGRESS_AFTER_S and os.environ.get("LOCAL_RANK", "0") == "0" and _is_terminal():
            self._is_shown = True
            write_to_user(f"\r{self._label}, {self._done}{self._of} ({total_s:.0f} s)\x1b[K")

    def stop(self, problem: JsonObject, where: TunerEnvironment) -> None:
        if self._is_shown:
            write_to_user("\r\x1b[K")
        if self._summary and self._done:
            self._summary.count("timed", problem, self._seconds)
        if self._done:
            with guard(self._tuner):  # The search's results are written next, whatever happens here.
                self._session.runs.searches.timed(self._tuner, problem, where, self._done, self._seconds)
        self._summary, self._is_shown, self._done = None, False, 0


def _is_terminal() -> bool:
    """A notebook or a logger replaces the stream, although the process may still have its terminal."""
    with suppress(OSError, ValueError, AttributeError):
        return sys.stderr.isatty()
    return False
