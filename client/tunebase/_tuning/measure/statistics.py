"""Summaries of timing samples."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

# Wide, because a final looks at its intervals again after every batch.
_STANDARD_ERRORS = 3.0
# As a share of the latency. A wider gap between few samples is noise, not the clock.
_LARGEST_TICK = 0.01


class Samples:
    """Quantiles that spread equal samples over the clock tick that they fell in.

    A GPU's clock ticks in steps (32 ns on an H100) of half a percent of a small kernel. A plain median
    sticks to those steps however many samples there are; this one moves with the share on either side.
    Without equal samples it is the plain median.
    """

    def __init__(self, milliseconds: Sequence[float]) -> None:
        self.values = list(milliseconds)
        self.count = len(milliseconds)
        counts = sorted(Counter(milliseconds).items())
        gaps = [higher - lower for (lower, _), (higher, _) in pairwise(counts)]
        tick = min(*gaps, counts[0][0] * _LARGEST_TICK) if gaps else 0.0
        self._sorted = [
            value + tick * ((place + 0.5) / ties - 0.5) for value, ties in counts for place in range(ties)
        ]

    def quantile(self, share: float) -> float:
        position = min(max(share, 0.0), 1.0) * (self.count - 1)
        low, high = self._sorted[math.floor(position)], self._sorted[math.ceil(position)]
        return low + (high - low) * (position % 1)

    @property
    def median(self) -> float:
        return self.quantile(0.5)

    @property
    def spread(self) -> float | None:
        """The interquartile range, which one sample does not have."""
        return self.quantile(0.75) - self.quantile(0.25) if self.count > 1 else None

    def median_bounds(self) -> tuple[float, float]:
        """Where the true median lies, whatever the distribution: its rank is binomial."""
        reach = _STANDARD_ERRORS * 0.5 / math.sqrt(self.count)
        return self.quantile(0.5 - reach), self.quantile(0.5 + reach)
