"""Finds the stored name that a person means: `h100`, `Triton`, or the start of a run's id.

A name that is stored as it was given means itself, wherever it finds results.
"""

import re
from collections.abc import Sequence

from sqlalchemy import Connection, exists, func, select

from tunebase._display.close_names import Hint, listed
from tunebase._model.identity import device_identity
from tunebase_server.errors import HttpError
from tunebase_server.storage.db.filters import Filters, device_matches
from tunebase_server.storage.db.schema import environments, run_problems, runs, searches

IN_ANY_CASE = ("tuner", "algorithm", "host", "model")
RUN_START = re.compile("[0-9a-f][0-9a-f-]{0,34}", re.IGNORECASE)
_UUID = "00000000-0000-0000-0000-000000000000"
_MOST_CHOICES = 10
# With one of these words, a name is another model: an H200 NVL is no H200.
_VARIANTS = {"nvl", "ti", "super", "d", "xt", "xtx", "gre", "ada", "laptop", "mig"}


def is_whole_device(name: str) -> bool:
    """Drivers put the vendor first. A program that asks about its own GPU must not get another's answer."""
    return device_identity(name).startswith(("nvidia", "amd", "intel", "tesla"))


def whole_device(connection: Connection, part: str, scope: Filters) -> str:
    """The device whose name has these words. Where several do, only those with results in `scope` count."""
    stored = _devices(connection)
    exact = [each for each in stored if device_matches(part, each)]
    found = {device_identity(each): each for each in stored if _has_words(each, part)}
    if exact and (len(found) < 2 or _has_runs(connection, part, scope)):
        return part
    if len(found) > 1:
        found = {key: each for key, each in found.items() if _has_runs(connection, each, scope)}
    if len(found) > 1 and not exact:
        raise _ambiguous(f"Several GPU models match {part[:100]!r}.", "device", part, list(found.values()))
    untyped = _VARIANTS.difference(_words(part))
    alike = [each for each in found.values() if untyped.isdisjoint(_words(each))]
    return alike[0] if len(found) == len(alike) == 1 else part


def devices_left_out(connection: Connection, part: str, scope: Filters) -> Hint | None:
    """`h100` is all of the name "NVIDIA H100", so it leaves out the "NVIDIA H100 80GB HBM3"."""
    stored = _devices(connection)
    meant = [each for each in stored if device_matches(part, each)]
    alike = [each for each in stored if meant and each not in meant and _has_words(each, part)]
    if not (others := [each for each in alike if _has_runs(connection, each, scope)]):
        return None
    said = f"{part!r} is read as {meant[0]!r}, which leaves out the results of {listed(others)}."
    return Hint(said).offering("device", part, others)


def in_stored_case(connection: Connection, name: str, value: str) -> str:
    column = runs.c[name]
    if connection.scalar(select(exists().where(column == value))):
        return value
    # A job that reused every winner has no run. These two columns of its reports have an index.
    if name in ("host", "model") and connection.scalar(select(exists().where(searches.c[name] == value))):
        return value
    alike = select(column).where(func.lower(column) == func.lower(value)).distinct()
    if len(found := sorted(connection.scalars(alike.limit(_MOST_CHOICES)))) > 1:
        raise _ambiguous(f"Several names match {value[:100]!r} but for their case.", name, value, found)
    return str(found[0]) if found else value


def whole_run_id(connection: Connection, start: str, scope: Filters) -> str | None:
    """The id that starts so. Where several do, only the runs in `scope` count."""
    first, last = (start.lower() + _UUID.replace("0", digit)[len(start) :] for digit in "0f")
    # The range uses the index, and the prefix holds whatever a collation makes of hyphens.
    query = select(runs.c.uuid).where(runs.c.uuid.between(first, last), runs.c.uuid.startswith(start.lower()))
    query = query.order_by(runs.c.uuid).limit(_MOST_CHOICES)
    found = connection.scalars(query).all()
    if len(found) > 1:
        found = connection.scalars(query.where(exists().where(*scope.of_run_problems()))).all() or found
    if len(found) > 1:
        raise _ambiguous(f"Several runs have an id that starts with {start!r}.", "run", start, found)
    return str(found[0]) if found else None


def _devices(connection: Connection) -> list[str]:
    named = select(environments.c.device).where(environments.c.device.is_not(None))
    return sorted(connection.scalars(named.distinct()))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def _has_words(name: str, part: str) -> bool:
    """Whole words only, so that `h20` is no part of H200. Spaces do not matter: `h200nvl` is two words."""
    words, wanted = _words(name), _words(part)
    joined = {"".join(words[start:end]) for end in range(len(words) + 1) for start in range(end)}
    return bool(wanted) and ("".join(wanted) in joined or joined.issuperset(wanted))


def _has_runs(connection: Connection, device: str, scope: Filters) -> bool:
    on_it = Filters({"device": [device]}).of_runs()
    parts = select(run_problems.c.run_id).where(*scope.of_run_problems(), *on_it)
    return connection.scalar(parts.limit(1)) is not None


def _ambiguous(what: str, name: str, given: str, choices: Sequence[str]) -> HttpError:
    said = f"{what} Choose one, such as: {listed(choices, len(choices))}."
    return HttpError(422, Hint(said).offering(name, given, choices))
