"""The query parameters of routes that ask one question about one kernel."""

import re
from collections.abc import Collection

from starlette.datastructures import QueryParams

from tunebase._model.storable import storable_text
from tunebase_server.errors import HttpError
from tunebase_server.http.parameters import MOST_PARAMETERS


def one_of_each(parameters: QueryParams, allowed: Collection[str]) -> dict[str, str]:
    """Read parameters that may not repeat, and drop empty ones. In `allowed`, `key.` is a prefix."""
    if len(parameters.multi_items()) > MOST_PARAMETERS:
        raise HttpError(422, f"The limit is {MOST_PARAMETERS} query parameters.")
    given: dict[str, str] = {}
    for name, value in (map(storable_text, each) for each in parameters.multi_items()):
        kind, dot, _ = name.partition(".")
        if kind + dot not in allowed:
            known = ", ".join(known + "NAME" * known.endswith(".") for known in allowed)
            raise HttpError(422, f"There is no parameter {name[:100]!r} here. There are: {known}.")
        if name in given:
            raise HttpError(422, f"{name[:100]!r} takes one value here.")
        if value:
            given[name] = value
    if "kernel" not in given:
        raise HttpError(422, "Name a kernel.")
    return given


def whole_number(given: dict[str, str], name: str, most: int) -> int | None:
    if name not in given:
        return None
    if not re.fullmatch(r"[0-9]{1,9}", given[name]) or not 1 <= int(given[name]) <= most:
        raise HttpError(422, f"{name} is a whole number from 1 to {most:,}.")
    return int(given[name])
