"""Writes a tree rule as plain `if` and `else`, which pick just what `Picker` does."""

import inspect
import re
from collections.abc import Iterator, Mapping
from typing import Any

from tunebase._heuristic import picker
from tunebase._heuristic.literals import is_plain, literal

_MOST_NAME = 60
_TAKEN = ("key", "found", "leaves", "described", "clamped", "_size", "_text")
_HELPERS = f"""def _size(found, name, typical=None):
    size = number(found.get(name))
    return typical if size is None else size


def _text(found, name):
    return str(found[name]) if name in found else None


{inspect.getsource(picker.leaves)}

{inspect.getsource(picker.number)}

_LARGEST = {picker._LARGEST}
_MOST_ITEMS = {picker._MOST_ITEMS}
"""


class _TreeWriter:
    def __init__(self, rule: Mapping[str, Any], result: str) -> None:
        self._rule, self._result = rule, result
        # Each variable's name, by the source of its value.
        self.variables: dict[str, str] = {}
        self.terms: list[Mapping[str, Any]] = []
        self.lines = list(self._lines(rule["trees"][0]))

    def _lines(self, node: Any) -> Iterator[str]:
        if not isinstance(node, list):
            yield self._result.format(literal(self._rule["candidates"][node]["config"]))
            return
        yield f"if {self._test(self._rule['key_terms'][node[0]], float(node[1]))}:"
        yield from (f"    {line}" for line in self._lines(node[2]))
        yield "else:"
        yield from (f"    {line}" for line in self._lines(node[3]))

    def _test(self, term: Mapping[str, Any], threshold: float) -> str:
        self.terms.append(term)
        path, default = literal(term["path"]), float(term["default"])
        if term["equals"] is not None:
            name, text = self._variable(term, f"_text(found, {path})"), literal(term["equals"])
            return f"{name} not in ({text}, None)" if default else f"{name} != {text}"
        if default != picker.ABSENT:
            name = self._variable(term, f"_size(found, {path}, typical={picker.size_of(default)})")
            return f"{name} <= {picker.size_of(threshold)}"
        name = self._variable(term, f"_size(found, {path})")
        is_only_absence = threshold <= picker.ABSENT + 1
        return f"{name} is None" + ("" if is_only_absence else f" or {name} <= {picker.size_of(threshold)}")

    def _variable(self, term: Mapping[str, Any], value: str) -> str:
        if value not in self.variables:
            name = re.sub(r"\W", "_", term["path"][:_MOST_NAME], flags=re.ASCII)
            name = name if is_plain(name) else f"key_{name}"
            while name in _TAKEN or name in self.variables.values():
                name += "_"
            self.variables[value] = name
        return self.variables[value]


def tree_outline(rule: Mapping[str, Any]) -> list[str]:
    return _TreeWriter(rule, "use {}").lines


def tested_terms(rule: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    return _TreeWriter(rule, "").terms


def tree_source(rule: Mapping[str, Any], is_generated: bool) -> tuple[str, str]:
    """The body of `pick`, and the functions that it calls."""
    writer = _TreeWriter(rule, "return clamped({}, key)" if is_generated else "return {}")
    lines = [f"{name} = {value}" for value, name in writer.variables.items()]
    if lines:
        lines.insert(0, f"found = leaves({'described(key)' if is_generated else 'key'})")
    return "".join(f"    {line}\n" for line in lines + writer.lines), _HELPERS if lines else ""
