"""All that decides what a sweep does. It pickles, so that another host can run the same sweep."""

from dataclasses import dataclass, field
from typing import Any, Literal

from tunebase.sweep._loading import SpecFile
from tunebase.sweep._shards import Shard
from tunebase.sweep._supervisor import Deadlines


@dataclass(frozen=True)
class Budget:
    """For each key. A shard takes its share of the configs, and all of the seconds."""

    configs: int | None = None
    seconds: float | None = None


@dataclass(frozen=True, kw_only=True)
class JobOptions:
    spec: SpecFile
    url: str | None = None
    token: str | None = field(default=None, repr=False)
    db: str | None = field(default=None, repr=False)
    model: str | None = None
    tags: dict[str, Any] | None = None
    group: str | None = None
    shard: Shard | None = None
    # When the finalists of all shards are timed on this job's GPU: if its shard finds that no other has work
    # left, never, or at once and with no sweep, for a caller that has waited for the shards itself.
    meeting: Literal["if_last", "never", "only"] = "if_last"
    search: str = "exhaustive"
    seed: int = 0
    budget: Budget = field(default_factory=Budget)
    remeasure: bool = False
    confirm: bool = False
    timing: str | None = None  # "flushed", "warm" or "graph"; by default the device's own
    deadlines: Deadlines = field(default_factory=Deadlines)
    compilers: int | None = None  # by default one for each core
    gpus: tuple[str, ...] | None = None  # by default all that are visible
