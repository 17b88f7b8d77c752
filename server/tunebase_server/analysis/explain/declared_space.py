"""Reads a run's `search_space`: a sweep's, Helion's report, or only `dimensions` and `size`."""

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from tunebase._display.values import counted
from tunebase._model.identity import canonical_json
from tunebase._model.records import JsonObject
from tunebase_server.analysis.config_values import ParameterValue, spelled, split, token
from tunebase_server.analysis.explain.explanation import Exclusion, SpaceRule

_Size = Annotated[int, Meta(ge=0)]
# Sums of sizes must stay within the 4,300 digits that Python will print.
_LARGEST_SIZE = 10**2000
_MOST_VALUES_NAMED = 16


class _DeclaredRule(Struct):
    reason: str
    by: str | None = None
    effect: str | None = None
    parameters: list[str] = []
    values: list[Any] | None = None
    becomes: list[Any] = []
    keys: list[int] | None = None
    index: _Size = 0
    range: tuple[int, int] | None = None
    removed: _Size | None = None

    def excludes(self, setting: ParameterValue) -> bool:
        if setting.member not in self.parameters:
            return False
        if self.effect == "narrowed" and self.range:
            is_whole_list = setting.index is None and isinstance(setting.value, list)
            its_items = [setting.value] if setting.index == self.index else []
            items = setting.value[self.index : self.index + 1] if is_whole_list else its_items
            return any(type(item) is int and not self.range[0] <= item <= self.range[1] for item in items)
        if self.effect == "pinned":
            return self.values is not None and not any(map(setting.matches, self.values))
        return self.effect == "disabled" and setting.value is not None

    def described(self) -> Exclusion:
        becomes = f" (it becomes {listed(self.becomes)})" if self.becomes else ""
        return Exclusion(self.by or "tuner", self.reason + becomes)


class _Range(Struct):
    start: int
    stop: int
    step: int


class DeclaredSpace(Struct, dict=True):
    size: _Size | None = None
    dimensions: dict[str, list[Any]] = {}
    ranges: dict[str, _Range] = {}
    sampled: _Size | None = None
    keys: list[JsonObject] = []
    remaining: list[_Size] = []
    rules: list[_DeclaredRule] = []
    exclusions: list[_DeclaredRule] = []
    cardinalities: dict[str, Any] = {}
    observed: dict[str, list[Any]] = {}
    tested: _Size | None = None

    def __post_init__(self) -> None:
        if max([self.size or 0, self.tested or 0, *self.remaining]) > _LARGEST_SIZE:
            raise ValueError("a size is too large")
        self._places = {canonical_json(key): place for place, key in enumerate(self.keys)}
        self._all_rules = [*self.exclusions, *self.rules]

    def place_of(self, key: JsonObject) -> int | None:
        return self._places.get(canonical_json(key))

    def candidates(self, place: int | None) -> int | None:
        """How many configs the rules leave on a key."""
        if self.size is None:
            return None
        if place is not None and place < len(self.remaining):
            left = self.remaining[place]
            return self.size * min(left, self.sampled) // self.sampled if self.sampled else left
        removed = 0 if self.keys else sum(rule.removed or 0 for rule in self.rules)
        return max(self.size - removed, 0)

    def searched(self) -> set[str]:
        return {*self.dimensions, *self.ranges, *self.cardinalities}

    def fixes(self, name: str) -> bool:
        """Whether it allows one value of a parameter or item. Of some, Helion gives only a count."""
        member = ParameterValue.of(name, None).member
        if member in self.dimensions:
            parts = (dict(split(member, value)).get(name) for value in self.dimensions[member])
            return len(set(map(token, parts))) == 1
        if span := self.ranges.get(member):
            return not (span.step and range(span.start, span.stop, span.step)[1:])
        if member in self.cardinalities:
            return bool(self.cardinalities[member] == 1)
        return bool(self.searched())

    def named_by_rules(self) -> set[str]:
        return {name for rule in self._all_rules for name in rule.parameters}

    def named_values(self) -> Iterator[tuple[str, Any]]:
        """Each parameter and value that the space lists, that the tuner saw, or that a rule takes out."""
        excluded = [(name, rule.values or []) for rule in self._all_rules for name in rule.parameters]
        for name, values in (*self.dimensions.items(), *self.observed.items(), *excluded):
            yield from (part for value in values for part in split(name, value))

    def saw(self, setting: ParameterValue) -> bool:
        return any(map(setting.matches, self.observed.get(setting.member, ())))

    def excluding(self, setting: ParameterValue, place: int | None) -> list[Exclusion]:
        """The rules that remove every config with this setting on a key."""
        found = [rule for rule in self._all_rules if rule.excludes(setting)]
        listing = [
            rule
            for rule in self._all_rules
            if rule.effect == "excluded"
            and setting.member in rule.parameters
            and (rule.keys is None or place in rule.keys)
            and any(map(setting.matches, rule.values or ()))
        ]
        # A list item's value is excluded only if every list that holds it is.
        gone = {token(value) for rule in listing for value in rule.values or ()}
        offered = filter(setting.matches, self.dimensions.get(setting.member, ()))
        if listing and all(token(value) in gone for value in offered):
            found += listing
        if found:
            return [rule.described() for rule in found]
        return [Exclusion("space", reason)] if (reason := self._lacks(setting)) else []

    def cautions(self, setting: ParameterValue) -> Iterator[str]:
        """Restrictions that may bear on a setting, but do not say which values they remove."""
        for rule in self.rules:
            if rule.effect in ("noted", "narrowed") and setting.member in rule.parameters:
                yield f"The tuner restricts {setting.member}: {rule.reason}."
            elif rule.removed and not self.keys:
                removed = counted(rule.removed, "config")
                yield f'"{rule.reason}" removed {removed}, but the run does not record which.'

    def described_rules(self) -> Iterator[SpaceRule]:
        for rule in self.exclusions:
            if rule.by == "rewrite":
                yield SpaceRule("rewrite", rule.described().reason, rule.parameters, rule.values or [], None)
        for rule in self.rules:
            values = rule.values or [] if rule.effect == "excluded" else []
            yield SpaceRule(
                "tuner" if rule.effect else "rule", rule.reason, rule.parameters, values, rule.removed
            )

    def _lacks(self, setting: ParameterValue) -> str | None:
        name, value = setting.member, setting.value
        made = (each for rule in self.exclusions if name in rule.parameters for each in rule.becomes)
        if value is None or any(map(setting.matches, made)):
            return None
        if name in self.dimensions and not any(map(setting.matches, self.dimensions[name])):
            return f"{name} takes only {listed(self.dimensions[name])}"
        if (span := self.ranges.get(name)) and span.step:
            values = range(span.start, span.stop, span.step)
            return None if type(value) is int and value in values else f"{name} takes only {values}"
        return None


def read_space(text: str) -> DeclaredSpace | None:
    """The space, or None if its form is unknown: a client may store any object."""
    try:
        return msgspec.convert(msgspec.json.decode(text), DeclaredSpace)
    except msgspec.MsgspecError:
        return None


def listed(values: list[Any]) -> str:
    more = len(values) - _MOST_VALUES_NAMED
    return ", ".join(map(spelled, values[:_MOST_VALUES_NAMED])) + (f" and {more:,} more" if more > 0 else "")
