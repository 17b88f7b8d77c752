"""Numbers the points of a product, so that the product never has to be held in memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


def count(values: Sequence[Any]) -> int:
    """`len`, which refuses a range past 63 bits."""
    if isinstance(values, range):
        return (values[-1] - values[0]) // values.step + 1 if values else 0
    return len(values)


@dataclass(frozen=True)
class ConfigProduct:
    """A point has one position in each axis. The last axis changes fastest."""

    axes: dict[str, Sequence[Any]]

    @property
    def size(self) -> int:
        return math.prod(map(count, self.axes.values()))

    def point(self, number: int) -> list[int]:
        positions = []
        for values in reversed(self.axes.values()):
            number, position = divmod(number, count(values))
            positions.append(position)
        return positions[::-1]

    def number(self, point: Sequence[int]) -> int:
        number = 0
        for values, position in zip(self.axes.values(), point, strict=True):
            number = number * count(values) + position
        return number

    def __getitem__(self, number: int) -> dict[str, Any]:
        places = zip(self.axes.items(), self.point(number), strict=True)
        return {name: values[position] for (name, values), position in places}
