"""Records the results of one run."""

import atexit
import os
import threading
import uuid
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal, Self

import msgspec

from tunebase._host.detect import detect_device, detect_host, detect_versions, device_in_use
from tunebase._http.connection import load_server
from tunebase._http.destination import resolve
from tunebase._model.encoding import InvalidRecordError, checked_run, encode_result
from tunebase._model.errors import TunebaseError
from tunebase._model.identity import text_hash
from tunebase._model.records import MAX_SOURCE_BYTES, JsonObject, Result, Stage, Status
from tunebase._model.run_facts import filled_in, given_facts
from tunebase._model.storable import storable_text
from tunebase._spool.lines import RunLines
from tunebase._spool.sender import Sender
from tunebase._spool.upload import logger

_open_recorders: set["Recorder"] = set()


class Recorder:
    """One run: a search or sweep on one host and GPU.

    `log` writes each result to a spool on disk, from which a background thread posts it. Nothing waits
    for the network but `flush` and `close`. Threads may share a recorder, and in a forked child it goes
    on as a new run. `host`, `device` and `versions` are detected unless given.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        db: str | os.PathLike[str] | None = None,
        host: str | None = None,
        tuner: str | None = None,
        algorithm: str | None = None,
        model: str | None = None,
        group: str | None = None,
        shard: str | None = None,
        tags: Mapping[str, Any] | None = None,
        device: str | Mapping[str, str | None] | None = None,
        versions: Mapping[str, str | None] | None = None,
        timing: Mapping[str, str | None] | None = None,
        search_space: Mapping[str, Any] | None = None,
        facts: Mapping[str, Any] | None = None,
    ) -> None:
        self._destination = resolve(url, token, db)
        self._facts = given_facts(
            host=detect_host() if host is None else host,
            tuner=tuner,
            algorithm=algorithm,
            model=model,
            group=group,
            shard=shard,
            tags=tags,
            device=device,
            versions=detect_versions(helion=tuner == "helion") if versions is None else versions,
            timing=timing,
            search_space=search_space,
            facts=facts,
        )
        self._lines: RunLines | None
        self._begin_run()
        checked_run(self._facts)
        self._detected = detect_device() if device is None else None
        if self._destination.db is not None:
            load_server()
        sender = Sender.acquire(self._destination)
        self._sender: Sender | None = sender
        if self._destination.is_file:
            # Starting it later would compete with the timings. The sender reports a failure.
            with suppress(TunebaseError):
                sender.connection.open()
        _open_recorders.add(self)

    @property
    def run_id(self) -> str:
        return str(self._facts["id"])

    @property
    def dropped(self) -> int:
        """How many results could not be written to the spool, as on a full disk."""
        return self._dropped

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
            )
            line = encode_result(result)
            self._next_seq += 1
            if self._spool(line) and kernel_source is not None:
                self._sent_sources.add((str(kernel), str(kernel_hash)))

    def describe(self, **facts: Any) -> None:
        """Fill in facts of the run that were unknown. Takes the constructor's keywords from `host` on."""
        with self._lock:
            # Once it is spooled, a detected device is as fixed as a given one.
            known = self._facts_with_device() if self._is_spooled and "device" in facts else self._facts
            merged = filled_in(known, given_facts(**facts))
            checked_run(merged)
            self._facts, self._lines = merged, None
            self._spool(None)

    def flush(self, timeout: float = 30) -> bool:
        """Wait until the server has answered for all that was logged, and say whether it did in time."""
        return self._sender is None or self._sender.flush(timeout)

    def close(self, timeout: float | None = None) -> bool:
        """End the run, and say whether everything was delivered. What was not stays in the spool.

        By default this waits 30 s at most, and less if the server takes nothing.
        """
        if self._finish():
            self._was_delivered = self._sender is None or self._sender.release(timeout)
        return self._was_delivered

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<tunebase.Recorder of run {self.run_id} for {self._destination.label}>"

    def _begin_run(self) -> None:
        self._facts |= {"id": uuid.uuid4(), "started_at": datetime.now(UTC)}
        self._lock = threading.RLock()
        self._lines = None
        self._is_spooled = False
        self._next_seq = self._dropped = 0
        self._was_delivered = False
        self._source_hashes: dict[str, str] = {}
        self._sent_sources: set[tuple[str, str]] = set()

    def _finish(self) -> bool:
        """Write the end of the run. Returns False if that was done before."""
        with self._lock:
            if self not in _open_recorders:
                return False
            if self._is_spooled:
                self._facts["finished_at"], self._lines = datetime.now(UTC), None
                self._spool(None)
            _open_recorders.discard(self)
            self._lines = None
        if self._dropped:
            logger.warning("tunebase: %d result(s) of run %s were dropped.", self._dropped, self.run_id)
        return True

    def _spool(self, result: bytes | None) -> bool:
        if self._lines is None or self._sender is None:
            if self not in _open_recorders:
                raise TunebaseError("This recorder is closed.")
            self._lines = RunLines.of(checked_run(self._facts_with_device()))
            self._sender = self._sender or Sender.acquire(self._destination)
            self._is_spooled = True
        try:
            self._sender.spool.append(self._lines, result)
        except OSError as error:
            self._dropped += result is not None
            if result is not None and self._dropped == 1:
                logger.warning(
                    "tunebase: results are being dropped, since %s cannot be written: %s. "
                    "TUNEBASE_SPOOL names another folder.",
                    self._sender.spool.folder,
                    error.strerror,
                )
            return False
        return True

    def _facts_with_device(self) -> JsonObject:
        if "device" in self._facts:
            return self._facts
        # By its first result a job has chosen its GPU. A forked child has to look for itself.
        if not self._is_spooled:
            self._detected = (device_in_use() or self._detected) if self._sender else detect_device()
        return self._facts | {"device": msgspec.to_builtins(self._detected)}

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
            logger.warning("tunebase: the source of %s is over 1 MiB, so only its hash is kept.", kernel)
            self._sent_sources.add(revision)
            return kernel_hash, None
        return kernel_hash, source


def _finish_all() -> None:
    """Runs before the senders' own exit handler, which then waits once for all their runs."""
    for recorder in list(_open_recorders):
        recorder._finish()


def _begin_new_runs() -> None:
    for recorder in _open_recorders:
        recorder._sender = None
        recorder._begin_run()


atexit.register(_finish_all)
os.register_at_fork(after_in_child=_begin_new_runs)
