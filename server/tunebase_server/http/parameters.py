"""Reads and checks query parameters."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from uuid import UUID

from starlette.datastructures import QueryParams

from tunebase._display.shapes import SHAPE_FORM, read_shape
from tunebase._model.moments import FORMS, read_moment
from tunebase._model.records import MAX_RESULTS, STAGES, STATUSES
from tunebase._model.searches import OUTCOMES
from tunebase._model.storable import storable, storable_text
from tunebase_server.errors import HttpError
from tunebase_server.storage.db.excluded import Window
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.db.times import to_us
from tunebase_server.storage.listings.arrived import Arrived
from tunebase_server.storage.listings.listing import After

DEFAULT_LIMIT = 100
MOST_PARAMETERS = 200
_MOST_MEMBERS = 32
_MOST_IN_A_SHAPE = 100
_MOST_BRACKETS = 200

PROBLEM_FILTERS = {
    "kernel": "The kernel's name, or a pattern with * and ?.",
    "kernel_hash": "One revision of a kernel.",
    "key.": "A member of the key, as in `key.M=512`.",
    "specialization.": "A member of the specialisation, as in `specialization.T=4096`.",
    "shape": "Members of the key or the specialisation as pages print them, as in `M=512 N=512`.",
}
ENVIRONMENT_FILTERS = {
    "device": "The GPU model, or words that only its name has, as in `h100`. Case and spaces do not matter.",
    "environment": "An environment's whole label, as items give it.",
}
RUN_FILTERS = {
    "run": "A run's id, or the start of it.",
    "host": "The host of the run.",
    "tuner": "What did the tuning: tunebase, triton, inductor, helion, ...",
    "algorithm": "The search algorithm.",
    "model": "The model that was being compiled.",
    "group": "The job that the run is part of.",
    "file": "Text in the name of the file that the run was imported from. Case does not matter.",
    "tag.": "A tag of the run, as in `tag.team=serving`.",
}
CONFIG_FILTERS = {"config.": "A member of the config, as in `config.num_warps=4`."}
RESULT_FILTERS = {"status": "The outcome.", "stage": "The stage of the timing."}
TIME_FILTERS = {
    "since": f"Results from this time on, by when they were measured or else received: {FORMS}.",
    "before": "Results from before this time.",
}
MADE_FILTERS = {"since": f"Made from this time on: {FORMS}.", "before": "Made before this time."}
EXCLUDED_FILTER = {"excluded": "`true` gives only what is excluded, and `false` only what is not."}
SEARCH_FILTERS = PROBLEM_FILTERS | ENVIRONMENT_FILTERS | RUN_FILTERS
WINNER_FILTERS = PROBLEM_FILTERS | ENVIRONMENT_FILTERS | CONFIG_FILTERS
CHOICES = {"status": STATUSES, "stage": STAGES, "outcome": OUTCOMES, "excluded": ("true", "false")}


class ListingQuery(NamedTuple):
    filters: Filters
    after: After
    limit: int


def is_among(name: str, allowed: Collection[str]) -> bool:
    """In `allowed`, a name such as `key.` is a prefix."""
    return "".join(name.partition(".")[:2]) in allowed


def read_parameters(
    parameters: QueryParams, allowed: Collection[str], what: str, ignored: Collection[str] = ()
) -> list[tuple[str, str]]:
    """The names and values, escaped as stored text is. Each name must be among `allowed`."""
    if len(parameters.multi_items()) > MOST_PARAMETERS:
        raise HttpError(422, f"The limit is {MOST_PARAMETERS} query parameters.")
    given = [(storable_text(n), storable_text(v)) for n, v in parameters.multi_items() if n not in ignored]
    for name, _ in given:
        if not is_among(name, allowed):
            known = ", ".join(known + "NAME" * known.endswith(".") for known in allowed)
            raise HttpError(
                422, f"There is no {what} {name[:100]!r} here. There are: {known}.", parameter=name
            )
    return given


def read_query(parameters: QueryParams, allowed: Collection[str], cursor_parts: int) -> ListingQuery:
    groups: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    shape: list[tuple[str, str]] = []
    for name, value in read_parameters(parameters, allowed, "filter", ignored=("limit", "cursor")):
        kind, dot, member = name.partition(".")
        if dot:
            groups[kind][member] += _readings(value)
        elif name == "shape":
            shape += _shape(value)
        else:
            groups["named"][name].append(_checked(name, value))
    if len(shape) > _MOST_IN_A_SHAPE:
        raise HttpError(422, f"shape has at most {_MOST_IN_A_SHAPE} members.")
    if any(len(members) > _MOST_MEMBERS for members in groups.values()):
        raise HttpError(422, f"The limit is {_MOST_MEMBERS} filters on the members of one object.")
    for member, text in shape:
        groups["shape"][member] += _readings(text)
    since, before, excluded = (_take_one(groups["named"], name) for name in ("since", "before", "excluded"))
    return ListingQuery(
        Filters(
            **{kind: dict(members) for kind, members in groups.items()},
            window=_window(since, before),
            excluded=None if excluded is None else excluded == "true",
        ),
        read_cursor(parameters, cursor_parts),
        whole_number(parameters, "limit", MAX_RESULTS) or DEFAULT_LIMIT,
    )


def read_filters(parameters: QueryParams, allowed: Collection[str], own: Collection[str] = ()) -> Filters:
    """The filters of a route that has no pages. The route reads its `own` parameters itself."""
    others = QueryParams([(name, value) for name, value in parameters.multi_items() if name not in own])
    return read_query(others, allowed, cursor_parts=0).filters


def one_of_each(parameters: QueryParams, allowed: Collection[str]) -> dict[str, str]:
    """The parameters of a question about one kernel. None may repeat, and empty ones are dropped."""
    given: dict[str, str] = {}
    for name, value in read_parameters(parameters, allowed, "parameter"):
        if name in given:
            raise HttpError(422, f"{name[:100]!r} takes one value here.")
        if value:
            given[name] = value
    if "kernel" not in given:
        raise HttpError(422, "Name a kernel.")
    return given


def cursor_text(after: After) -> str | None:
    return None if after is None else "-".join(map(str, after))


def run_id(text: str) -> str:
    try:
        return str(UUID(text))
    except ValueError:
        message = f"A run's id is a UUID, not {storable_text(text[:100])!r}."
        raise HttpError(422, message, parameter="run") from None


def _shape(text: str) -> list[tuple[str, str]]:
    try:
        return read_shape(text)
    except ValueError:
        raise HttpError(422, f"shape is {SHAPE_FORM}, not {text[:100]!r}.") from None


def _take_one(named: dict[str, list[str]], name: str) -> str | None:
    values = named.pop(name, [])
    if len(values) > 1:
        raise HttpError(422, f"{name} takes one value.")
    return values[0] if values else None


def _window(since: str | None, before: str | None) -> Window:
    start, end = _time_us("since", since), _time_us("before", before)
    if start is not None and end is not None and start >= end:
        raise HttpError(422, "since must be earlier than before. Of two ages, since takes the greater.")
    return Window(start, end)


def _time_us(name: str, text: str | None) -> int | None:
    if text is None:
        return None
    with suppress(ValueError):
        if moment := read_moment(text):
            return to_us(moment)
    raise HttpError(422, f"{name} is {FORMS}, not {text[:100]!r}.")


def _readings(text: str) -> list[Any]:
    """The values that a filter's text may mean: `512` matches both the number and the string."""
    if text.count("[") + text.count("{") > _MOST_BRACKETS:
        return [text]
    try:
        return [storable(json.loads(text)), text]
    except ValueError:
        return [text]


