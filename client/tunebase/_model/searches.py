"""What became of one search of a hooked tuner. Unlike a run, it exists even if nothing was timed."""

from datetime import datetime
from typing import Annotated, Literal, get_args
from uuid import UUID

from msgspec import Meta, Struct

from tunebase._model.records import Count, Device, Duration, JsonObject, Name

MAX_SEARCHES = 200
MAX_REASON_CHARS = 2000

Outcome = Literal["reused", "predicted", "missed", "tuned"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)


class SearchReport(Struct, omit_defaults=True, kw_only=True):
    """A search is reported when it is decided, and again when it has timed more configs."""

    id: UUID
    reported_at: Annotated[datetime, Meta(description="The time of its first report.")]
    kernel: Name
    key: JsonObject
    outcome: Outcome
    detail: Annotated[Name, Meta(examples=["borrowed", "wider", "extended", "refused"])] | None = None
    reason: Annotated[str, Meta(max_length=MAX_REASON_CHARS)] | None = None
    kernel_hash: Name | None = None
    specialization: JsonObject | None = None
    group: Annotated[Name, Meta(description="The job, as in its runs.")] | None = None
    model: Name | None = None
    tags: JsonObject | None = None
    host: Name | None = None
    tuner: Name | None = None
    device: Device | None = None
    versions: dict[Name, Name | None] | None = None
    config: Annotated[JsonObject, Meta(description="The winner that was reused.")] | None = None
    latency_ms: Annotated[Duration, Meta(description="That winner's stored latency.")] | None = None
    configs: Annotated[Count, Meta(description="How many it has timed.")] = 0
    spent_s: Annotated[Duration, Meta(description="Unknown while it waits for its timings.")] | None = None


class SearchReports(Struct):
    """The body of `POST /v1/searches`."""

    searches: Annotated[list[SearchReport], Meta(max_length=MAX_SEARCHES)]


class SearchReceipt(Struct):
    accepted: Annotated[int, Meta(description="Searches that were new, or had timed more configs.")]
    duplicates: int
