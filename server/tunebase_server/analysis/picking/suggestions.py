"""Chooses the history that suggestions come from, and says how it differs from what was asked for."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from tunebase._model.identity import device_identity
from tunebase._model.records import JsonObject
from tunebase_server.analysis.measured import KernelHistory
from tunebase_server.errors import HttpError

_VENDORS = ("nvidia", "amdinstinct", "amd")
# The most serious first.
_DIFFERENCES = ("device", "revision", "versions", "timing")
_ENOUGH_PROBLEMS = 8
_ENOUGH_TIMINGS = 500
_TIMES_LARGER = 2
_MOST_LISTED = 10


class SuggestionTarget(NamedTuple):
    """What the suggestions are for. A fact that is not given matches any."""

    kernel_hash: str | None = None
    device: str | None = None
    versions: Mapping[str, str] = {}
    timing: Mapping[str, str] = {}


class Suggestion(Struct):
    """`slowdown` is against the best on this key in `environment`: measured, or else predicted."""

    config: JsonObject
    config_hash: str
    basis: str
    slowdown: float
    latency_ms: float | None
    borrowed: list[str]
    environment: str
    kernel_hash: str | None


class Suggestions(Struct):
    items: list[Suggestion]
    notes: list[str]
    next: str | None = None


def differences(target: SuggestionTarget, source: KernelHistory) -> list[str]:
    found = source.environment
    differs = {
        "device": target.device is not None and _model(target.device) != _model(found.device or found.label),
        "revision": target.kernel_hash not in (None, source.kernel_hash),
        "versions": not target.versions.items() <= found.versions.items(),
        "timing": not target.timing.items() <= found.timing.items(),
    }
    return [name for name in _DIFFERENCES if differs[name]]


def closest_histories(
    target: SuggestionTarget, sources: Sequence[KernelHistory]
) -> list[tuple[KernelHistory, list[str]]]:
    """The closest history, plus a much larger one if that has few timings. Each with its differences."""
    if target.device is None:
        devices = {_model(s.environment.device or s.environment.label): s.environment for s in sources}
        if len(devices) > 1:
            names = [each.device or each.label for each in devices.values()]
            raise HttpError(
                422, f"There are results of several GPUs. Name a device or environment: {listed(names)}"
            )

    def distance(source: KernelHistory) -> tuple[list[bool], bool, int]:
        found, environment = differences(target, source), source.environment
        is_exact = (target.versions, target.timing) == (environment.versions, environment.timing)
        is_exact &= bool(target.versions or target.timing)
        return [name in found for name in _DIFFERENCES], not is_exact, -source.last_received_us

    closest, *others = sorted(sources, key=distance)
    chosen = [(closest, differences(target, closest))]
    if _is_small(closest):
        larger = [s for s in others if s.timings > _TIMES_LARGER * closest.timings]
        if larger:
            second = min(larger, key=_is_small)
            # It is also compared with the closest, so that some difference is always reported.
            apart = differences(target, second) + _apart(closest, second, target)
            chosen.append((second, [name for name in _DIFFERENCES if name in apart]))
    return chosen


def listed(names: Sequence[str]) -> str:
    more = f"; and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return "; ".join(sorted(names)[:_MOST_LISTED]) + more


def _apart(one: KernelHistory, other: KernelHistory, target: SuggestionTarget) -> list[str]:
    ours, theirs = one.environment, other.environment
    differs = {
        "device": _model(ours.device or ours.label) != _model(theirs.device or theirs.label),
        "revision": one.kernel_hash != other.kernel_hash,
        "versions": ours.versions != theirs.versions,
        "timing": ours.timing != theirs.timing,
    }
    return [name for name in differs if differs[name] and name not in differences(target, one)]


def _is_small(source: KernelHistory) -> bool:
    return source.shapes < _ENOUGH_PROBLEMS or source.timings < _ENOUGH_TIMINGS


def _model(device: str) -> str:
    identity = device_identity(device)
    return next((identity.removeprefix(each) for each in _VENDORS if identity.startswith(each)), identity)
