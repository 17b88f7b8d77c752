"""Makes the records of one run. It loads no HTTP client and starts no thread, so hooks can use it."""

import os
import threading
import uuid
from abc import ABC, abstractmethod
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Literal

from tunebase._model.encoding import InvalidRecordError, checked_run, encode_result
from tunebase._model.identity import text_hash
from tunebase._model.records import MAX_SOURCE_BYTES, JsonObject, Result, Stage, Status
from tunebase._model.run_facts import filled_in, given_facts
from tunebase._model.storable import storable_text
from tunebase._spool.lines import RunLines


class BaseRecorder(ABC):
    """Checks, numbers and encodes a run's results. A subclass writes them to a spool."""

    def __init__(self, facts: JsonObject) -> None:
        self._facts = facts
        self._begin_run()
        checked_run(self._facts)

    def log(
        self,
        *,
        kernel: str,
        key: Mapping[str, Any],
        config: Any,
        latency_ms: float | None = None,
        status: Status = "ok",
        spread_ms: float | None = None,
        samples: int | None = None,
        stage: Stage = "screen",
        checked: bool | None = None,
        baseline: Literal["config", "callable"] | None = None,
        error: str | BaseException | None = None,
        source_status: str | None = None,
        kernel_hash: str | None = None,
        kernel_path: str | os.PathLike[str] | None = None,
        kernel_source: str | None = None,
        compile_s: float | None = None,
        registers: int | None = None,
        spills: int | None = None,
        shared_bytes: int | None = None,
        generation: int | None = None,
        elapsed_s: float | None = None,
        measured_at: datetime | None = None,
        facts: JsonObject | None = None,
        specialization: JsonObject | None = None,
    ) -> None:
        """Record a timing, or with a `status` and no latency, a failure. `config` may be a triton.Config.

        Once this returns, the result outlives the process. Invalid input raises a `TunebaseError`.
        """
        if isinstance(error, BaseException):
            error = f"{type(error).__name__}: {error}"
        with self._lock:
            if kernel_source is not None:
                kernel_hash, kernel_source = self._revision(kernel, kernel_hash, kernel_source)
            result = Result(
                seq=self._next_seq,
                kernel=kernel,
                key=key,
                config=config,
                status=status,
                latency_ms=latency_ms,
                spread_ms=spread_ms,
                samples=samples,
                stage=stage,
                checked=checked,
                baseline=baseline,
                error=error,
                source_status=source_status,
                kernel_hash=kernel_hash,
                kernel_path=None if kernel_path is None else str(kernel_path),
                kernel_source=kernel_source,
                compile_s=compile_s,
                registers=registers,
                spills=spills,
                shared_bytes=shared_bytes,
                generation=generation,
                elapsed_s=elapsed_s,
                measured_at=measured_at or datetime.now(UTC),
                facts=facts,
                specialization=specialization,
            )
            line = encode_result(result)
            self._next_seq += 1
            if self._spool(line) and kernel_source is not None:
                self._sent_sources.add((str(kernel), str(kernel_hash)))

    @abstractmethod
    def _spool(self, result: bytes | None) -> bool:
        """Write an encoded result, or with None just the run's facts. Returns whether that worked."""

    def _on_oversized_source(self, kernel: str) -> None:  # noqa: B027
        """Called once for a revision whose source is too long to store."""

    def _begin_run(self) -> None:
        self._facts |= {"id": uuid.uuid4(), "started_at": datetime.now(UTC)}
        self._lock = threading.RLock()
        self._lines: RunLines | None = None  # The encoded facts; None after they change.
        self._next_seq = 0
        self._source_hashes: dict[str, str] = {}
        self._sent_sources: set[tuple[str, str]] = set()

    def _fill_in(self, known: JsonObject, new: Mapping[str, Any]) -> None:
        merged = filled_in(known, given_facts(**new))
        checked_run(merged)
        self._facts, self._lines = merged, None
        self._spool(None)

    def _spool_end(self) -> None:
        self._facts.setdefault("finished_at", datetime.now(UTC))
        self._lines = None
        self._spool(None)

    def _revision(self, kernel: str, kernel_hash: str | None, source: str) -> tuple[str, str | None]:
        """The revision's hash, and its source if that is yet to be sent and within the limit."""
        if not isinstance(source, str):
            raise InvalidRecordError(f"Invalid result: kernel_source is text, not {type(source).__name__}.")
        if kernel_hash is None:
            if source not in self._source_hashes:
                self._source_hashes[source] = text_hash(storable_text(source))
            kernel_hash = self._source_hashes[source]
        revision = str(kernel), str(kernel_hash)
        if revision in self._sent_sources:
            return kernel_hash, None
        if len(storable_text(source).encode()) > MAX_SOURCE_BYTES:
            self._on_oversized_source(kernel)
            self._sent_sources.add(revision)
            return kernel_hash, None
        return kernel_hash, source
