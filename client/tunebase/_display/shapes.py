"""A problem's key and specialisation as one object, which names it among the problems of its kernel."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tunebase._display.labels import ELLIPSIS, is_unnamed

SHAPE_FORM = "NAME=VALUE pairs, such as M=512 N=1024"
_LEFT_OUT = re.compile(r" \+[0-9]+ more$")
_NAME = re.compile(r"([^\s=][^=]*)=")
_NEXT = re.compile(r"[\s,]\s?(?='[^'=]+=|[^\s=,]+=)")
# A name with a space in it needs quotes, unless it comes first.
_QUOTED = re.compile(r"'([^'=]+)=([^']*)'")


def shape_of(key: Mapping[str, Any], specialization: Mapping[str, Any] | None) -> dict[str, Any]:
    more = specialization or {}
    return {**key, **{f"specialization.{name}" if name in key else name: more[name] for name in more}}


def readable_shape(kernel: str | None, shape: dict[str, Any]) -> dict[str, Any]:
    """The key of an unnamed kernel may hold its search's id in the place of a shape."""
    if kernel and is_unnamed(kernel):
        return {name: value for name, value in shape.items() if name != "helion_run_id"}
    return shape


def read_shape(text: str) -> list[tuple[str, str]]:
    """The names and values of a shape as pages and tables print it. Raises ValueError for other text.

    A shortened shape gives the members that it shows whole.
    """
    rest, members = _LEFT_OUT.sub("", text.strip()), []
    while rest:
        if quoted := _QUOTED.match(rest):
            name, value, end = quoted[1], quoted[2], quoted.end()
        elif start := _NAME.match(rest):
            name, least = start[1].strip(), start.end()
            if rest.startswith(("[", "{", '"'), least):  # JSON may hold what looks like the next member.
                with suppress(ValueError, RecursionError):
                    least = json.JSONDecoder().raw_decode(rest, least)[1]
            following = _NEXT.search(rest, least)
            end = following.start() if following else len(rest)
            value = rest[start.end() : end].rstrip(",")
        else:
            raise ValueError(text)
        members.append((name, value.strip()))
        rest = rest[end:].lstrip(", \t\r\n")
    if not (whole := [member for member in members if ELLIPSIS not in "".join(member)]):
        raise ValueError(text)
    return whole
