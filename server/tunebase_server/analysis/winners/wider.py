"""Which configs lie outside a kernel's own list, and which of those may serve a launch."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import median
from typing import NamedTuple

from tunebase._model.stages import NOTABLE_SPEEDUP
from tunebase_server.analysis.winners.standing import ConfigSummary


class LaunchTiming(NamedTuple):
    """A timing from the sweep of a saved launch."""

    run_id: int
    host: str | None
    config_id: int
    launch: str  # the signature
    is_own: bool
    is_final: bool
    is_baseline: bool
    checked: bool
    latency_ms: float


def outside_configs(timings: Iterable[LaunchTiming], standings: Mapping[int, ConfigSummary]) -> set[int]:
    """Those that only sweeps have timed, and that none of them found in the kernel's list."""
    runs: dict[int, set[int]] = defaultdict(set)
    for each in timings:
        if not (each.is_own or each.is_baseline):
            runs[each.config_id].add(each.run_id)
    return {c for c, some in runs.items() if c in standings and standings[c].runs <= len(some)}


def wider_configs(
    timings: Iterable[LaunchTiming], allowed: Mapping[int, str], min_hosts: int
) -> dict[str, int]:
    """For each launch, the checked config that gained most on the kernel's own, if any gained notably.

    `allowed` has the hashes of the configs that are not barred. Timings meet only within one final.
    """
    finals: dict[tuple[str, int], list[LaunchTiming]] = defaultdict(list)
    for each in timings:
        if each.is_final:
            finals[each.launch, each.run_id].append(each)
    ratios: dict[tuple[str, int], list[float]] = defaultdict(list)
    won_on: dict[tuple[str, int], set[str | None]] = defaultdict(set)
    for (launch, _), final in finals.items():
        own = [e.latency_ms for e in final if e.is_baseline or (e.is_own and e.config_id in allowed)]
        if not any(each.is_baseline for each in final) or min(own) <= 0:
            continue
        for each in final:
            if each.checked and each.config_id in allowed and not (each.is_own or each.is_baseline):
                ratios[launch, each.config_id].append(ratio := each.latency_ms / min(own))
                if ratio * NOTABLE_SPEEDUP <= 1:
                    won_on[launch, each.config_id].add(each.host)
    ranked = sorted(
        (ratio, allowed[config], launch, config)
        for (launch, config), hosts in won_on.items()
        # An unknown host counts as one.
        if (ratio := median(ratios[launch, config])) * NOTABLE_SPEEDUP <= 1
        and max(len(hosts - {None}), 1) >= min_hosts
    )
    return {launch: config for _, _, launch, config in reversed(ranked)}
