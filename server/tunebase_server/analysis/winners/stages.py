"""The rule that, within a run, a config's final timings replace its screen timings."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import median
from typing import Generic, TypeVar

T = TypeVar("T")


class RunTimings(Generic[T]):
    """One run's timings on one problem, by stage and config id. Copied timings are dropped."""

    def __init__(self, timings: Iterable[tuple[int, str, T]] = ()) -> None:
        self.screens: dict[int, list[T]] = defaultdict(list)
        self.finals: dict[int, list[T]] = defaultdict(list)
        for config_id, stage, timing in timings:
            self.add(config_id, stage, timing)

    def add(self, config_id: int, stage: str, timing: T) -> None:
        if stage != "copied":
            (self.finals if stage == "final" else self.screens)[config_id].append(timing)

    def counted(self) -> dict[int, list[T]]:
        """Each config's finals, or its screens if it has none."""
        return self.screens | self.finals

    def latencies(self: "RunTimings[float]") -> dict[int, float]:
        """Each config's latency in this run."""
        return {config: ms[0] if len(ms) == 1 else median(ms) for config, ms in self.counted().items()}
