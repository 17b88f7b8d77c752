"""Which GPUs are slow now, against their peers on the same configs."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from statistics import median, quantiles
from typing import Annotated, Literal, NamedTuple, get_args

from msgspec import Meta, Struct

from tunebase_server.analysis.compare.common import ratio

# If two GPUs disagree, it takes a third to tell which of them is off.
FEWEST_GPUS = 3
FEWEST_CONFIGS = 8
MOST_CONFIGS = 32
# Timings that lie further apart may be from before and after a change.
_SAME_TIME_US = 3600 * 10**6

Verdict = Literal["slow", "unclear", "normal", "too little evidence", "no recent timings"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


class GpuIdentity(NamedTuple):
    host: str | None
    uuid: str | None
    device: str | None


class PeerTiming(NamedTuple):
    """A greater one is newer. An imported timing with no time may be of any age, so it is the oldest."""

    has_known_age: bool
    at_us: int
    run_id: int
    seq: int
    is_by_arrival: bool
    latency_ms: float


class PeerSlowdown(Struct, kw_only=True):
    host: str | None
    uuid: str | None
    device: str | None
    verdict: Verdict = "no recent timings"
    slowdown: Annotated[float | None, Meta(description="Median of its latencies over its peers'.")] = None
    low_quartile: float | None = None
    high_quartile: float | None = None
    configs: int = 0
    problems: int = 0
    peers: int = 0
    first_timed_at: Annotated[datetime | None, Meta(description="Of the timings behind the verdict.")] = None
    last_timed_at: datetime | None = None
    by_arrival: Annotated[bool, Meta(description="Some have no time, and count from their arrival.")] = False


# For one problem in one environment: each config's newest timing on each GPU.
TimingsByGpu = Mapping[Hashable, Mapping[GpuIdentity, PeerTiming]]


class _Ratio(NamedTuple):
    timing: PeerTiming
    slowdown: float
    problem: int
    peers: int


def compare_with_peers(
    gpus: Mapping[GpuIdentity, bool], problems: Iterable[TimingsByGpu], threshold: float, since_us: int
) -> list[PeerSlowdown]:
    """How each GPU's newest timings compare with the others', slowest first.

    `gpus` says of each whether it has timed anything since `since_us`. A peer's timing may be older.
    """
    ratios: dict[GpuIdentity, list[_Ratio]] = defaultdict(list)
    for problem, timings in enumerate(problems):
        for by_gpu in timings.values():
            if len(by_gpu) < FEWEST_GPUS:
                continue
            usual_ms = median([each.latency_ms for each in by_gpu.values()])
            for gpu, timing in by_gpu.items():
                if timing.at_us >= since_us and (slowdown := ratio(timing.latency_ms, usual_ms)):
                    ratios[gpu].append(_Ratio(timing, slowdown, problem, len(by_gpu) - 1))
    found = [_judged(gpu, is_recent, _newest(ratios[gpu]), threshold) for gpu, is_recent in gpus.items()]
    return sorted(
        found,
        key=lambda peer: (
            VERDICTS.index(peer.verdict),
            -(peer.slowdown or 0),
            peer.host or "",
            peer.uuid or "",
        ),
    )


def _newest(ratios: list[_Ratio]) -> list[_Ratio]:
    """Just enough for a verdict, and more only from the same run and time, so that no change is averaged."""
    ratios = sorted(ratios, reverse=True)[:MOST_CONFIGS]
    for count in range(FEWEST_CONFIGS, len(ratios)):
        first, timing = ratios[0].timing, ratios[count].timing
        if timing.run_id != first.run_id or first.at_us - timing.at_us > _SAME_TIME_US:
            return ratios[:count]
    return ratios


def _judged(gpu: GpuIdentity, is_recent: bool, ratios: list[_Ratio], threshold: float) -> PeerSlowdown:
    peer = PeerSlowdown(host=gpu.host, uuid=gpu.uuid, device=gpu.device, configs=len(ratios))
    if is_recent or ratios:
        peer.verdict = "too little evidence"
    if ratios:
        times = [each.timing.at_us for each in ratios]
        peer.first_timed_at, peer.last_timed_at = _moment(min(times)), _moment(max(times))
        peer.problems = len({each.problem for each in ratios})
        peer.peers = max(each.peers for each in ratios)
        peer.by_arrival = any(each.timing.is_by_arrival for each in ratios)
    if len(ratios) >= FEWEST_CONFIGS:
        low, middle, high = quantiles([each.slowdown for each in ratios], n=4, method="inclusive")
        peer.low_quartile, peer.slowdown, peer.high_quartile = low, middle, high
        is_steady = low > 1 + threshold / 2
        peer.verdict = "normal" if middle <= 1 + threshold else "slow" if is_steady else "unclear"
    return peer


def _moment(at_us: int) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=at_us)
