"""One run of a hooked tuner."""

import threading
import uuid
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from tunebase._model.encoding import checked_run, encode_result
from tunebase._model.identity import text_hash
from tunebase._model.records import MAX_SOURCE_BYTES, Result
from tunebase._model.run_facts import filled_in, given_facts
from tunebase._model.storable import storable_text
from tunebase._spool.lines import RunLines

if TYPE_CHECKING:
    from tunebase.hooks.core.runs import Runs


class HookRecorder:
    """Takes the keywords of `Recorder`, but only writes to the spool of its `Runs`.

    A `Recorder` would load an HTTP client and start threads in the middle of a search, and wait for the
    server at its end.
    """

    def __init__(self, runs: "Runs", facts: dict[str, Any]) -> None:
        self.runs = runs
        self._facts = given_facts(**facts) | {"id": uuid.uuid4(), "started_at": datetime.now(UTC)}
        self._lines = RunLines.of(checked_run(self._facts))
        self._lock = threading.RLock()
        self._next_seq = 0
        self._sent_sources: set[tuple[str, str]] = set()

    def log(
        self,
        *,
        kernel: str,
        kernel_hash: str | None = None,
        kernel_source: str | None = None,
        kernel_path: object = None,
        error: str | BaseException | None = None,
        **members: Any,
    ) -> None:
        if not self.runs.is_open:
            return
        if kernel_hash is None and kernel_source is not None:
            kernel_hash = text_hash(storable_text(kernel_source))
        revision = kernel, str(kernel_hash)
        with self._lock:
            is_due = kernel_source is not None and revision not in self._sent_sources
            fits = is_due and len(storable_text(kernel_source or "").encode()) <= MAX_SOURCE_BYTES
            result: Result[Any] = Result(
                seq=self._next_seq,
                kernel=kernel,
                kernel_hash=kernel_hash,
                kernel_source=kernel_source if fits else None,
                kernel_path=None if kernel_path is None else str(kernel_path),
                error=f"{type(error).__name__}: {error}" if isinstance(error, BaseException) else error,
                **{"status": "ok", "measured_at": datetime.now(UTC), **members},
            )
            line = encode_result(result)
            self._next_seq += 1
            self.runs.unfinished.add(self)
            if self.runs.append(self._lines, line) and is_due:
                self._sent_sources.add(revision)

    def describe(self, **facts: Any) -> None:
        """Fill in facts that were unknown. A run with no result is not stored."""
        if self.runs.is_open:
            with self._lock:
                self._restate(filled_in(self._facts, given_facts(**facts)))

    def finish(self) -> None:
        if self.runs.is_open and self in self.runs.unfinished:
            with self._lock:
                self.runs.unfinished.discard(self)
                self._restate({"finished_at": datetime.now(UTC)} | self._facts)
            self.runs.hand_over()

    def _restate(self, facts: dict[str, Any]) -> None:
        self._lines = RunLines.of(checked_run(facts))
        self._facts = facts
        if self._next_seq:
            self.runs.append(self._lines, None)
