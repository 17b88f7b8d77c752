"""Compares timings within one stage, since one config's screen and final can differ by 10% or more."""

import math
from collections.abc import Mapping
from statistics import median
from typing import Literal, NamedTuple, TypeVar

K = TypeVar("K")

# A smaller speed-up is within the noise of one final, and not worth a config from outside a kernel's list.
NOTABLE_SPEEDUP = 1.02


class StageLatencies(NamedTuple):
    """One config's latency in each stage."""

    screen_ms: float | None
    final_ms: float | None


class StagePair(NamedTuple):
    """The latencies of two configs in one stage."""

    stage: Literal["screen", "final"]
    ms: float
    other_ms: float


def in_one_stage(one: StageLatencies, other: StageLatencies) -> StagePair | None:
    """The finals if both have one, else the screens, or None if they share no stage."""
    if one.final_ms is not None and other.final_ms is not None:
        return StagePair("final", one.final_ms, other.final_ms)
    if one.screen_ms is not None and other.screen_ms is not None:
        return StagePair("screen", one.screen_ms, other.screen_ms)
    return None


def on_scale_of(one: StageLatencies, reference: StageLatencies, reference_ms: float) -> float | None:
    """The latency of `one` on a scale where the reference takes `reference_ms`."""
    pair = in_one_stage(one, reference)
    if pair is None or not pair.other_ms:
        return None
    scaled = pair.ms * (reference_ms / pair.other_ms)
    return scaled if math.isfinite(scaled) else None


def with_screens(configs: Mapping[K, StageLatencies]) -> dict[K, StageLatencies]:
    """Estimate the screen of each config that has only a final, from those of the problem that have both."""
    factors = [screen_ms / final_ms for screen_ms, final_ms in configs.values() if screen_ms and final_ms]
    factor = median(factors) if factors else math.inf
    return {
        config: StageLatencies(each.final_ms * factor, each.final_ms)
        if each.screen_ms is None and each.final_ms and math.isfinite(each.final_ms * factor)
        else each
        for config, each in configs.items()
    }
