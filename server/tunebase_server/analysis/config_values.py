"""Reads a config as values of parameters. Each item of a list is a parameter, such as `block_sizes[0]`."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tunebase._model.identity import canonical_json
from tunebase._model.records import JsonObject
from tunebase._model.storable import storable

# Tuners leave these out of a config when they have this value.
_DEFAULTS = {"num_ctas": 1, "num_sm_multiplier": 1}
_LONGEST_SPLIT_LIST = 32
_MOST_BRACKETS = 64
_ITEM = re.compile(r"(.+)\[([0-9]{1,4})\]", re.DOTALL)
_PYTHON_WORDS = {"True": True, "False": False, "None": None}


def token(value: Any) -> str:
    """A text that is equal for values that count as equal in a config."""
    return str(value) if type(value) is int else canonical_json(value)


def unset_token(name: str) -> str:
    return token(_DEFAULTS.get(name))


def spelled(value: Any) -> str:
    return value if isinstance(value, str) and value else token(value)


def split(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and len(value) <= _LONGEST_SPLIT_LIST:
        yield from ((f"{name}[{index}]", item) for index, item in enumerate(value))
    elif value is not None:
        yield name, value


def tokens_of(config: JsonObject) -> dict[str, str]:
    return {part: token(item) for name, value in config.items() for part, item in split(name, value)}


def natural_order(value: Any) -> tuple[bool, bool, Any]:
    is_number = isinstance(value, int | float)
    return value is not None, not is_number, value if is_number else spelled(value)


@dataclass(frozen=True)
class ParameterValue:
    """A parameter, or one item of it, with a value. A single value also stands for any item of a list."""

    member: str
    index: int | None
    value: Any

    @classmethod
    def of(cls, name: str, value: Any) -> "ParameterValue":
        item = _ITEM.fullmatch(name)
        return cls(item[1], int(item[2]), value) if item else cls(name, None, value)

    @classmethod
    def parse(cls, text: str) -> "ParameterValue | None":
        """From NAME=VALUE, where the value is JSON, one of Python's constants, or else text."""
        name, equals, given = text.partition("=")
        if not name or not equals or given.count("[") + given.count("{") > _MOST_BRACKETS:
            return None
        # Helion prints lists as Python does, and people paste them.
        as_json = re.sub(r"\b(True|False|None)\b", lambda word: token(_PYTHON_WORDS[word[0]]), given)
        for reading in (given, as_json.replace("'", '"')):
            try:
                return cls.of(name, storable(json.loads(reading)))
            except ValueError:
                continue
        return cls.of(name, given)

    @property
    def name(self) -> str:
        return self.member if self.index is None else f"{self.member}[{self.index}]"

    def __str__(self) -> str:
        return f"{self.name}={spelled(self.value)}"

    def is_in(self, config: JsonObject) -> bool:
        given = config.get(self.member)
        return self.matches(_DEFAULTS.get(self.member) if given is None else given)

    def matches(self, whole: Any) -> bool:
        """Whether a config that has `whole` for the member has this setting."""
        items = whole if isinstance(whole, list) else []
        candidates = [whole, *items] if self.index is None else items[self.index : self.index + 1] or [None]
        return token(self.value) in map(token, candidates)
