"""One process of the compile pool. It fills Triton's disk cache for a named target, and needs no GPU."""

import contextlib
import json
import os
import pickle
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import triton
import triton.compiler.code_generator  # Triton imports it late, which would be once in each worker.
from triton.runtime.cache import get_cache_manager
from triton.runtime.errors import OutOfResources

from tunebase._host.error_status import error_text, status_of
from tunebase._model.errors import TunebaseError
from tunebase._tuning.compile.messages import BuildJob, CompileJob, CompileResult
from tunebase._tuning.process.deadlines import PhaseStarted

# Kept beside a kernel in Triton's cache, for what a cache hit would not tell.
_NOTE = "tunebase.note"
_NICENESS = 10


def main(connection: Connection, set_up: Callable[[], object], max_shared_bytes: int | None) -> None:
    os.nice(_NICENESS)  # the timing process must never wait for a core
    loaded = None
    # If this fails midway, say for lack of memory, jobs can still be compiled: they bring their kernels.
    with contextlib.suppress(TunebaseError):
        loaded = set_up()
    compiler = _JobCompiler(max_shared_bytes)
    while True:
        job = connection.recv()
        connection.send(PhaseStarted("compile"))
        connection.send(
            pickle.loads(job.payload)(loaded) if isinstance(job, BuildJob) else compiler.perform(job)
        )


class _TargetOnlyDriver:
    """Answers the kernels that ask at compile time what they are compiled for."""

    def __init__(self, target: Any) -> None:
        self._target = target

    def get_current_target(self) -> Any:
        return self._target


class _JobCompiler:
    def __init__(self, max_shared_bytes: int | None) -> None:
        self._max_shared_bytes = self._usual_shared_bytes = max_shared_bytes
        self._watched_backends: set[type] = set()
        self._started = 0.0
        self._hash: str | None = None

    def perform(self, job: CompileJob) -> CompileResult:
        if job.variables is not None:
            os.environ.clear()
            os.environ.update(job.variables)
        self._max_shared_bytes = job.max_shared_bytes or self._usual_shared_bytes
        try:
            source, target, options = pickle.loads(job.payload)
        except Exception:
            return CompileResult(job.name)
        triton.runtime.driver.set_active(_TargetOnlyDriver(target))
        backend: Any = type(triton.compiler.make_backend(target))
        self._watch_stages(backend)
        if job.backend_hash:  # Each process keeps the first assembler version that it saw.
            backend.hash = lambda _: job.backend_hash
        self._started, self._hash = time.perf_counter(), None
        try:
            binary = triton.compile(source, target=target, options=options)
        except OutOfResources as error:
            return CompileResult(
                job.name, self._seconds(), "out_of_resources", error_text(error), error.required
            )
        except OSError:  # a full or read-only cache is no fault of the kernel
            return CompileResult(job.name)
        except Exception as error:
            return CompileResult(
                job.name, self._seconds(), status_of(error, "compile_error"), error_text(error)
            )
        if self._hash is None:  # no stage ran
            return CompileResult(
                job.name, _read_note(binary.hash).get("seconds"), files=binary.metadata_group
            )
        seconds = self._seconds()
        _write_note(binary.hash, {"seconds": seconds})
        return CompileResult(job.name, seconds, files=binary.metadata_group)

    def _seconds(self) -> float:
        return time.perf_counter() - self._started

    def _watch_stages(self, backend: Any) -> None:
        if backend in self._watched_backends:
            return
        self._watched_backends.add(backend)
        add_stages = backend.add_stages

        def add_watched_stages(instance: Any, stages: dict[str, Any], *args: Any, **kwargs: Any) -> None:
            add_stages(instance, stages, *args, **kwargs)
            stages.update({name: self._watched(stage) for name, stage in stages.items()})

        backend.add_stages = add_watched_stages

    def _watched(self, stage: Callable[[Any, dict[str, Any]], Any]) -> Callable[[Any, dict[str, Any]], Any]:
        """Give up once the kernel is known not to fit: such kernels are the slowest to assemble."""

        def watched_stage(module: Any, metadata: dict[str, Any]) -> Any:
            if self._hash is None:
                self._hash = metadata["hash"]
                note = _read_note(metadata["hash"])
                if self._too_large(note.get("shared")):
                    self._started = time.perf_counter() - note["seconds"]
                    raise OutOfResources(note["shared"], self._max_shared_bytes, "shared memory")
            lowered = stage(module, metadata)
            if self._too_large(metadata.get("shared")):
                _write_note(metadata["hash"], {"seconds": self._seconds(), "shared": metadata["shared"]})
                raise OutOfResources(metadata["shared"], self._max_shared_bytes, "shared memory")
            return lowered

        return watched_stage

    def _too_large(self, shared_bytes: int | None) -> bool:
        limit = self._max_shared_bytes
        return shared_bytes is not None and limit is not None and shared_bytes > limit


def _read_note(kernel_hash: str) -> dict[str, Any]:
    path = get_cache_manager(kernel_hash).get_file(_NOTE)
    try:
        return dict(json.loads(Path(path).read_text())) if path else {}
    except (OSError, ValueError):
        return {}


def _write_note(kernel_hash: str, note: dict[str, Any]) -> None:
    get_cache_manager(kernel_hash).put(json.dumps(note), _NOTE, binary=False)
