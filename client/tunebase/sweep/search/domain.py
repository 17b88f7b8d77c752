"""The configs that one job may try on one key, as a search sees them. The baseline is not among them."""

import random
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

from tunebase._model.errors import TunebaseError
from tunebase._model.identity import canonical_json, config_hash
from tunebase.sweep.spec.grid import ConfigProduct, count
from tunebase.sweep.spec.plan import MAX_ENUMERATED, KeyPlan, SweepPlan
from tunebase.sweep.spec.space import Config

_DRAWS_AT_ONCE = 256
_MAX_FRUITLESS_DRAWS = 200_000


class SearchAxis(NamedTuple):
    size: int
    is_ordered: bool


class SearchDomain(Protocol):
    """Hands out candidates, and maps each to a point: one position on each axis."""

    configs: dict[int, Config]  # of every candidate handed out

    def in_order(self) -> Iterator[int]: ...

    def shuffled(self, seed: int) -> Iterator[int]: ...

    def find(self, configs: Sequence[Config]) -> list[int | None]:
        """The candidate of each stored config, where there is one."""

    def axes(self) -> list[SearchAxis]: ...

    def point(self, candidate: int) -> Sequence[int]: ...

    def near(self, point: Sequence[int], taken: Container[int]) -> int | None:
        """A candidate at or close to the point that is not taken."""


class EnumeratedDomain:
    """A space that is held in memory. `owns` says of a config's hash whether it is this shard's."""

    def __init__(self, plan: SweepPlan, key: KeyPlan, owns: Callable[[str], bool]) -> None:
        hashes = {config_hash(plan.configs[each]): each for each in key.candidates if each != plan.baseline}
        self._by_hash = {identity: each for identity, each in hashes.items() if owns(identity)}
        self.configs = {each: plan.configs[each] for each in self._by_hash.values()}

    def in_order(self) -> Iterator[int]:
        return iter(self.configs)

    def shuffled(self, seed: int) -> Iterator[int]:
        """Ordered by a seeded hash, so adding a config to the space leaves the others in order."""
        ranked = sorted(self._by_hash, key=lambda identity: config_hash({identity: seed}))
        return (self._by_hash[identity] for identity in ranked)

    def find(self, configs: Sequence[Config]) -> list[int | None]:
        return [self._by_hash.get(config_hash(config)) for config in configs]

    def axes(self) -> list[SearchAxis]:
        return [axis for axis, _ in self._layout.values()]

    def point(self, candidate: int) -> Sequence[int]:
        config = self.configs[candidate]
        return [places[canonical_json(config.get(name))] for name, (_, places) in self._layout.items()]

    def near(self, point: Sequence[int], taken: Container[int]) -> int | None:
        import numpy

        candidates, points = self._points
        steps = numpy.abs(points - numpy.array(point, dtype=int))
        spans = numpy.array([axis.size - 1 if axis.is_ordered else 1 for axis in self.axes()])
        nearest = numpy.argsort(numpy.minimum(steps / spans, 1).sum(axis=1), kind="stable")
        return next((candidates[place] for place in nearest if candidates[place] not in taken), None)

    @cached_property
    def _points(self) -> tuple[list[int], Any]:
        import numpy

        candidates = list(self.shuffled(0))  # so that ties favour no corner of the space
        points = numpy.array([self.point(each) for each in candidates], dtype=int)
        return candidates, points.reshape(len(candidates), len(self._layout))

    @cached_property
    def _layout(self) -> dict[str, tuple[SearchAxis, dict[str, int]]]:
        """For each member that varies, its axis and the position of each value."""
        layout = {}
        for name in sorted({name for config in self.configs.values() for name in config}):
            values = {canonical_json(each.get(name)): each.get(name) for each in self.configs.values()}
            is_ordered = _are_numbers(values.values())
            order: Callable[[str], Any] = values.__getitem__ if is_ordered else str
            if len(values) > 1:
                places = {text: place for place, text in enumerate(sorted(values, key=order))}
                layout[name] = SearchAxis(len(values), is_ordered), places
        return layout


