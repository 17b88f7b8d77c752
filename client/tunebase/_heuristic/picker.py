"""Applies a fitted rule to a key.

The server fits and scores rules with this very code, and all below the imports is copied into each
pick.py. So it needs nothing but the standard library, of Python 3.9 or newer.
"""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

ABSENT = -64.0
_LARGEST = 1e18
_MOST_ITEMS = 16
_NEIGHBOURS = 3
_MOST_REMEMBERED = 65536


def leaves(value: Any, path: str = "") -> dict[str, Any]:
    """The numbers and texts in a key or config, under paths such as `sizes.0.1`."""
    if isinstance(value, Mapping):
        parts = list(value.items())
    elif isinstance(value, (list, tuple)):
        parts = list(enumerate(value[:_MOST_ITEMS]))
    else:
        return {} if value is None else {path: value}
    found: dict[str, Any] = {}
    for name, part in parts:
        found.update(leaves(part, f"{path}.{name}" if path else str(name)))
    return found


def number(value: Any) -> float | None:
    try:
        return None if value != value else float(max(-_LARGEST, min(_LARGEST, value)))
    except (TypeError, ValueError):
        return (
            number(int(value)) if isinstance(value, str) and value.isdecimal() and len(value) < 19 else None
        )


def term_values(terms: Sequence[Any], found: Mapping[str, Any]) -> list[float]:
    """A term is the logarithm of a number, or whether a text is a given one."""
    values = []
    for term in terms:
        value = found.get(term["path"])
        if value is None:
            values.append(term["default"])
        elif term["equals"] is not None:
            values.append(float(str(value) == term["equals"]))
        elif (size := number(value)) is None:
            values.append(term["default"])
        else:
            values.append(math.log2(size) if size >= 1 else -math.log2(2 - size))
    return values


def size_of(term_value: float) -> float:
    """The number whose term has this value."""
    size = 2**term_value if term_value >= 0 else 2 - 2**-term_value
    return round(size) if math.isclose(size, round(size), rel_tol=1e-13) else size


def feature_values(rule: Mapping[str, Any], of_key: list[float], of_config: list[float]) -> list[float]:
    """The trees' inputs: the terms, log2 of the block count for each size and block, and sums of those."""
    values = of_key + of_config
    for size, block in rule.get("clamps", ()):
        values[block] = min(values[block], values[size])
    for size, block in rule["pairs"]:
        values.append(math.log2(max(1, math.ceil(2 ** (values[size] - values[block]) - 1e-6))))
    at = values.__getitem__
    return values + [round(sum(map(at, plus)) - sum(map(at, minus)), 6) for plus, minus in rule["sums"]]


def descend(trees: Sequence[Any], values: Sequence[float]) -> float:
    """The sum of the leaves reached. A branch is [feature, threshold, if at most that, if above]."""
    total = 0
    for node in trees:
        while type(node) is list:
            node = node[2] if values[node[0]] <= node[1] else node[3]
        total += node
    return total


class Picker:
    def __init__(self, rule: Mapping[str, Any]) -> None:
        self._rule, self._names, self._candidates = rule, rule["key_members"], rule["candidates"]
        self._texts = [json.dumps(each["config"]) for each in self._candidates]
        self._values = [
            term_values(rule["config_terms"], leaves(each["config"])) for each in self._candidates
        ]
        self._picked: dict[str, str] = {}

    def pick(self, key: Mapping[str, Any]) -> Any:
        identity = repr(list(map(key.get, self._names)))
        text = self._picked.get(identity)
        if text is None:
            if len(self._picked) >= _MOST_REMEMBERED:
                self._picked.clear()
            text = self._picked[identity] = self._texts[self.rank(key)[0][2]]
        return json.loads(text)

    def rank(self, key: Mapping[str, Any]) -> list[tuple[int, float, int]]:
        """The risk, predicted cost and index of each candidate, the most promising first."""
        rule = self._rule
        present = [name for name in self._names if key.get(name) is not None]
        of_key = term_values(rule["key_terms"], leaves({name: key[name] for name in present}))
        if rule["kind"] == "learned":
            costs = [descend(rule["trees"], feature_values(rule, of_key, each)) for each in self._values]
        else:
            chosen = descend(rule["trees"], of_key)
            costs = [float(place != chosen) for place in range(len(self._candidates))]
        layout = rule["layouts"].index(present) if present in rule["layouts"] else None
        distances = [sum(abs(a - b) for a, b in zip(of_key, shape)) for shape in rule["shapes"]]  # noqa: B905
        risks = [_risk(each, layout, distances) for each in self._candidates]
        return sorted((risks[place], cost, place) for place, cost in enumerate(costs))


def _risk(candidate: Mapping[str, Any], layout: int | None, distances: Sequence[float]) -> int:
    """3 if it failed on this shape, 2 if it never ran with these key members, 1 if it failed close by."""
    outcomes = [(distances[shape], False) for shape in candidate["failed"]]
    nearest = sorted(outcomes + [(distances[shape], True) for shape in candidate["worked"]])[:_NEIGHBOURS]
    if nearest and nearest[0][0] < 1e-9:
        return 0 if nearest[0][1] else 3
    if layout is not None and layout not in candidate["layouts"]:
        return 2
    return int(not all(worked for _, worked in nearest))
