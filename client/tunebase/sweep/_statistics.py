"""Summaries of timing samples."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence

# Wide, because a final looks at its intervals again after every batch.
_STANDARD_ERRORS = 3.0


class Samples:
    """Quantiles that interpolate between tied values.

    A GPU's clock ticks in steps (32 ns on an H100) of half a percent of a small kernel. A plain median
    sticks to those steps however many samples there are; this one moves with the share on either side.
    Without ties it is the plain median.
    """

    def __init__(self, milliseconds: Sequence[float]) -> None:
        self.count = len(milliseconds)
        self._values: list[float] = []
        self._midpoints: list[float] = []
        below = 0
        for value, ties in sorted(Counter(milliseconds).items()):
            self._values.append(value)
            self._midpoints.append((below + ties / 2) / self.count)
            below += ties

    def quantile(self, share: float) -> float:
        above = bisect_left(self._midpoints, share)
        if above == 0 or above == len(self._values):
            return self._values[-1 if above else 0]
        low, high = self._values[above - 1 : above + 1]
        start, end = self._midpoints[above - 1 : above + 1]
        return low + (high - low) * (share - start) / (end - start)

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
