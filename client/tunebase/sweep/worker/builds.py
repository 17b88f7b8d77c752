"""Runs a sweep's `build` for each config, and keeps what it returns for every process of the sweep."""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from tunebase._host.error_status import error_text
from tunebase._host.sources import SourceFiles
from tunebase._model.errors import TunebaseError
from tunebase._model.identity import canonical_config, text_hash
from tunebase._tuning.compile.messages import BuildJob, CompileResult
from tunebase._tuning.process.scratch import scratch_folder
from tunebase.sweep.spec.launches import SweepSource
from tunebase.sweep.spec.plan import config_of
from tunebase.sweep.spec.space import stored
from tunebase.sweep.spec.spec import Sweep, Target


class SourceGuard:
    """Notices an edit during the sweep, after which results would be stored under the wrong revision."""

    def __init__(self, sweep: Sweep, spec: SweepSource) -> None:
        self.files = SourceFiles(sweep._sources, spec.path.parent)
        self.identity = text_hash(f"{spec.path} {getattr(spec, 'name', None)}")

    def begin(self) -> None:
        """Fix the sources as they are, also for the processes that start later."""
        if self.files.paths:
            self._first_digest().write_text(self.files.digest())

    def check(self) -> None:
        if self.files.paths and self.files.digest() != self._first_digest().read_text():
            raise TunebaseError(
                "a source file was edited during the sweep; sweep again to time the new revision"
            )

    def _first_digest(self) -> Path:
        return scratch_folder() / f"{self.identity}.sources"


@dataclass(frozen=True)
class Build:
    """The build of one config. It pickles, and the pool calls it with the sweep that it has loaded."""

    name: str
    candidate: int
    target: Target
    sources: SourceGuard

    @classmethod
    def of(cls, sweep: Sweep, candidate: int, target: Target, sources: SourceGuard) -> "Build":
        config = canonical_config(stored(config_of(sweep, candidate, target)))
        name = text_hash(f"{sources.identity} {sources.files.digest()} {target} {config}")
        return cls(f"build-{name}", candidate, target, sources)

    def job(self) -> BuildJob:
        return BuildJob(self.name, 0, pickle.dumps(self))

    def __call__(self, sweep: Sweep | None) -> CompileResult:
        """With no time in the result, the timing process builds again, and reports what is in the way."""
        try:
            return self.perform(sweep) if sweep else CompileResult(self.name)
        except TunebaseError:
            return CompileResult(self.name)

    def is_done(self) -> bool:
        return self._product_file().exists()

    def product(self) -> Any:
        return pickle.loads(self._product_file().read_bytes())

    def perform(self, sweep: Sweep) -> CompileResult:
        assert sweep.build is not None
        config = config_of(sweep, self.candidate, self.target)
        failure = None
        try:
            self._product_file().unlink(missing_ok=True)
            folder = Path(tempfile.mkdtemp(dir=scratch_folder()))
            with tempfile.TemporaryFile() as printed, _printing_to(printed):
                started = time.perf_counter()
                try:
                    product = sweep.build(config, self.target, folder)
                except (OSError, TunebaseError):
                    raise
                except (Exception, SystemExit) as error:
                    failure = _failure_text(error, printed)
                seconds = time.perf_counter() - started
            self.sources.check()
            if failure is not None:
                return CompileResult(self.name, seconds, "compile_error", failure)
            (folder / ".product").write_bytes(_pickled(product))
            (folder / ".product").replace(self._product_file())
        except OSError as error:  # no compiler, or a full disk
            raise TunebaseError(f"build failed: {error_text(error)}") from None
        return CompileResult(self.name, seconds)

    def _product_file(self) -> Path:
        return scratch_folder() / f"{self.name}.pickle"


def _pickled(product: Any) -> bytes:
    try:
        return pickle.dumps(product)
    except Exception:
        raise TunebaseError(
            f"build returned a {type(product).__name__}, which cannot be pickled for another process; "
            "return the path of what it built, and load that in run"
        ) from None


@contextmanager
def _printing_to(file: IO[bytes]) -> Iterator[None]:
    """Redirect by descriptor, which a compiler inherits."""
    originals = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    sys.stdout.flush()
    for descriptor in originals:
        os.dup2(file.fileno(), descriptor)
    try:
        yield
    finally:
        sys.stdout.flush()
        for descriptor, original in originals.items():
            os.dup2(original, descriptor)
            os.close(original)


def _failure_text(error: BaseException, printed: IO[bytes]) -> str:
    """The compiler's message first, whether it was captured or printed, and then the exception."""
    sys.stdout.flush()
    printed.seek(0)
    captured = [error.stdout, error.stderr] if isinstance(error, subprocess.CalledProcessError) else []
    parts = [printed.read(), *captured, error_text(error)]
    texts = [part.decode(errors="replace") if isinstance(part, bytes) else part for part in parts if part]
    return "\n".join(text.strip() for text in texts)
