"""Watches the Triton launches of one call, and stops it at one that is not compiled yet.

The call is abandoned there and made again once the pool has filled Triton's disk cache. So the pool
compiles exactly what a real launch specialises to, and the caller never sees the output of a skipped kernel.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import triton
import triton.compiler

from tunebase._tuning.compile.messages import CompileJob, KernelResources
from tunebase._tuning.compile.serialize import job_name, pack


class NotCompiledYet(BaseException):
    """Not an Exception, so that it passes the handlers of the code under test."""

    def __init__(self, job: CompileJob) -> None:
        self.job = job


class LaunchInterceptor:
    """Make it before any kernel runs: a kernel keeps the `compile` that it finds at its first launch."""

    def __init__(self) -> None:
        self.compiled: set[str] = set()
        self._deferring = False
        self._job_by_hash: dict[str, str] = {}
        self._compile = triton.compiler.compile
        triton.compiler.compile = self._compile_or_defer
        if triton.knobs.runtime.interpret:
            from triton.runtime.interpreter import InterpretedFunction

            self._kernel_class = InterpretedFunction
        else:
            self._kernel_class = triton.JITFunction

    @contextmanager
    def watching(self, on_launch: Callable[[Any], None], *, defer: bool) -> Iterator[list[Any]]:
        """Yields the compiled kernels launched. Nothing stays in the launch path, to slow a timed call."""
        launch = self._kernel_class.run
        binaries: list[Any] = []

        def watched_launch(kernel: Any, *args: Any, **kwargs: Any) -> Any:
            on_launch(kernel)
            self._deferring = defer
            try:
                binary = launch(kernel, *args, **kwargs)
            finally:
                self._deferring = False
            if binary is not None and binary not in binaries:
                binaries.append(binary)
            return binary

        self._kernel_class.run = watched_launch
        try:
            yield binaries
        finally:
            self._kernel_class.run = launch

    def resources(self, binaries: list[Any]) -> KernelResources:
        def largest(holders: list[Any], name: str) -> int | None:
            return max((getattr(holder, name) for holder in holders if hasattr(holder, name)), default=None)

        options = ("name", "num_warps", "num_stages", "num_ctas")
        metadata = [binary.metadata for binary in binaries]
        return KernelResources(
            registers=largest(binaries, "n_regs"),
            spills=largest(binaries, "n_spills"),
            shared_bytes=largest(metadata, "shared"),
            launches=[{option: getattr(entry, option, None) for option in options} for entry in metadata],
            jobs=frozenset(self._job_by_hash.get(binary.hash, "") for binary in binaries),
        )

    def _compile_or_defer(self, source: Any, target: Any = None, options: Any = None, **more: Any) -> Any:
        if not self._deferring:
            return self._compile(source, target=target, options=options, **more)
        name = job_name(source, options)
        if name not in self.compiled:
            try:
                job = pack(source, target, options)
            except Exception:  # it cannot be pickled, so it compiles here
                self.compiled.add(name)
            else:
                raise NotCompiledYet(job)
        binary = self._compile(source, target=target, options=options, **more)
        self._job_by_hash[binary.hash] = name
        return binary
