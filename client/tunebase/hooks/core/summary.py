"""The last line of a job, which counts its searches over all processes."""

import atexit
import functools
import os
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Literal

from tunebase._display.values import counted
from tunebase._model.identity import canonical_json, text_hash
from tunebase._model.records import JsonObject
from tunebase._model.storable import storable
from tunebase.hooks.core.options import TuningOptions

SearchOutcome = Literal[
    "reused",
    "other_method",  # The winner was timed by another method than this job's.
    "unknown_method",  # The winner's timing method, or this job's, is unknown.
    "less_specialized",  # Less is known of the winner's specialisation than of this problem's.
    "wider",  # The winner is from outside the kernel's list.
    "extended",  # The winner was timed against candidates that the fleet had not tried.
    "predicted",  # There was no winner, and history chose what to time.
    "missed",
    "refused",  # The winner did not fit, so the kernel was tuned.
    "timed",  # Configs were timed, after any of the above or without reuse.
    "saved",  # Its launch was saved.
    "present",  # Its launch was in the folder, or another process was saving it.
    "unsaved",  # Its launch was skipped.
]

_FILE = "searches"


class JobSummary:
    """Each process appends to a file in the job's folder. One that cannot reach it prints its own line."""

    def __init__(self, folder: str, options: TuningOptions) -> None:
        self.tuning_s = 0.0
        self._path = Path(folder, _FILE)
        self._options = options
        self._own: list[str] = []
        atexit.register(self._print_own)
        os.register_at_fork(after_in_child=self._own.clear)

    def count(
        self, outcome: SearchOutcome, problem: JsonObject | None = None, seconds: float = 0, size: int = 0
    ) -> None:
        self.tuning_s += seconds
        line = f"{outcome} {os.getpid()} {text_hash(canonical_json(storable(problem)))} {seconds} {size}"
        try:
            with self._path.open("a") as file:
                file.write(f"{line}\n")
        except OSError:
            self._own.append(line)

    def print(self) -> None:
        with suppress(OSError):
            self._print(self._path.read_text().splitlines() if self._path.exists() else [])

    def _print_own(self) -> None:
        if self._own:
            self._print(self._own)

    def _print(self, lines: list[str]) -> None:
        events = [line.split() for line in lines]
        counts = Counter(outcome for outcome, *_ in events)
        timed, predicted = ({(e[1], e[2]) for e in events if e[0] == kind} for kind in ("timed", "predicted"))
        # Ranks tune at the same time, so the job has waited for the slowest.
        by_process = [sum(float(e[3]) for e in events if e[1] == pid) for pid in {e[1] for e in events}]
        parts = []
        if folder := self._options.save_launches:
            parts.append(_saving_in_words(events, folder))
        if self._options.reuse:
            parts.append(_reuse_in_words(counts))
        if counts["predicted"]:
            parts.append(f"predicted configs for {counted(counts['predicted'], 'problem')}")
        if tuned := len(timed - predicted):
            parts.append(f"tuned {counted(tuned, 'problem')}")
        parts.append(f"{max(by_process):,.1f} s spent tuning" if timed else "no config was timed")
        say(f"{'; '.join(parts)}.")


summary_in = functools.cache(JobSummary)


def say(message: str) -> None:
    write_to_user(f"tunebase: {message}\n")


def write_to_user(text: str) -> None:
    with suppress(OSError, ValueError, AttributeError):  # The program may have closed or dropped the stream.
        sys.stderr.write(text)
        sys.stderr.flush()


def _saving_in_words(events: list[list[str]], folder: str) -> str:
    """Each problem counts once, however many ranks met it."""
    saved, present, unsaved = (
        {e[2] for e in events if e[0] == kind} for kind in ("saved", "present", "unsaved")
    )
    size_mb = sum(int(e[4]) for e in events) / 1e6
    words = f"saved {counted(len(saved), 'launch')} ({size_mb:,.1f} MB) in {folder}"
    if found := len(present - saved - unsaved):
        words += f", found {found:,} there already"
    return f"{words}, skipped {len(unsaved - saved):,}" if unsaved - saved else words


def _reuse_in_words(counts: Counter[str]) -> str:
    def of_which(**details: str) -> str:
        parts = [f"{counts[outcome]:,} {words}" for outcome, words in details.items() if counts[outcome]]
        return f" ({', '.join(parts)})" if parts else ""

    special = {
        "wider": "from a wider sweep",
        "other_method": "timed by another method",
        "unknown_method": "with a timing method that may differ",
        "less_specialized": "stored without all sizes and constants",
    }
    reused = sum(counts[outcome] for outcome in ("reused", *special))
    words = f"reused {counted(reused, 'winner')}{of_which(**special)}"
    if missed := sum(counts[outcome] for outcome in ("missed", "refused", "extended", "predicted")):
        why = of_which(refused="with a winner that did not fit", extended="with only new configs to time")
        words += f", missed {missed:,}{why}"
    return words
