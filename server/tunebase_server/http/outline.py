"""Measures JSON without parsing it, since a parsed value can take fifty times the size of its text."""

from itertools import accumulate

MOST_VALUES = 1_200_000  # A Helion result has about a hundred.
# Parts are copied as they are stored, so their limit is lower. Real ones have a thousand values at most.
MOST_VALUES_OF_A_PART = 100_000

_STEP = 2**16
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},:'))
_AS_MARKS = bytes.maketrans(b"[]{}:", b"()(),")
_AS_DEPTH_CHANGES = bytes.maketrans(b"(),", b"\x01\xff\x00")


class Outline:
    """The brackets and separators outside strings. It ends early in a text of too many values."""

    def __init__(self, text: bytes) -> None:
        if b"\\" in text:
            text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
        self._marks = b""
        # Each value and each member's name follows one mark. An empty array or object counts twice.
        self.values = in_string = 0
        for start in range(0, len(text), _STEP):
            marks = text[start : start + _STEP].translate(_AS_MARKS, _NOT_STRUCTURE)
            pieces = marks.replace(b'""', b"").split(b'"')
            marks = b"".join(pieces[in_string::2])
            in_string = (in_string + len(pieces) - 1) % 2
            self._marks += marks
            self.values += len(marks) - marks.count(b")")
            if self.values > MOST_VALUES:
                break

    def nests_deeper(self, levels: int) -> bool:
        brackets = self._marks.translate(None, b",")
        if b"(" * (levels + 1) in brackets:
            return True
        for _ in range(levels):
            if not (brackets := brackets.replace(b"()", b"")):
                return False
        return b"()" in brackets

    def may_have_a_large_part(self, depth: int) -> bool:
        """False if each array or object at this depth is within the limit. The whole text has depth 1."""
        if self.values <= MOST_VALUES_OF_A_PART:
            return False
        depths = accumulate(memoryview(self._marks.translate(_AS_DEPTH_CHANGES)).cast("b"))
        return b"\x01" * MOST_VALUES_OF_A_PART in bytes(map(depth.__le__, depths))
