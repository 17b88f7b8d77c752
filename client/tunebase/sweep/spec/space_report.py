"""Accounts for what a rewrite and rules take out of a space, and writes that as a run's `search_space`."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from tunebase._model.identity import canonical_json, counts_as_absent
from tunebase._model.records import JsonObject
from tunebase.sweep.spec.grid import count
from tunebase.sweep.spec.space import Config

_LONGEST_LISTED_RANGE = 1024
# A sample shows that a value is ruled out only if this many configs with it should have been left.
_MIN_EXPECTED = 12

_Value = tuple[str, object]


class SpaceReport:
    """Counts what each step of planning removes. `sampled` is how many configs were looked at, if not all."""

    def __init__(
        self, dimensions: Mapping[str, Sequence[Any]], size: int, sampled: int | None, rules: Iterable[str]
    ) -> None:
        self._size, self._sampled = size, sampled
        self._dimensions = dimensions
        self._listed = {
            name: list(values)
            for name, values in dimensions.items()
            if not isinstance(values, range) or count(values) <= _LONGEST_LISTED_RANGE
        }
        self._values = {_value(name, each): each for name, values in self._listed.items() for each in values}
        self._rewritten = self._duplicates = 0
        self._changes: Counter[_Value] = Counter()
        self._becomes: dict[_Value, dict[_Value, Any]] = {}
        self._after_rewrite: set[_Value] = set()
        self._removed = dict.fromkeys(rules, 0)
        self._emptied: dict[str, list[int]] = {}
        self._keys: list[JsonObject] = []
        self._remaining: list[int] = []
        self._excluded: dict[tuple[str, _Value], list[int]] = {}

    def add_rewrite(self, before: Config, after: Config) -> None:
        self._rewritten += 1
        for name in before.keys() & self._listed.keys():
            old, new = _value(name, before[name]), _value(name, after.get(name))
            if old != new and not counts_as_absent(name, before[name]):
                self._changes[old] += 1
                self._becomes.setdefault(old, {})[new] = after.get(name)

    def set_duplicates(self, duplicates: int, distinct: Iterable[Config]) -> None:
        self._duplicates = duplicates
        if self._changes:
            self._after_rewrite = set(self._tally(distinct))

    def add_key(
        self, key: JsonObject, removed: Mapping[str, Collection[Config]], left: Collection[Config]
    ) -> None:
        place = len(self._keys)
        self._keys.append(key)
        self._remaining.append(len(left))
        removed = {reason: configs for reason, configs in removed.items() if configs}
        for reason, configs in removed.items():
            self._removed[reason] += len(configs)
            if not left:
                self._emptied.setdefault(reason, []).append(place)
        if not left or not removed:
            return
        survivors = self._tally(left)
        tallies = {reason: self._tally(configs) for reason, configs in removed.items()}
        survival = len(left) / (len(left) + sum(map(len, removed.values())))
        for value in {each for tally in tallies.values() for each in tally} - survivors.keys():
            if self._sampled and sum(tally[value] for tally in tallies.values()) * survival < _MIN_EXPECTED:
                continue
            # An earlier rule may have removed some configs with this value for another cause altogether.
            last = next(reason for reason in reversed(tallies) if value in tallies[reason])
            self._excluded.setdefault((last, value), []).append(place)

    def search_space(self, rewrite_reason: str) -> JsonObject:
        ranges = {
            name: {"start": values.start, "stop": values.stop, "step": values.step}
            for name, values in self._dimensions.items()
            if isinstance(values, range) and name not in self._listed
        }
        rules = [
            {"reason": reason, "removed": removed}
            | ({"empties": self._emptied[reason]} if reason in self._emptied else {})
            for reason, removed in self._removed.items()
        ]
        return {
            "version": 1,
            "size": self._size,
            "dimensions": self._listed,
            **({"ranges": ranges} if ranges else {}),
            **({"sampled": self._sampled} if self._sampled else {}),
            "rewritten": self._rewritten,
            "duplicates": self._duplicates,
            "keys": self._keys,
            "remaining": self._remaining,
            "rules": rules,
            "exclusions": self._by_rewrite(rewrite_reason) + self._by_rules(),
        }

    def _by_rewrite(self, reason: str) -> list[JsonObject]:
        entries: dict[object, JsonObject] = {}
        enough = _MIN_EXPECTED if self._sampled else 1
        for value, given in self._values.items():
            if self._changes[value] >= enough and value not in self._after_rewrite:
                becomes = self._becomes[value]
                blank = _exclusion("rewrite", reason, value[0]) | {"becomes": list(becomes.values())}
                entries.setdefault(frozenset(becomes), blank)["values"].append(given)
        return list(entries.values())

    def _by_rules(self) -> list[JsonObject]:
        entries: dict[object, JsonObject] = {}
        swept_keys = sum(map(bool, self._remaining))
        for reason in self._removed:
            for value, given in self._values.items():
                if keys := self._excluded.get((reason, value)):
                    blank = _exclusion("rule", reason, value[0])
                    blank |= {"keys": keys} if len(keys) < swept_keys else {}
                    entries.setdefault((reason, value[0], *keys), blank)["values"].append(given)
        return list(entries.values())

    def _tally(self, configs: Iterable[Config]) -> Counter[_Value]:
        return Counter(
            _value(name, config[name]) for config in configs for name in self._listed if name in config
        )


def _value(name: str, value: Any) -> _Value:
    """The same for values that are the same in a config. Most are integers, which need no encoding."""
    is_whole = type(value) is int or (type(value) is float and value.is_integer())
    return name, value if is_whole else canonical_json(value)


def _exclusion(by: str, reason: str, parameter: str) -> JsonObject:
    """The shape of a rule of Helion's that excludes values."""
    return {"by": by, "reason": reason, "effect": "excluded", "parameters": [parameter], "values": []}
