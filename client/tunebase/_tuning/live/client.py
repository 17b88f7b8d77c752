"""Sends a running program's compilations to its compile server, and waits for them."""

import functools
import hashlib
import os
import socket
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import triton
from triton.runtime.cache import get_cache_manager

from tunebase._tuning.compile import by_value
from tunebase._tuning.compile.messages import CompileJob, CompileResult
from tunebase._tuning.compile.serialize import weight_of
from tunebase._tuning.live.address import connect, worker_variables

# The server answers twice a second, but not while its fork server is importing torch.
_SILENCE_S = 120


@dataclass(eq=False)
class Compilation:
    """One that the program would have started. `result` is set once the pool has finished with it."""

    job: CompileJob
    source: Any
    cache: Any  # Triton's manager of the folder where the program will look for the kernel
    result: CompileResult | None = None
    priority: float | None = None


class _CompilationFound(BaseException):
    """Not an Exception, since Inductor would log it as a failure."""


class _ThreadLink(threading.local):
    is_looking = False
    connection: Connection | None = None
    owner: tuple[str, int] | None = None


_link = _ThreadLink()


def compilation_in(call: Callable[[], object], max_shared_bytes: int | None = None) -> Compilation | None:
    """Stops `call` where Triton would start to compile. None if it does not, or no worker could do it."""
    _watch_compiler()
    _link.is_looking = True
    try:
        call()
        return None
    except _CompilationFound as found:
        key, source, backend, options = found.args
    except Exception:  # The search meets this error again, and deals with it as ever.
        return None
    finally:
        _link.is_looking = False
    name = hashlib.sha256(key.encode()).hexdigest()
    cache, knobs = get_cache_manager(name), triton.knobs
    if files := cache.get_group(_group_name(source)):
        return Compilation(CompileJob(name, 0, b""), source, cache, CompileResult(name, files=files))
    if knobs.runtime.add_stages_inspection_hook or knobs.compilation.always_compile:
        return None
    try:
        payload = by_value.dumps((source, backend.target, vars(options)))
    except Exception:
        return None
    variables = worker_variables() | {"TRITON_CACHE_DIR": str(Path(knobs.cache.dir).absolute())}
    job = CompileJob(
        name, weight_of(source, vars(options)), payload, max_shared_bytes, variables, backend.hash()
    )
    return Compilation(job, source, cache)


class CompileClient:
    """If the server fails, `on_failure` is told, and every compilation counts as finished from then on."""

    def __init__(self, job: str, on_failure: Callable[[Exception], None]) -> None:
        self._job = job
        self._on_failure = on_failure
        self._has_failed = False

    def submit(self, compilation: Compilation, priority: float = 0) -> None:
        """Priority 0 is for what a search will wait for. Guesses have higher numbers, and start later."""
        if compilation.result is None and (compilation.priority is None or priority < compilation.priority):
            compilation.priority = priority
            self._send("submit", compilation.job, priority)

    def withdraw(self, compilations: Collection[Compilation]) -> None:
        """Drops the guesses that have not started."""
        if guesses := [each for each in compilations if each.result is None and (each.priority or 0) > 0]:
            for each in guesses:
                each.priority = None
            self._send("withdraw", [each.job.name for each in guesses])

    def as_completed(self, compilations: Collection[Compilation]) -> Iterator[Compilation]:
        for each in compilations:
            self.submit(each, -1)
        left = list(compilations)
        while left:
            if all(each.result is None for each in left):
                self._collect(left)
            done, left = [each for each in left if each.result], [each for each in left if not each.result]
            yield from done

    def wait(self, compilations: Collection[Compilation]) -> None:
        for _ in self.as_completed(compilations):
            pass

    def _collect(self, compilations: list[Compilation]) -> None:
        results = {}
        try:
            if connection := self._send("wait", [each.job.name for each in compilations]):
                with _closed_if_interrupted(connection):
                    if not connection.poll(_SILENCE_S):
                        raise TimeoutError(f"no answer in {_SILENCE_S} s")
                    results = {result.job: result for result in connection.recv()}
        except (EOFError, OSError) as error:
            self._fail(error)
        for each in compilations:
            each.result = CompileResult(each.job.name) if self._has_failed else results.get(each.job.name)
            if each.result and each.result.files:
                _copy_to_own_cache(each, each.result.files)

    def _send(self, *message: Any) -> Connection | None:
        """Each thread has a connection of its own, and so does a forked process."""
        if self._has_failed:
            return None
        try:
            if _link.connection is None or _link.connection.closed or _link.owner != (self._job, os.getpid()):
                _link.connection, _link.owner = (
                    Connection(connect(self._job).detach()),
                    (self._job, os.getpid()),
                )
            with _closed_if_interrupted(_link.connection):
                _link.connection.send(message)
        except OSError as error:
            self._fail(error)
            return None
        return _link.connection

    def _fail(self, error: Exception) -> None:
        self._has_failed = True
        self._on_failure(error)


def build_launcher(compilation: Compilation) -> None:
    """Triton 3.6 runs a C compiler for each kernel's launcher. That can be done while the pool compiles."""
    with suppress(Exception):  # The launcher is in Triton's cache before the missing metadata is noticed.
        triton.runtime.driver.active.launcher_cls(compilation.source, SimpleNamespace())


@contextmanager
def _closed_if_interrupted(connection: Connection) -> Iterator[None]:
    """A notebook goes on after Ctrl-C, and half a message would stall the server for every rank."""
    try:
        yield
    except BaseException:
        # Closing alone would not tell the server, while a forked process has a copy.
        with connection, socket.fromfd(connection.fileno(), socket.AF_UNIX, socket.SOCK_STREAM) as end:
            end.shutdown(socket.SHUT_RDWR)
        raise


def _copy_to_own_cache(compilation: Compilation, files: dict[str, str]) -> None:
    """The job may have come first from a rank with another cache folder, as Inductor gives each GPU."""
    cache, group = compilation.cache, _group_name(compilation.source)
    with suppress(OSError):
        is_same_kernel = all(Path(path).parent.name == cache.key for path in files.values())
        if is_same_kernel and not cache.get_group(group):
            cache.put_group(
                group, {name: cache.put(Path(path).read_bytes(), name) for name, path in files.items()}
            )


def _group_name(source: Any) -> str:
    return f"{source.name[:150]}.json"


@functools.cache
def _watch_compiler() -> None:
    """Every compilation makes its cache key first, whoever began it."""
    compiler = triton.compiler.compiler
    get_cache_key = compiler.get_cache_key

    def get_or_stop(source: Any, backend: Any, options: Any, *args: Any, **kwargs: Any) -> Any:
        key = get_cache_key(source, backend, options, *args, **kwargs)
        if _link.is_looking:
            raise _CompilationFound(key, source, backend, options)
        return key

    compiler.get_cache_key = get_or_stop