def _checked(name: str, value: str) -> str:
    if name in CHOICES and value not in CHOICES[name]:
        raise HttpError(422, f"{name} is one of {', '.join(CHOICES[name])}, not {value[:100]!r}.")
    return run_id(value) if name == "run" else value


def whole_number(given: Mapping[str, str], name: str, most: int) -> int | None:
    if name not in given:
        return None
    if not re.fullmatch(r"[0-9]{1,9}", given[name]) or not 1 <= int(given[name]) <= most:
        raise HttpError(422, f"{name} is a whole number from 1 to {most:,}.")
    return int(given[name])


def read_arrived(parameters: QueryParams) -> Arrived | None:
    if "arrived" not in parameters:
        return None
    if not (times := re.fullmatch(r"([0-9]{1,18})-([0-9]{1,18})", parameters["arrived"])):
        raise HttpError(422, "arrived is SINCE-UNTIL, both in microseconds since 1970.")
    return Arrived(*map(int, times.groups()))


def read_cursor(parameters: QueryParams, parts: int) -> After:
    if not (text := parameters.get("cursor")):
        return None
    numbers = text.split("-")
    if len(numbers) == parts and all(re.fullmatch(r"[0-9]{1,19}", n) and int(n) < 2**63 for n in numbers):
        return tuple(map(int, numbers))
    raise HttpError(422, "cursor must be the `next` of an earlier page of this route.")
