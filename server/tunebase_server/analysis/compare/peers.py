"""Which GPUs are slow against their peers on the same configs."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from statistics import median, quantiles
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from tunebase_server.analysis.compare.common import ratio

# If two GPUs disagree, it takes a third to tell which of them is off.
FEWEST_GPUS = 3
FEWEST_CONFIGS = 8
_VERDICTS = ("slow", "unclear", "normal", "too little evidence")


class GpuIdentity(NamedTuple):
    host: str | None
    uuid: str | None
    device: str | None


class PeerSlowdown(Struct, kw_only=True):
    host: str | None
    uuid: str | None
    device: str | None
    verdict: Literal["slow", "unclear", "normal", "too little evidence"] = "too little evidence"
    slowdown: Annotated[float | None, Meta(description="Median of its latencies over its peers'.")] = None
    low_quartile: float | None = None
    high_quartile: float | None = None
    configs: int = 0
    problems: int = 0
    peers: int = 0


# For one problem in one environment: each config's latencies on each GPU.
LatenciesByGpu = Mapping[Hashable, Mapping[GpuIdentity, list[float]]]


def compare_with_peers(
    gpus: Iterable[GpuIdentity], problems: Iterable[LatenciesByGpu], threshold: float
) -> list[PeerSlowdown]:
    """How each GPU compares with the others that timed the same configs, slowest first."""
    ratios: dict[GpuIdentity, list[float]] = defaultdict(list)
    found = {gpu: PeerSlowdown(host=gpu.host, uuid=gpu.uuid, device=gpu.device) for gpu in gpus}
    for timings in problems:
        met: set[GpuIdentity] = set()
        for by_gpu in timings.values():
            if len(by_gpu) < FEWEST_GPUS:
                continue
            latencies = {gpu: each[0] if len(each) == 1 else median(each) for gpu, each in by_gpu.items()}
            usual_ms = median(latencies.values())
            for gpu, latency_ms in latencies.items():
                if slowdown := ratio(latency_ms, usual_ms):
                    ratios[gpu].append(slowdown)
                    met.add(gpu)
        for gpu in met:
            found[gpu].problems += 1
            found[gpu].peers = max(found[gpu].peers, len(met) - 1)
    for gpu, slowdowns in ratios.items():
        peer = found[gpu]
        peer.configs = len(slowdowns)
        if peer.configs >= FEWEST_CONFIGS:
            low, middle, high = quantiles(slowdowns, n=4, method="inclusive")
            peer.low_quartile, peer.slowdown, peer.high_quartile = low, middle, high
            is_steady = low > 1 + threshold / 2
            peer.verdict = "normal" if middle <= 1 + threshold else "slow" if is_steady else "unclear"
    return sorted(
        found.values(),
        key=lambda peer: (
            _VERDICTS.index(peer.verdict),
            -(peer.slowdown or 0),
            peer.host or "",
            peer.uuid or "",
        ),
    )
