"""The public recorder, whose results a background thread uploads."""

import atexit
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

import msgspec

from tunebase._display.values import counted
from tunebase._host.detect import detect_device, detect_host, detect_versions, device_in_use
from tunebase._http.connection import load_server
from tunebase._http.destination import resolve
from tunebase._model.encoding import checked_run
from tunebase._model.errors import TunebaseError
from tunebase._model.records import JsonObject
from tunebase._model.run_facts import given_facts
from tunebase._spool.base_recorder import BaseRecorder
from tunebase._spool.lines import RunLines
from tunebase._spool.sender import Sender
from tunebase._spool.upload import logger

_open_recorders: set["Recorder"] = set()


class Recorder(BaseRecorder):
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
        known = given_facts(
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
        super().__init__(known)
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

    def describe(self, **facts: Any) -> None:
        """Fill in facts of the run that were unknown. Takes the constructor's keywords from `host` on."""
        with self._lock:
            # Once it is spooled, a detected device is as fixed as a given one.
            known = self._facts_with_device() if self._is_spooled and "device" in facts else self._facts
            self._fill_in(known, facts)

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
        super()._begin_run()
        self._is_spooled = self._was_delivered = False
        self._dropped = 0

    def _finish(self) -> bool:
        """Write the end of the run. Returns False if that was done before."""
        with self._lock:
            if self not in _open_recorders:
                return False
            if self._is_spooled:
                self._spool_end()
            _open_recorders.discard(self)
            self._lines = None
        if self._dropped:
            logger.warning("tunebase: run %s lost %s.", self.run_id, counted(self._dropped, "result"))
        return True

    def _spool(self, result: bytes | None) -> bool:
        if self._lines is None or self._sender is None:
            if self not in _open_recorders:
                raise TunebaseError("This recorder is closed. Make a new Recorder to log more results.")
            self._lines = RunLines.of(checked_run(self._facts_with_device()))
            self._sender = self._sender or Sender.acquire(self._destination)
            self._is_spooled = True
        try:
            self._sender.spool.append(self._lines, result)
        except OSError as error:
            self._dropped += result is not None
            if result is not None and self._dropped == 1:
                logger.warning(
                    "tunebase: results are being dropped, since %s cannot be written: %s. Set "
                    "TUNEBASE_SPOOL to another folder.",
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

    def _on_oversized_source(self, kernel: str) -> None:
        logger.warning("tunebase: the source of %s is over 1 MiB, so only its hash is kept.", kernel)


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
