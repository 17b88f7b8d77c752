"""Splits a sweep between processes that never talk to each other."""

import re
from dataclasses import dataclass

from tunebase._errors import TunebaseError


@dataclass(frozen=True)
class Shard:
    """One of `count` parts of a sweep, numbered from 0."""

    index: int
    count: int

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"


def parse_shard(text: str) -> Shard:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)
    if not match or int(match[1]) >= int(match[2]):
        raise TunebaseError(f"--shard takes I/N with I from 0 to N - 1, such as 0/4, not {text!r}.")
    return Shard(int(match[1]), int(match[2]))
