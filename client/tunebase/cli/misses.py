"""Says which filter matched nothing, and what is stored that is close to it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from typing import TYPE_CHECKING, Any

from tunebase._display.close_names import no_such
from tunebase._display.values import text
from tunebase._model.errors import TunebaseError
from tunebase.cli.filters import Filters
from tunebase.cli.options import open_for_reading
from tunebase.cli.render.output import Row, note

if TYPE_CHECKING:
    from tunebase._api.client import Client

# Each filter's word, view and column.
_NAMED = {
    "kernel": ("kernel", "v_kernels", "kernel"),
    "kernel_hash": ("revision", "v_kernels", "kernel_hash"),
    "group": ("group", "v_runs", "run_group"),
} | {
    name: (name, "v_runs", name) for name in ("device", "environment", "host", "tuner", "algorithm", "model")
}
# Each object's word, and the listing whose items have it.
_OBJECTS = {"key": ("key", "best"), "config": ("config", "results"), "tags": ("tag", "runs")}
_ITEMS_READ = 1000


@contextmanager
def open_filtered(url: str | None, db: str | None, filters: Filters) -> Iterator["Client"]:
    """A client whose "not found" names the filter at fault, where one is."""
    from tunebase._http.connection import RequestError

    with open_for_reading(url, db) as client:
        try:
            yield client
        except RequestError as error:
            if error.status == 404 and (lines := misses(client, filters)):
                raise TunebaseError(" ".join(lines)) from None
            raise


def noting_misses(client: "Client", filters: Filters, rows: Iterable[Row]) -> Iterator[Row]:
    is_empty = True
    for row in rows:
        is_empty = False
        yield row
    if is_empty:
        note_misses(client, filters)


def note_misses(client: "Client", filters: Filters) -> None:
    for line in misses(client, filters):
        note(line)


def misses(client: "Client", filters: Filters) -> list[str]:
    """A line for each filter that matches nothing of the kernel. Being only a hint, this never fails."""
    lines: list[str] = []
    with suppress(TunebaseError):
        lines += _of_name(client, filters, "kernel", [])
        if not lines:
            kernels = _values(filters, "kernel")
            for name in _NAMED:
                lines += _of_name(client, filters, name, kernels) if name != "kernel" else ()
            lines += _of_members(client, filters, kernels)
    return [text(line) for line in lines]


def _values(filters: Filters, name: str) -> list[str]:
    given = filters.get(name) or []
    return [given] if isinstance(given, str) else given


def _of_name(client: "Client", filters: Filters, name: str, kernels: list[str]) -> Iterator[str]:
    for value in _values(filters, name):
        if not any(client.runs(limit=1, **{"kernel": kernels or None, name: value})):
            yield no_such(_NAMED[name][0], value, _stored(client, name, kernels), kernels)


def _stored(client: "Client", name: str, kernels: list[str]) -> list[Any]:
    _, view, column = _NAMED[name]
    if not kernels:
        with suppress(TunebaseError):  # A Postgres server may have no login for SQL.
            return [row[0] for row in client.sql(f"SELECT DISTINCT {column} FROM {view}").rows]
    listing = client.kernels if view == "v_kernels" else client.runs
    return [item[name] for item in listing(limit=_ITEMS_READ, kernel=kernels or None)]


def _of_members(client: "Client", filters: Filters, kernels: list[str]) -> Iterator[str]:
    for name, (word, route) in _OBJECTS.items():
        # Not the winners, since a key that only failed has none.
        probe = client.results if name == "config" else client.runs
        for member, value in filters.get(name, {}).items():
            if any(probe(limit=1, kernel=kernels or None, **{name: {member: value}})):
                continue
            items = getattr(client, route)(limit=_ITEMS_READ, kernel=kernels or None)
            objects = [item[name] or {} for item in items]
            if values := [f"{member}={text(each[member])}" for each in objects if member in each]:
                yield no_such(f"{word} with", f"{member}={text(value)}", values, kernels)
            elif objects:
                yield no_such(f"{word} member", member, chain.from_iterable(objects), kernels)
