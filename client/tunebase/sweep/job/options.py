"""All that decides what a sweep does. It pickles, so that another host can run the same sweep."""

import math
import re
from dataclasses import dataclass, field
from typing import Any, Literal

from tunebase._model.errors import TunebaseError
from tunebase._tuning.process.deadlines import Deadlines
from tunebase.sweep.search.shards import Shard
from tunebase.sweep.spec.launches import SweepSource

_SECONDS = {"s": 1, "m": 60, "h": 3600}


@dataclass(frozen=True)
class SearchBudget:
    """The limit of one key's search. A shard takes its share of the configs, and all of the seconds."""

    configs: int | None = None
    seconds: float | None = None


def parse_budget(text: str) -> SearchBudget:
    if re.fullmatch(r"\d{1,9}", text) and int(text):
        return SearchBudget(configs=int(text))
    if (match := re.fullmatch(r"(\d*\.?\d+)([smh])", text)) and 0 < float(match[1]) < math.inf:
        return SearchBudget(seconds=float(match[1]) * _SECONDS[match[2]])
    raise TunebaseError(
        f"--budget takes a number of configs or a time above 0, such as 8, 30s or 5m, not {text!r}."
    )


@dataclass(frozen=True, kw_only=True)
class JobOptions:
    spec: SweepSource
    url: str | None = None
    token: str | None = field(default=None, repr=False)
    db: str | None = field(default=None, repr=False)
    model: str | None = None
    tags: dict[str, Any] | None = None
    group: str | None = None
    shard: Shard | None = None
    # When to hold the joint final of all shards: if this shard ends last, never, or at once with no search.
    # The last is for a caller that has waited for the shards itself.
    joint_final: Literal["if_last", "never", "only"] = "if_last"
    changed_keys: frozenset[int] = frozenset()  # for "only": the keys to which the shards added results
    search: str = "exhaustive"
    seed: int = 0
    budget: SearchBudget = field(default_factory=SearchBudget)
    remeasure: bool = False
    confirm: bool = False
    timing: str | None = None  # "flushed", "warm" or "graph"; by default the device's own
    deadlines: Deadlines = field(default_factory=Deadlines)
    compilers: int | None = None  # by default one for each core
    gpus: tuple[str, ...] | None = None  # by default all that are visible