class SampledDomain:
    """A product too large to enumerate. `allowed` runs the spec's rewrite and rules on some candidates."""

    def __init__(
        self,
        plan: SweepPlan,
        grid: ConfigProduct,
        owns: Callable[[str], bool],
        allowed: Callable[[list[int]], dict[int, Config]],
    ) -> None:
        self.configs: dict[int, Config] = {}
        self._grid, self._owns, self._allowed = grid, owns, allowed
        self._baseline = None if plan.baseline is None else config_hash(plan.configs[plan.baseline])
        self._by_hash: dict[str, int] = {}

    def in_order(self) -> Iterator[int]:
        raise TunebaseError(
            f"space has {self._grid.size:,} configs, and an exhaustive search tries at most "
            f"{MAX_ENUMERATED:,}; use --search random or tpe, with a --budget"
        )

    def shuffled(self, seed: int) -> Iterator[int]:
        draws, size = random.Random(seed), self._grid.size
        given: set[int] = set()
        fruitless = 0
        while fruitless < _MAX_FRUITLESS_DRAWS:
            fruitless += _DRAWS_AT_ONCE
            for candidate in self._admit([draws.randrange(size) for _ in range(_DRAWS_AT_ONCE)]):
                if candidate not in given:
                    given.add(candidate)
                    fruitless = 0
                    yield candidate

    def find(self, configs: Sequence[Config]) -> list[int | None]:
        """Finds each config by its values' positions. One that the rewrite would change again is missed."""
        hashes = [config_hash(config) for config in configs]
        unseen = [
            each for each, identity in zip(configs, hashes, strict=True) if identity not in self._by_hash
        ]
        axes = self._grid.axes.items()
        self._admit(
            [self._grid.number([_position(axis, each.get(name)) for name, axis in axes]) for each in unseen]
        )
        return [self._by_hash.get(identity) for identity in hashes]

    def axes(self) -> list[SearchAxis]:
        return [SearchAxis(count(values), _is_monotonic(values)) for values in self._grid.axes.values()]

    def point(self, candidate: int) -> Sequence[int]:
        return self._grid.point(candidate)

    def near(self, point: Sequence[int], taken: Container[int]) -> int | None:
        """Tries the point itself, and then copies of it with ever more positions drawn anew."""
        sizes = [count(values) for values in self._grid.axes.values()]
        numbers = [self._grid.number(point)]
        draws = random.Random(numbers[0])
        for attempt in range(_DRAWS_AT_ONCE):
            moved = list(point)
            for axis in draws.choices(range(len(sizes)), k=1 + attempt // 32):
                moved[axis] = draws.randrange(sizes[axis])
            numbers.append(self._grid.number(moved))
        return next((each for each in self._admit(numbers) if each not in taken), None)

    def _admit(self, numbers: list[int]) -> list[int]:
        """The candidates that the rules allow and this shard owns. Duplicates get the first one's number."""
        admitted = []
        for number, config in self._allowed(numbers).items() if numbers else ():
            identity = config_hash(config)
            if identity != self._baseline and self._owns(identity):
                admitted.append(self._by_hash.setdefault(identity, number))
                self.configs.setdefault(admitted[-1], config)
        return admitted


def _are_numbers(values: Iterable[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _is_monotonic(values: Sequence[Any]) -> bool:
    return isinstance(values, range) or (
        _are_numbers(values) and len({a < b for a, b in pairwise(values)}) < 2
    )


def _position(values: Sequence[Any], value: Any) -> int:
    """The value's index, or 0 for a value that is not listed because only the rewrite makes it."""
    if isinstance(values, range):
        return values.index(value) if type(value) is int and value in values else 0
    wanted = canonical_json(value)
    return next((place for place, each in enumerate(values) if canonical_json(each) == wanted), 0)
