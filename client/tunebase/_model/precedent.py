"""What a prediction is made from: other problems, and how each config fared on them."""

import math
from collections.abc import Iterable
from typing import Annotated, NamedTuple, Protocol, Self

import msgspec

from tunebase._model.identity import config_hash
from tunebase._model.records import JsonObject
from tunebase._model.stages import StageLatencies, on_scale_of, with_screens

FAILED = math.inf
NOT_FAILURES = ("ok", "skipped", "unfinished", "selected")
# The kernel that a fitted rule is for. No kernel has this name, so older releases pass it over.
FITTED_FOR = "triton_*"


class Precedent(msgspec.Struct, kw_only=True):
    """A problem that was tuned, and where."""

    kernel: str
    kernel_hash: str | None = None
    key: JsonObject
    specialization: JsonObject | None = None
    device: str | None = None
    versions: dict[str, str] = {}


class ConfigSlowdown(NamedTuple):
    config_hash: str
    config: JsonObject
    # Against the problem's winner: 1 or more, or `FAILED`.
    slowdown: float
    barred: bool = False


class BundleRule(Precedent, kw_only=True):
    """A precedent as a bundle carries it. One that stands for many has a `fitted` rule."""

    kernel: str = msgspec.field(name="rule_for")
    slowdowns: list[tuple[JsonObject, Annotated[float, msgspec.Meta(ge=1)]]]
    barred: list[str] = []  # config hashes
    fitted: JsonObject | None = None

    @classmethod
    def of_fitted(cls, rule: JsonObject) -> Self:
        """From the JSON of `heuristic --dump`."""
        return cls(kernel=FITTED_FOR, key={}, slowdowns=[], fitted=rule)

    def table(self) -> list[ConfigSlowdown]:
        worked = [ConfigSlowdown(config_hash(config), config, each) for config, each in self.slowdowns]
        return worked + [ConfigSlowdown(digest, {}, FAILED, barred=True) for digest in self.barred]


class _Standing(Protocol):
    @property
    def status(self) -> str: ...
    @property
    def latency_ms(self) -> float | None: ...
    @property
    def screen_ms(self) -> float | None: ...
    @property
    def final_ms(self) -> float | None: ...
    @property
    def barred(self) -> bool: ...


def slowdowns_of(
    standings: Iterable[tuple[str, JsonObject, _Standing]], winner: str | None
) -> list[ConfigSlowdown]:
    """From each config's hash, values and standing. A timing meets the winner's in a stage that both have."""
    standings = list(standings)
    timed = {digest: each for digest, _, each in standings if each.latency_ms and not each.barred}
    stages = with_screens({c: StageLatencies(each.screen_ms, each.final_ms) for c, each in timed.items()})
    best = winner if winner in timed else min(timed, key=lambda c: timed[c].latency_ms or 0, default=None)
    found = []
    for digest, config, each in standings:
        if each.barred or each.status not in NOT_FAILURES:
            found.append(ConfigSlowdown(digest, config, FAILED, each.barred))
        elif digest == winner:
            found.append(ConfigSlowdown(digest, config, 1.0))
        elif best and digest in timed and (ratio := on_scale_of(stages[digest], stages[best], 1.0)):
            found.append(ConfigSlowdown(digest, config, max(ratio, 1.0)))
    return found
