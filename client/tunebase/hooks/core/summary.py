"""Counts what became of a job's searches, in all its processes, and words its last line."""

import atexit
import functools
import os
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Literal

# borrowed: the winner is of another timing method, or was stored with less known of its specialisation.
# extended: the winner was timed against candidates that the fleet had not tried.
# refused: the winner did not fit, so the kernel was tuned.
SearchOutcome = Literal["reused", "borrowed", "extended", "missed", "refused"]

_FILE = "searches"


class JobSummary:
    """Each process appends to a file in the job's folder. One that cannot reach it prints its own line."""

    def __init__(self, folder: str) -> None:
        self._path = Path(folder, _FILE)
        self._own: list[str] = []
        atexit.register(self._print_own)
        os.register_at_fork(after_in_child=self._own.clear)

    def count(self, outcome: SearchOutcome) -> None:
        try:
            with self._path.open("a") as file:
                file.write(f"{outcome}\n")
        except OSError:
            self._own.append(outcome)

    def print(self) -> None:
        with suppress(OSError):
            _print(self._path.read_text().split() if self._path.exists() else [])

    def _print_own(self) -> None:
        if self._own:
            _print(self._own)


summary_in = functools.cache(JobSummary)


def say(message: str) -> None:
    with suppress(OSError, ValueError, AttributeError):  # The program may have closed or dropped the stream.
        sys.stderr.write(f"tunebase: {message}\n")
        sys.stderr.flush()


def _print(outcomes: list[str]) -> None:
    counts = Counter(outcomes)

    def of_which(**details: str) -> str:
        parts = [f"{counts[outcome]:,} {words}" for outcome, words in details.items() if counts[outcome]]
        return f" ({', '.join(parts)})" if parts else ""

    reused, missed = (
        counts["reused"] + counts["borrowed"],
        counts["missed"] + counts["refused"] + counts["extended"],
    )
    borrowed = of_which(borrowed="of another timing method or an unknown specialisation")
    misses = of_which(refused="with a winner that did not fit", extended="with only new configs to time")
    say(f"reused {reused:,} winner{'s' * (reused != 1)}{borrowed}, missed {missed:,}{misses}.")
