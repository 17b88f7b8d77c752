"""What the compile pool is given and what it returns. Unpickling these needs neither torch nor Triton."""

from dataclasses import dataclass, field
from typing import Any

from tunebase._model.records import Status


@dataclass(frozen=True)
class CompileJob:
    """One Triton compilation. Launches that specialise alike make jobs of the same name."""

    name: str
    weight: float  # grows with the expected compile time
    payload: bytes
    max_shared_bytes: int | None = None  # in place of the pool's own limit
    # The variables of the job's process, and the toolchain's part of its cache key.
    variables: dict[str, str] | None = None
    backend_hash: str | None = None


@dataclass(frozen=True)
class BuildJob(CompileJob):
    """Another compiler's work. The payload is a pickled function, called with what `set_up` returned."""


@dataclass(frozen=True)
class CompileResult:
    """How a job ended. With neither a failure nor a time, the caller must compile the kernel itself."""

    job: str
    seconds: float | None = None
    failure: Status | None = None
    error: str | None = None
    shared_bytes: int | None = None
    files: dict[str, str] = field(default_factory=dict)  # the paths in Triton's cache, by name


@dataclass(frozen=True)
class KernelResources:
    """What the Triton kernels of one call use. Of several kernels, the largest figure counts."""

    registers: int | None = None
    spills: int | None = None
    shared_bytes: int | None = None
    launches: list[dict[str, Any]] = field(default_factory=list)
    jobs: frozenset[str] = frozenset()  # the names of the jobs that compiled them
