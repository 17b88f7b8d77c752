"""Version 1 of the wire format: the records that workers, hooks and readers make and the server stores.

Members that a reader does not know are ignored, so a new optional member is a compatible change.
"""

from datetime import datetime
from typing import Annotated, Any, Generic, Literal, TypeVar, get_args
from uuid import UUID

from msgspec import Meta, Struct

MAX_RESULTS = 10_000
MAX_BATCHES = 1000
MAX_BODY_BYTES = 32 * 2**20
MAX_NESTING = 32
MAX_SOURCE_BYTES = 2**20
# The fact of a run that names the file it was imported from.
FILE_FACT = "import_file"
MAX_ERROR_BYTES = 16 * 2**10
MAX_NAME_CHARS = 512

Status = Literal[
    "ok",
    "compile_error",
    "out_of_resources",
    "runtime_error",
    "wrong_result",
    "timeout",
    "crashed",
    "skipped",
    "unfinished",
    "failed",
    "selected",
]
Stage = Literal["screen", "final", "copied"]

STATUSES: tuple[Status, ...] = get_args(Status)
STAGES: tuple[Stage, ...] = get_args(Stage)
FAILURES = frozenset(STATUSES) - {"ok", "skipped", "unfinished", "selected"}

JsonObject = dict[str, Any]
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
# The upper bound shuts out infinity, and keeps sums of many values finite.
Duration = Annotated[float, Meta(ge=0, le=1e100)]
Name = Annotated[str, Meta(max_length=MAX_NAME_CHARS)]

# Keys and configs are JSON objects. The server reads them as undecoded text, to skip those it knows.
ObjectT = TypeVar("ObjectT")


class Device(Struct, omit_defaults=True, kw_only=True):
    """The GPU of a run. `name` is part of the environment, and so is `arch` if the name has no number."""

    name: Name | None = None
    uuid: Name | None = None
    arch: Name | None = None
    driver: Name | None = None


class Timing(Struct, omit_defaults=True, kw_only=True):
    """How latencies were measured. All of it is part of the environment."""

    statistic: Annotated[Name, Meta(examples=["median", "min", "mean"])] | None = None
    cache: Annotated[Name, Meta(examples=["flushed", "warm"])] | None = None
    launch: Annotated[Name, Meta(examples=["eager", "graph"])] | None = None


class Run(Struct, omit_defaults=True, kw_only=True):
    """One search or sweep on one host. A fact that was unknown may be filled in once."""

    id: UUID
    host: Name | None = None
    tuner: Name | None = None
    algorithm: Name | None = None
    model: Name | None = None
    group: Annotated[Name, Meta(description="Shared by the runs that make up one job.")] | None = None
    shard: (
        Annotated[
            Name, Meta(description="I/N, if this run has a part of the configs. Its finals confirm nothing.")
        ]
        | None
    ) = None
    origin: (
        Annotated[Name, Meta(description="Shared by the runs read from one file, and so from one device.")]
        | None
    ) = None
    device: Device | None = None
    versions: dict[Name, Name | None] | None = None
    timing: Timing | None = None
    tags: JsonObject | None = None
    started_at: datetime | None = None
    finished_at: datetime | None = None
    search_space: JsonObject | None = None
    facts: JsonObject | None = None


class Result(Struct, Generic[ObjectT], omit_defaults=True, kw_only=True, gc=False):
    """One timing or failure of a config on a problem."""

    seq: Count
    kernel: Annotated[str, Meta(min_length=1, max_length=MAX_NAME_CHARS)]
    key: ObjectT
    config: ObjectT
    status: Status
    latency_ms: Annotated[Duration, Meta(description="Given if, and only if, the status is ok.")] | None = (
        None
    )
    spread_ms: Annotated[Duration, Meta(description="Interquartile range of the samples.")] | None = None
    samples: Count | None = None
    stage: Stage = "screen"
    checked: Annotated[bool, Meta(description="The output was compared with a reference.")] | None = None
    baseline: (
        Annotated[
            Literal["config", "callable"],
            Meta(description="Marks what speed-ups are measured against. A callable never wins."),
        ]
        | None
    ) = None
    error: str | None = None
    source_status: Annotated[Name, Meta(description="The source's own word for the status.")] | None = None
    kernel_hash: (
        Annotated[Name, Meta(description="Names the revision; by default the source's hash.")] | None
    ) = None
    kernel_path: str | None = None
    kernel_source: Annotated[str, Meta(description="Needed only once for a revision.")] | None = None
    compile_s: Duration | None = None
    registers: Count | None = None
    spills: Count | None = None
    shared_bytes: Count | None = None
    generation: Count | None = None
    elapsed_s: Duration | None = None
    measured_at: Annotated[datetime, Meta(description="UTC unless it has an offset.")] | None = None
    facts: JsonObject | None = None
    specialization: (
        Annotated[JsonObject, Meta(description="What changes the best config, though the key leaves it out.")]
        | None
    ) = None


class Batch(Struct, Generic[ObjectT]):
    """The body of `POST /v1/results`."""

    run: Run
    results: list[Result[ObjectT]]


class Receipt(Struct, omit_defaults=True):
    """The answer to a batch, sent once it is committed."""

    accepted: int
    duplicates: int
    conflicts: Annotated[list[int], Meta(description="Each seq that is already stored with other content.")]
    ignored_facts: Annotated[
        list[str], Meta(description="Facts of the run that are already stored with another value.")
    ] = []


def latency_fault(status: str, latency_ms: float | None) -> str | None:
    """Say what is wrong with this pairing of status and latency, if anything."""
    if status == "ok":
        return "a result with status ok needs a latency" if latency_ms is None else None
    return None if latency_ms is None else f"a result with status {status} has no latency"
