"""Streams a JSON document, one member or element at a time. The standard library parses each value.

ijson cannot do this job: it refuses the `Infinity` that Triton writes for a failed config.
"""

import json
import re
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from tunebase.formats.io.text import FormatError

_LARGEST_VALUE = 64 * 2**20
_READ_AHEAD = 2**16

_decode = json.JSONDecoder().raw_decode
_skip_space = re.compile(r"\s*").match
# What is left of a document that ends inside a string, word or number.
_is_truncated_token = re.compile(r'\s*(?:"(?:[^"\\\n]|\\.)*\\?|[\w.+\\-]*)\s*').fullmatch


class JsonItem(NamedTuple):
    """A value, the line where it starts, and the names and indices that lead to it."""

    number: int
    path: tuple[str | int, ...]
    value: Any
    may_be_cut: bool = False


class TruncatedJsonError(Exception):
    """The document ends before it is closed."""

    def __init__(self, *, loses_a_value: bool) -> None:
        self.loses_a_value = loses_a_value


class JsonWalker:
    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces = pieces
        self._text = ""
        self._at = 0
        self._line = 1

    def items(self, within: Container[str]) -> Iterator[JsonItem]:
        if self._peek() not in "[{":
            raise FormatError("it is not a JSON object or array", self._line)
        yield from self._members((), within)
        if self._has_more():
            raise FormatError("more text follows the end of the JSON document", self._line)

    def _members(self, path: tuple[str | int, ...], within: Container[str]) -> Iterator[JsonItem]:
        closer = "}" if self._peek() == "{" else "]"
        self._move(self._at + 1)
        place = 0
        while self._peek() != closer:
            name = self._name() if closer == "}" else place
            if self._peek() in "[{" and isinstance(name, str) and name in within:
                yield from self._members((*path, name), within)
            else:
                yield JsonItem(self._line, (*path, name), self._value())
            place += 1
            if self._peek() != closer:
                self._expect(",")
        self._move(self._at + 1)

    def _name(self) -> str:
        name = self._value()
        if not isinstance(name, str):
            raise FormatError("invalid JSON: a member's name must be in quotes", self._line)
        self._expect(":")
        return name

    def _expect(self, mark: str) -> None:
        if self._peek() != mark:
            raise FormatError(f"invalid JSON: expected {mark!r}, not {self._peek()!r}", self._line)
        self._move(self._at + 1)

    def _value(self) -> Any:
        while True:
            try:
                value, end = _decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if not _is_truncated_token(self._text, error.pos):
                    line = self._line + self._text.count("\n", self._at, error.pos)
                    raise FormatError(f"invalid JSON: {error.msg}", line) from None
            except (ValueError, RecursionError):
                raise FormatError("a JSON value is nested too deeply or too long", self._line) from None
            else:
                # A number at the end of what was read so far may go on.
                if not (type(value) in (int, float) and _is_truncated_token(self._text, end)):
                    self._move(end)
                    return value
            if len(self._text) - self._at > _LARGEST_VALUE:
                raise FormatError("one JSON value is larger than 64 MiB", self._line)
            if not self._read_more():
                raise TruncatedJsonError(loses_a_value=True)

    def _peek(self) -> str:
        if not self._has_more():
            raise TruncatedJsonError(loses_a_value=False)
        return self._text[self._at]

    def _has_more(self) -> bool:
        while True:
            if space := _skip_space(self._text, self._at):
                self._move(space.end())
            if self._at < len(self._text) or not self._read_more():
                return self._at < len(self._text)

    def _move(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        """At least double what is held, so that a large value is not parsed over and over."""
        parts, size = [self._text[self._at :]], 0
        for piece in self._pieces:
            parts.append(piece)
            size += len(piece)
            if size >= max(_READ_AHEAD, len(parts[0])):
                break
        self._text, self._at = "".join(parts), 0
        return size > 0
